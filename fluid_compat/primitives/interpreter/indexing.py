"""Primitives that read or write at positions which are data.

The rules in UPDATING write into their first operand, which must be their own and row-major.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax
from numpy import ndarray

Shape = Sequence[int]
DROP = lax.GatherScatterMode.FILL_OR_DROP


def _window(x: ndarray, starts: Sequence[ndarray], sizes: Shape) -> tuple[slice, ...]:
    firsts = (min(max(int(s), 0), room - size) for s, room, size in zip(starts, x.shape, sizes))
    return tuple(slice(first, first + size) for first, size in zip(firsts, sizes))


def _update_slice(x: ndarray, new: ndarray, *starts: ndarray, **_: Any) -> ndarray:
    x[_window(x, starts, new.shape)] = new
    return x


def _rows(
    shape: Shape, window: Shape, indices: ndarray, axes: Shape, batching: tuple[Shape, Shape]
) -> tuple[ndarray, ndarray, int]:
    """Where the windows lie, in an array seen as rows of the trailing axes that they span.

    Returns the [windows, rows in each] row numbers, which windows are inside, and a row's size.
    """
    outer, batch = len(shape), indices.shape[:-1]
    while outer and window[outer - 1] == shape[outer - 1] and outer - 1 not in axes:
        outer -= 1
    strides = [math.prod(shape[axis + 1 : outer]) for axis in range(len(shape))]
    firsts, inside = np.zeros(batch, np.intp), np.ones(batch, bool)
    for at, axis in enumerate(axes):
        given = indices[..., at].astype(np.intp, copy=False)
        start = np.minimum(np.maximum(given, 0), shape[axis] - window[axis])
        inside &= start == given
        firsts += start * strides[axis]
    for axis, along in zip(*batching):
        firsts += (np.arange(shape[axis]) * strides[axis]).reshape(
            -1, *[1] * len(batch[along + 1 :])
        )
    rows = firsts.reshape(-1, 1)
    for size, stride in zip(window[:outer], strides):
        if size != 1:
            spread = rows[..., None] + np.arange(size) * stride
            rows = spread.reshape(len(rows), rows.shape[1] * size)
    return rows, inside.ravel(), math.prod(shape[outer:])


def _windows_last(rank: int, window_axes: Shape) -> list[int]:
    return [axis for axis in range(rank) if axis not in window_axes] + list(window_axes)


def _gather(x: ndarray, indices: ndarray, *, slice_sizes: Shape, **params: Any) -> ndarray:
    numbers = params["dimension_numbers"]
    batching = numbers.operand_batching_dims, numbers.start_indices_batching_dims
    single = (*numbers.collapsed_slice_dims, *batching[0])
    shape = (*indices.shape[:-1], *(n for axis, n in enumerate(slice_sizes) if axis not in single))
    if not x.size or 0 in shape:
        out = np.zeros(shape, x.dtype)
    else:
        rows, inside, width = _rows(
            x.shape, slice_sizes, indices, numbers.start_index_map, batching
        )
        out = x.reshape(-1, width).take(rows, 0, mode="clip")
        if params["mode"] == DROP and not inside.all():
            out[~inside] = params["fill_value"]
    order = _windows_last(len(shape), numbers.offset_dims)
    return out.reshape(shape).transpose([order.index(axis) for axis in range(len(order))])


def _scatter(
    ufunc: np.ufunc | None, x: ndarray, indices: ndarray, updates: ndarray, **params: Any
) -> ndarray:
    if not x.size or not updates.size:
        return x
    numbers = params["dimension_numbers"]
    batching = numbers.operand_batching_dims, numbers.scatter_indices_batching_dims
    single, spanned = (
        (*numbers.inserted_window_dims, *batching[0]),
        iter(numbers.update_window_dims),
    )
    window = [1 if axis in single else updates.shape[next(spanned)] for axis in range(x.ndim)]
    axes = numbers.scatter_dims_to_operand_dims
    rows, inside, width = _rows(x.shape, window, indices, axes, batching)
    updates = updates.transpose(_windows_last(updates.ndim, numbers.update_window_dims))
    updates = updates.reshape(*rows.shape, width)
    if params["mode"] != lax.GatherScatterMode.CLIP and not inside.all():
        rows, updates = rows[inside], updates[inside]
    if ufunc is None:
        x.reshape(-1, width)[rows] = updates
    else:  # `at` has a quick loop only for vectors
        ufunc.at(x.ravel(), (rows[..., None] * width + np.arange(width)).ravel(), updates.ravel())
    return x


INDEXING: dict[str, Callable[..., Any]] = {
    "dynamic_slice": lambda x, *starts, slice_sizes, **_: x[_window(x, starts, slice_sizes)],
    "gather": _gather,
}
UPDATING: dict[str, Callable[..., Any]] = {
    "dynamic_update_slice": _update_slice,
    "scatter-add": functools.partial(_scatter, np.add),
    "scatter-max": functools.partial(_scatter, np.maximum),
    "scatter-min": functools.partial(_scatter, np.minimum),
    "scatter-mul": functools.partial(_scatter, np.multiply),
    "scatter-sub": functools.partial(_scatter, np.subtract),
    "scatter": functools.partial(_scatter, None),
}
