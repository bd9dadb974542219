"""Primitives that combine or order the elements along some axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.lib.stride_tricks import sliding_window_view

from ..flat import Equation, opened
from ..neutral import neutral
from .shaping import pad

Axes = Sequence[int]
# Long sums go in blocks of this many terms, which bounds their rounding error.
BLOCK = 256


def widened(x: ndarray) -> ndarray:
    """Half precision as float32, in which sums and products are accumulated."""
    return x.astype(np.float32) if x.dtype.kind in "fV" and x.itemsize < 4 else x


def _sum(x: ndarray, *, axes: Axes, **_: Any) -> ndarray:
    x = widened(x)
    if x.dtype.kind != "f" or x.size < BLOCK:
        return x.sum(tuple(axes))
    in_memory = sorted(range(x.ndim), key=lambda axis: -x.strides[axis] * (x.shape[axis] > 1))
    kept = [axis for axis in in_memory if axis not in axes]
    if not kept or next(axis for axis in in_memory[::-1] if x.shape[axis] > 1) in axes:
        return x.sum(tuple(axes))
    # Along outer axes NumPy adds one row at a time, which is slow and loses digits.
    rows = x.transpose([axis for axis in in_memory if axis in axes] + kept)
    rows = rows.reshape(-1, math.prod(x.shape[axis] for axis in kept))
    whole = len(rows) - len(rows) % BLOCK
    ones = np.ones(BLOCK, x.dtype)
    blocks = ones @ rows[:whole].reshape(-1, BLOCK, rows.shape[1])
    total = blocks.sum(0, np.float64) + ones[: len(rows) - whole] @ rows[whole:]
    return total.reshape([x.shape[axis] for axis in kept]).transpose(np.argsort(kept))


def _reduction(ufunc: np.ufunc, name: str) -> Callable[..., ndarray]:
    def rule(x: ndarray, *, axes: Axes, **_: Any) -> ndarray:
        return ufunc.reduce(x, tuple(axes), x.dtype, initial=neutral(name, x.dtype))

    return rule


def _accumulate(ufunc: np.ufunc, x: ndarray, *, axis: int, reverse: bool) -> ndarray:
    turned = functools.partial(np.flip, axis=axis if reverse else ())
    return turned(ufunc.accumulate(turned(widened(x)), axis))


def _windows(ufunc: np.ufunc, name: str, x: ndarray, **params: Any) -> ndarray:
    ends = [(*pair, step - 1) for pair, step in zip(params["padding"], params["base_dilation"])]
    sizes, gaps = params["window_dimensions"], params["window_dilation"]
    extents = [(size - 1) * gap + 1 for size, gap in zip(sizes, gaps)]
    view = sliding_window_view(pad(x, neutral(name, x.dtype), padding_config=ends), extents)
    view = view[tuple(slice(None, None, step) for step in (*params["window_strides"], *gaps))]
    return ufunc.reduce(view, tuple(range(x.ndim, view.ndim)))


def _sort(*arrays: ndarray, dimension: int, num_keys: int, **_: Any) -> list[ndarray]:
    if len(arrays) == 1 and arrays[0].dtype.kind in "iu":
        return [np.sort(arrays[0], dimension)]
    order = np.lexsort([widened(key) for key in arrays[:num_keys][::-1]], dimension)
    return [np.take_along_axis(array, order, dimension) for array in arrays]


def _top_k(x: ndarray, *, k: int, axis: int = -1, **_: Any) -> list[ndarray]:
    """Among equals the first comes first, so the sort is of the reversed array."""
    rising = np.argsort(np.flip(widened(x), axis), axis, kind="stable")
    order = x.shape[axis] - 1 - np.flip(rising, axis).take(np.arange(k), axis)
    return [np.take_along_axis(x, order, axis), order]


def has_rule(equation: Equation) -> bool:
    """A general `reduce` has one only if it adds up each of its operands."""
    if equation.primitive.name != "reduce":
        return True
    body = opened(equation.params["jaxpr"])
    pairs = zip(body.invars, body.invars[len(body.outvars) :], body.outvars)
    sums = [("add", [a, b], [out]) for a, b, out in pairs]
    return [(e.primitive.name, list(e.invars), list(e.outvars)) for e in body.eqns] == sums


def _sums(*operands: ndarray, dimensions: Axes, **_: Any) -> list[ndarray]:
    starts = operands[len(operands) // 2 :]
    return [_sum(x, axes=dimensions) + start for x, start in zip(operands, starts)]


REDUCTIONS: dict[str, Callable[..., Any]] = {
    "argmax": lambda x, *, axes, **_: x.argmax(axes[0]),
    "argmin": lambda x, *, axes, **_: x.argmin(axes[0]),
    "cumlogsumexp": functools.partial(_accumulate, np.logaddexp),
    "cummax": functools.partial(_accumulate, np.maximum),
    "cummin": functools.partial(_accumulate, np.minimum),
    "cumprod": functools.partial(_accumulate, np.multiply),
    "cumsum": functools.partial(_accumulate, np.add),
    "reduce": _sums,
    "reduce_and": _reduction(np.bitwise_and, "reduce_and"),
    "reduce_max": _reduction(np.maximum, "max"),
    "reduce_min": _reduction(np.minimum, "min"),
    "reduce_or": _reduction(np.bitwise_or, "or"),
    "reduce_prod": _reduction(np.multiply, "prod"),
    "reduce_sum": _sum,
    "reduce_window_max": functools.partial(_windows, np.maximum, "max"),
    "reduce_window_min": functools.partial(_windows, np.minimum, "min"),
    "reduce_window_sum": functools.partial(_windows, np.add, "sum"),
    "sort": _sort,
    "top_k": _top_k,
}
