"""Functions that combine many elements: sums, statistics, extremes and matrix products."""

from __future__ import annotations

from typing import Any

import numpy as np

from .creation import ones_like
from .dispatch import Operand, apply, apply_all, dtype_of, operand, ranked
from .eager import Tensor
from .elementwise import abs, binary, divide, equal, isfinite, isnan, not_equal
from .manipulation import axes_of, flatten, squeeze, unsqueeze
from .promotion import cast, floating, promoted
from .search import where

__all__ = [
    *("all", "allclose", "any", "bmm", "cumsum", "dot", "equal_all", "isclose", "logsumexp"),
    *("matmul", "max", "mean", "min", "mm", "norm", "prod", "std", "sum", "var"),
]


def _reduced(op_type: str, x: Operand, axis: Any, keepdim: bool) -> Operand:
    x = operand(x)
    axes = [] if axis is None else axes_of(x, axis)
    whole = len(set(axes)) in (0, x.ndim)
    attrs = {"dim": axes or [0], "keep_dim": bool(keepdim), "reduce_all": whole}
    (out,) = apply_all(op_type, {"X": x}, {"Out": 1}, attrs)
    return ranked(out, not x.ndim or (whole and not keepdim))


def _accumulating(x: Operand, dtype: Any) -> Operand:
    x = operand(x)
    return cast(x, dtype or ("int64" if dtype_of(x).kind in "biu" else x.dtype))


def sum(
    x: Operand, axis: Any = None, dtype: Any = None, keepdim: bool = False, name: str | None = None
) -> Operand:
    """The sum over axes, or over all. Booleans and integers are summed as int64."""
    return _reduced("reduce_sum", _accumulating(x, dtype), axis, keepdim)


def prod(
    x: Operand, axis: Any = None, keepdim: bool = False, dtype: Any = None, name: str | None = None
) -> Operand:
    """The product over axes, or over all."""
    return _reduced("reduce_prod", x if dtype is None else cast(x, dtype), axis, keepdim)


def mean(x: Operand, axis: Any = None, keepdim: bool = False, name: str | None = None) -> Operand:
    """The mean over axes, or over all, in the dtype of `x`."""
    return _reduced("reduce_mean", x, axis, keepdim)


def max(x: Operand, axis: Any = None, keepdim: bool = False, name: str | None = None) -> Operand:
    """The largest value over axes, or over all."""
    return _reduced("reduce_max", x, axis, keepdim)


def min(x: Operand, axis: Any = None, keepdim: bool = False, name: str | None = None) -> Operand:
    """The smallest value over axes, or over all."""
    return _reduced("reduce_min", x, axis, keepdim)


def all(x: Operand, axis: Any = None, keepdim: bool = False, name: str | None = None) -> Operand:
    """Whether every element is true, over axes or over all."""
    return _reduced("reduce_all", cast(x, "bool"), axis, keepdim)


def any(x: Operand, axis: Any = None, keepdim: bool = False, name: str | None = None) -> Operand:
    """Whether some element is true, over axes or over all."""
    return _reduced("reduce_any", cast(x, "bool"), axis, keepdim)


def var(
    x: Operand,
    axis: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Operand:
    """The variance over axes, or over all; divided by `n - 1` if `unbiased`."""
    x = floating(x)
    centred = x - mean(x, axis, keepdim=True)
    count = sum(ones_like(x), axis, keepdim=keepdim)
    return divide(sum(centred * centred, axis, keepdim=keepdim), count - int(unbiased))


def std(
    x: Operand,
    axis: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Operand:
    """The square root of `var`."""
    return apply("sqrt", {"X": var(x, axis, unbiased, keepdim)})


def logsumexp(
    x: Operand, axis: Any = None, keepdim: bool = False, name: str | None = None
) -> Operand:
    """`log(sum(exp(x)))` over axes, or over all, without overflow."""
    x = floating(x)
    peak = max(x, axis, keepdim=True)
    peak = where(isfinite(peak), peak, 0)
    peak.stop_gradient = True
    total = sum(apply("exp", {"X": x - peak}), axis, keepdim=True)
    out = apply("log", {"X": total}) + peak
    return out if keepdim else sum(out, axis)


def norm(
    x: Operand, p: Any = None, axis: Any = None, keepdim: bool = False, name: str | None = None
) -> Operand:
    """The vector `p`-norm over one axis or over all elements, or the Frobenius norm."""
    if p not in (None, "fro") and (isinstance(p, str) or np.size(axis) > 1):
        raise NotImplementedError(f"norm with p={p!r} and axis={axis} is not supported")
    sizes, order = abs(floating(x)), 2.0 if p in (None, "fro") else float(p)
    if np.isinf(order):
        return (max if order > 0 else min)(sizes, axis, keepdim)
    if order == 0:
        return sum(not_equal(sizes, 0), axis, sizes.dtype, keepdim)
    total = sum(binary("elementwise_pow", sizes, order), axis, keepdim=keepdim)
    # The root has no slope at 0, where the norm's gradient is taken as 0.
    zero = equal(total, 0)
    return where(zero, 0, binary("elementwise_pow", where(zero, 1, total), 1 / order))


def cumsum(
    x: Operand, axis: int | None = None, dtype: Any = None, name: str | None = None
) -> Operand:
    """Running sums along an axis, or along the flattened tensor."""
    x = _accumulating(x, dtype)
    return apply("cumsum", {"X": flatten(x) if axis is None else x}, axis=axis or 0)


def matmul(
    x: Operand,
    y: Operand,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Operand:
    """The matrix product, with NumPy's rules for vectors and batches."""
    x, y = promoted(x, y)
    if not x.ndim or not y.ndim:
        raise ValueError("matmul cannot take a tensor of rank 0; use `*`")
    dropped = [-2] * (x.ndim == 1) + [-1] * (y.ndim == 1)
    attrs = {"transpose_X": transpose_x and x.ndim > 1, "transpose_Y": transpose_y and y.ndim > 1}
    x, y = unsqueeze(x, 0) if x.ndim == 1 else x, unsqueeze(y, 1) if y.ndim == 1 else y
    out = apply("matmul", {"X": x, "Y": y}, **attrs)
    return squeeze(out, dropped) if dropped else out


def mm(input: Operand, mat2: Operand, name: str | None = None) -> Operand:
    """The matrix product."""
    return matmul(input, mat2)


def bmm(x: Operand, y: Operand, name: str | None = None) -> Operand:
    """The matrix products of two batches."""
    return matmul(x, y)


def dot(x: Operand, y: Operand, name: str | None = None) -> Operand:
    """The inner product of two vectors, or of each pair of rows."""
    x, y = promoted(x, y)
    if x.ndim != y.ndim or (isinstance(x, Tensor) and x.shape != y.shape):
        raise ValueError(f"dot needs equal shapes, not {list(x.shape)} and {list(y.shape)}")
    return sum(x * y, -1, x.dtype)


def isclose(
    x: Operand,
    y: Operand,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
    name: str | None = None,
) -> Operand:
    """True where `x` is within `atol + rtol * abs(y)` of `y`."""
    x, y = map(floating, promoted(x, y))
    close = equal(x, y) | (isfinite(y) & (abs(x - y) <= abs(y) * rtol + atol))
    return close | (isnan(x) & isnan(y)) if equal_nan else close


def allclose(x: Operand, y: Operand, *tolerances: Any, **options: Any) -> Operand:
    """Whether `isclose`, with the same arguments, holds everywhere."""
    return all(isclose(x, y, *tolerances, **options))


def equal_all(x: Operand, y: Operand, name: str | None = None) -> Operand:
    """Whether two tensors have the same shape and the same values."""
    x, y = promoted(x, y)
    if x.ndim != y.ndim or [1 for m, n in zip(x.shape, y.shape) if m != n and -1 not in (m, n)]:
        return any(ones_like(x) == 0)
    return all(equal(x, y))
