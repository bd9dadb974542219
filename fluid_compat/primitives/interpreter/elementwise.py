"""Primitives that work on each element alone. Where XLA and NumPy differ, these follow XLA."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax
from jax.dtypes import finfo  # type: ignore[attr-defined]
from numpy import ndarray

# From here on, erf is 1 in float32.
LARGEST_ERF = 4.0
_SAME_NAME = "abs acos acosh add asin asinh atan atan2 atanh cbrt ceil cos cosh exp exp2 expm1"
_ALSO_SAME = "floor log log1p nextafter sign sin sinh sqrt square tan tanh"
UFUNCS: dict[str, np.ufunc] = {n: getattr(np, n) for n in f"{_SAME_NAME} {_ALSO_SAME}".split()} | {
    "add_any": np.add,
    "and": np.bitwise_and,
    "eq": np.equal,
    "ge": np.greater_equal,
    "gt": np.greater,
    "is_finite": np.isfinite,
    "le": np.less_equal,
    "lt": np.less,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
    "ne": np.not_equal,
    "neg": np.negative,
    "not": np.invert,
    "or": np.bitwise_or,
    "shift_left": np.left_shift,
    "shift_right_arithmetic": np.right_shift,
    "sub": np.subtract,
    "xor": np.bitwise_xor,
}


def _divide(x: ndarray, y: ndarray, **_: Any) -> ndarray:
    if x.dtype.kind not in "iu":
        return x / y
    return np.where(y == 0, ~np.zeros((), x.dtype), (x - np.fmod(x, y)) // y)


def _remainder(x: ndarray, y: ndarray, **_: Any) -> ndarray:
    return np.where(y == 0, x, np.fmod(x, y)) if x.dtype.kind in "iu" else np.fmod(x, y)


def _round(x: ndarray, *, rounding_method: int, **_: Any) -> ndarray:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return np.rint(x)
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _convert(x: ndarray, *, new_dtype: np.dtype, **_: Any) -> ndarray:
    x = x.real if x.dtype.kind == "c" and new_dtype.kind not in "bc" else x
    if new_dtype.kind not in "iu" or x.dtype.kind in "biu":
        return x.astype(new_dtype, copy=False)
    limits, wide = np.iinfo(new_dtype), np.nan_to_num(x.astype(float))
    inside = np.maximum(wide, limits.min).astype(new_dtype)
    return np.where(wide >= limits.max, new_dtype.type(limits.max), inside)


def _select(which: ndarray, *cases: ndarray, **_: Any) -> ndarray:
    if not which.ndim:
        return cases[int(which)]
    return np.where(which, cases[1], cases[0]) if len(cases) == 2 else np.choose(which, cases)


def _shift_in_zeros(x: ndarray, count: ndarray, **_: Any) -> ndarray:
    unsigned = f"u{x.itemsize}"
    return (x.astype(unsigned, copy=False) >> count.astype(unsigned)).astype(x.dtype, copy=False)


def _reduce_precision(x: ndarray, *, exponent_bits: int, mantissa_bits: int) -> ndarray:
    """Round to fewer digits, with ties to even. A narrower exponent is left to XLA."""
    kind = finfo(x.dtype)
    if exponent_bits < kind.nexp:
        return np.asarray(lax.reduce_precision(x, exponent_bits, mantissa_bits))
    if (dropped := kind.nmant - mantissa_bits) <= 0:
        return x
    bits = x.view(f"u{x.itemsize}")
    rounded = (bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1)) >> dropped << dropped
    return np.where(np.isnan(x), x, rounded.view(x.dtype))


@functools.cache
def _erf_series() -> ndarray:
    """The polynomial p for which erf(x) is tanh(x p(x^2)), fitted where erf is below 1."""
    x = np.linspace(1e-3, LARGEST_ERF, 400)
    erf, rest = (np.vectorize(function)(x) for function in (math.erf, math.erfc))
    slope = x * rest * (1 + erf) / erf  # of the relative error, against an error in p
    return np.polyfit(x * x, np.log1p(2 * erf / rest) / (2 * x), 6, w=slope).astype(np.float32)


def _erf(x: ndarray, **_: Any) -> ndarray:
    """In float32, as every GELU needs it, this is several times quicker than SciPy's."""
    if x.dtype != np.float32:
        return _special("erf")(x)
    x = np.clip(x, -LARGEST_ERF, LARGEST_ERF)
    squares, (highest, *others) = x * x, _erf_series()
    total = np.full_like(x, highest)
    for coefficient in others:
        total *= squares
        total += coefficient
    return np.tanh(total * x)


def _special(name: str) -> Callable[..., ndarray]:
    def rule(x: ndarray, **_: Any) -> ndarray:
        import scipy.special  # slow to import, and most programs need none of it

        return getattr(scipy.special, name)(x if x.itemsize >= 4 else x.astype(np.float32))

    return rule


ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "clamp": lambda low, x, high, **_: np.minimum(np.maximum(x, low), high),
    "convert_element_type": _convert,
    "digamma": _special("digamma"),
    "div": _divide,
    "erf": _erf,
    "erf_inv": _special("erfinv"),
    "erfc": _special("erfc"),
    "integer_pow": lambda x, *, y, **_: x**y if y in (-1, 0, 1, 2) else _power(x, y),
    "lgamma": _special("gammaln"),
    "logistic": lambda x, **_: 1 / (1 + np.exp(-x)),
    "one_minus_square": lambda x, **_: (1 - x) * (1 + x),
    "pow": lambda x, y, **_: x ** y.astype(x.dtype),
    "reduce_precision": _reduce_precision,
    "rem": _remainder,
    "round": _round,
    "rsqrt": lambda x, **_: 1 / np.sqrt(x),
    "select_n": _select,
    "shift_right_logical": _shift_in_zeros,
}


def _power(x: ndarray, exponent: int) -> ndarray:
    """By squaring, as XLA does. NumPy would call `pow` for each element."""
    if exponent < 0:
        return 1 / _power(x, -exponent)
    even = _power(x * x, exponent // 2) if exponent > 1 else 1
    return even * x if exponent % 2 else even  # type: ignore[return-value]
