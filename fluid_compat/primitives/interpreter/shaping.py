"""Primitives that make arrays or move their elements. Most results are views."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

Shape = Sequence[int]


def _broadcast(x: ndarray, *, shape: Shape, broadcast_dimensions: Shape, **_: Any) -> ndarray:
    aligned = [1] * len(shape)
    for axis, size in zip(broadcast_dimensions, x.shape):
        aligned[axis] = size
    x = x.reshape(aligned)
    return x if x.shape == shape else np.broadcast_to(x, shape)


def _iota(*, shape: Shape, dimension: int, dtype: np.dtype, **_: Any) -> ndarray:
    counts = np.arange(shape[dimension]).astype(dtype)
    return _broadcast(counts, shape=shape, broadcast_dimensions=[dimension])


def _reshape(x: ndarray, *, new_sizes: Shape, dimensions: Shape | None, **_: Any) -> ndarray:
    return (x if dimensions is None else x.transpose(dimensions)).reshape(new_sizes)


def _slice(
    x: ndarray, *, start_indices: Shape, limit_indices: Shape, strides: Shape | None, **_: Any
) -> ndarray:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


def pad(x: ndarray, value: Any, *, padding_config: Sequence[Shape], **_: Any) -> ndarray:
    """Each axis has a padding before, after and between its elements. A negative one cuts."""
    shape, filled, kept = [], [], []
    for size, (low, high, between) in zip(x.shape, padding_config):
        spread, start = size + max(size - 1, 0) * between, max(low, 0)
        shape.append(start + spread + max(high, 0))
        filled.append(slice(start, start + spread, between + 1))
        kept.append(slice(start - low, shape[-1] + min(high, 0)))
    if tuple(shape) != x.shape:
        x, inner = np.full_like(x, value, shape=shape), x
        x[tuple(filled)] = inner
    return x[tuple(kept)]


def _bitcast(x: ndarray, *, new_dtype: np.dtype, **_: Any) -> ndarray:
    if new_dtype.itemsize == x.itemsize:
        return x.view(new_dtype)
    if new_dtype.itemsize < x.itemsize:
        return np.ascontiguousarray(x[..., None]).view(new_dtype)
    return np.ascontiguousarray(x).view(new_dtype)[..., 0]


SHAPING: dict[str, Callable[..., Any]] = {
    "bitcast_convert_type": _bitcast,
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *pieces, dimension, **_: np.concatenate(pieces, dimension),
    "copy": lambda x, **_: x,
    "dim_as_value": lambda *, dim: dim,
    "empty": lambda *, shape, dtype, **_: np.zeros(shape, dtype),
    "iota": _iota,
    "optimization_barrier": lambda *values, **_: values,
    "pad": pad,
    "reshape": _reshape,
    "rev": lambda x, *, dimensions, **_: np.flip(x, dimensions),
    "slice": _slice,
    "split": lambda x, *, sizes, axis, **_: np.split(x, np.cumsum(sizes[:-1], dtype=int), axis),
    "squeeze": lambda x, *, dimensions, **_: x.squeeze(dimensions),
    "stack": lambda *pieces, axis, **_: np.stack(pieces, axis),
    "stop_gradient": lambda x, **_: x,
    "tile": lambda x, *, reps, **_: np.tile(x, reps),
    "transpose": lambda x, *, permutation, **_: x.transpose(permutation),
    "unstack": lambda x, *, axis, **_: list(np.moveaxis(x, axis, 0)),
}
