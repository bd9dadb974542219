"""Ops that cut a block out of a tensor, or put a border around one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, Value, data_of
from .base import canonical_axis, op, sizes_from
from .real_rows import exact_data, rows_like
from .reshaping import without_axes

Shape = tuple[int, ...]
Bounds = dict[int, slice]


def _bounds(rank: int, axes: Shape, dropped: Shape, *columns: Sequence[int]) -> Bounds:
    """A Python slice for each axis, from the starts, the ends and perhaps the strides."""
    if any(len(column) != len(axes) for column in columns):
        raise ValueError(f"it needs one start and one end for each of axes {list(axes)}")
    bounds = {}
    for axis, start, end, *stride in zip(axes, *columns):
        if stride == [0]:
            raise ValueError("a stride cannot be 0")
        last = axis in dropped and (start, end) == (-1, 0)  # x[i] asks for i:i+1, and i is -1
        bounds[canonical_axis(axis, rank)] = slice(start, None if last else end, *stride)
    return bounds


def _cut_spec(x: Spec, axes: Shape, flags: Shape, dropped: Shape, *columns: Shape) -> Spec:
    """Where a bound is a tensor, its flag is -1 or its whole attribute is empty."""
    shape, known = list(x.shape), all(columns)
    for index, axis in enumerate(canonical_axis(each, x.ndim) for each in axes):
        if not known or shape[axis] < 0 or flags[index : index + 1] == (-1,):
            shape[axis] = -1
        else:
            bound = _bounds(x.ndim, (axis,), (), *(column[index : index + 1] for column in columns))
            shape[axis] = len(range(shape[axis])[bound[axis]])
    return Spec(without_axes(shape, dropped), x.dtype, 0 if 0 in axes else x.lod_level)


def _cut(x: Value, bounds: Bounds, dropped: Shape) -> Value:
    data = exact_data(x) if 0 in bounds else data_of(x)
    out = data[tuple(bounds.get(axis, slice(None)) for axis in range(x.ndim))]
    for axis in dropped:
        if out.shape[axis] != 1:
            position, size = bounds[axis].start, x.shape[axis]
            raise ValueError(f"index {position} is out of range for axis {axis}, with size {size}")
    out = out.reshape(without_axes(out.shape, dropped))
    return out if 0 in bounds else rows_like(x, out)


def _slice_spec(
    x: Spec, *_: Any, axes: Shape, starts: Shape, ends: Shape, infer_flags: Shape, **attrs: Any
) -> Spec:
    strides = [attrs["strides"]] if "strides" in attrs else []
    return _cut_spec(x, axes, infer_flags, attrs["decrease_axis"], starts, ends, *strides)


@op(
    "slice",
    "Input StartsTensor? EndsTensor? StartsTensorList*? EndsTensorList*?",
    infer=_slice_spec,
    static="StartsTensor EndsTensor StartsTensorList EndsTensorList",
    ragged="Input",
)
def slice_axes(
    x: Value,
    *tensors: Any,
    axes: Shape,
    starts: Shape = (),
    ends: Shape = (),
    infer_flags: Shape = (),
    decrease_axis: Shape = (),
) -> Value:
    columns = map(sizes_from, (starts, ends), tensors[:2], tensors[2:])
    return _cut(x, _bounds(x.ndim, axes, decrease_axis, *columns), decrease_axis)


@op(
    "strided_slice",
    "Input StartsTensor? EndsTensor? StridesTensor?"
    " StartsTensorList*? EndsTensorList*? StridesTensorList*?",
    infer=_slice_spec,
    static="StartsTensor EndsTensor StridesTensor"
    " StartsTensorList EndsTensorList StridesTensorList",
    ragged="Input",
)
def strided_slice(
    x: Value,
    *tensors: Any,
    axes: Shape,
    starts: Shape = (),
    ends: Shape = (),
    strides: Shape = (),
    infer_flags: Shape = (),
    decrease_axis: Shape = (),
) -> Value:
    columns = map(sizes_from, (starts, ends, strides), tensors[:3], tensors[3:])
    return _cut(x, _bounds(x.ndim, axes, decrease_axis, *columns), decrease_axis)


def _pairs(paddings: Shape, rank: int) -> list[tuple[int, int]]:
    if len(paddings) != 2 * rank or min(paddings) < 0:
        raise ValueError(f"paddings must be {2 * rank} sizes, none negative, not {list(paddings)}")
    return list(zip(paddings[::2], paddings[1::2]))


def _pad_spec(x: Spec, *, paddings: Shape, **_: Any) -> Spec:
    pairs = zip(x.shape, _pairs(paddings, x.ndim))
    return x.with_shape(-1 if size < 0 else size + sum(pair) for size, pair in pairs)


@op(
    "pad",
    infer=_pad_spec,
    lod="X",
    rowwise=lambda x, *, paddings, **_: None if any(paddings[:2]) else "X",
)
def pad(x: Array, *, paddings: Shape, pad_value: float = 0.0) -> Array:
    value = np.array(pad_value).astype(x.dtype)
    return jnp.pad(x, _pairs(paddings, x.ndim), constant_values=value)
