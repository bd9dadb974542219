"""Ops that give the same elements another shape or order, and ops that read a shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, SelectedRows, Spec, Value, data_of, resize_rows
from .base import (
    NeedsHost,
    are_equal,
    canonical_axis,
    check,
    like_first,
    op,
    product,
    sizes_from,
)
from .real_rows import exact_data, is_padded, row_count, rows_like

Shape = tuple[int, ...]


def _with_xshape(op_type: str, inputs: str = "X", **options: Any) -> Any:
    """Register an op, and its twin ending in 2, which has an XShape output."""

    def register(function: Any) -> Any:
        op(op_type, inputs, "Out", **options)(function)
        return op(f"{op_type}2", inputs, "Out XShape", **options)(function)

    return register


def _copied(old: Sequence[int], sizes: Sequence[int]) -> list[int]:
    """The sizes, with each 0 replaced by the input's size in that place."""
    if 0 in sizes[len(old) :] or any(size < -1 for size in sizes):
        raise ValueError(f"shape {list(sizes)} has a size below -1, or a 0 with no size to copy")
    return [old[axis] if size == 0 else size for axis, size in enumerate(sizes)] or [1]


def _resolved(old: Sequence[int], sizes: Sequence[int]) -> list[int]:
    if list(sizes).count(-1) > 1:
        raise ValueError(f"only one size of shape {list(sizes)} may be -1")
    new, count = _copied(old, sizes), product(old)
    if count < 0:
        return new
    rest = math.prod(size for size in new if size >= 0)
    new = [count // (1 if rest == 0 else rest) if size < 0 else size for size in new]
    if math.prod(new) != count:
        raise ValueError(f"{count} elements do not fit shape {list(sizes)}")
    return new


def _reshape_spec(x: Spec, tensor: Spec | None, pieces: list[Spec], *, shape: Shape) -> Spec:
    if pieces or (tensor is not None and not shape):
        sizes = _copied(x.shape, sizes_from(shape, None if pieces else tensor, pieces))
        return Spec(tuple(sizes), x.dtype, x.lod_level)
    sizes = _resolved(x.shape, shape)
    return Spec(tuple(sizes), x.dtype, x.lod_level if sizes[0] == x.shape[0] else 0)


def _reshaped_rows(x: Ragged, sizes: list[int]) -> Ragged:
    """A padded tensor whose new first size is 0 or -1, so that it follows from the row count."""
    if sizes[0] == 0:
        return x.with_data(x.data.reshape(_resolved(x.shape, sizes)))
    tail = _copied(x.shape, sizes)[1:]
    old, new = math.prod(x.shape[1:]), product(tail)
    if sizes[0] != -1 or new <= 0:
        raise NeedsHost
    count, capacity = x.rows.astype(np.int64) * old, -(-x.data.size // new)
    if old % new:
        check(count % new == 0, f"{{}} elements do not fit shape {sizes}", count)
    data = resize_rows(x.data.ravel(), capacity * new).reshape(capacity, *tail)
    return x.with_data(data) if old == new else Ragged(data, (count // new).astype(np.int32))


@_with_xshape(
    "reshape", "X Shape? ShapeTensor*?", infer=_reshape_spec, static="Shape ShapeTensor", ragged="X"
)
def reshape(x: Value, tensor: Array, pieces: list[Array], *, shape: Shape = ()) -> Value:
    sizes = sizes_from(shape, None if pieces else tensor, pieces) or [1]
    if is_padded(x):
        return _reshaped_rows(x, sizes)
    out = data_of(x).reshape(_resolved(x.shape, sizes))
    return (
        rows_like(x, out) if isinstance(x, Ragged) and are_equal(out.shape[0], x.shape[0]) else out
    )


def _flattened(shape: Shape, axis: int) -> Shape:
    if not 0 <= axis <= len(shape):
        raise ValueError(f"axis must be between 0 and the rank, {len(shape)}, but it is {axis}")
    return product(shape[:axis]), product(shape[axis:])


@_with_xshape(
    "flatten",
    infer=lambda x, *, axis: x.with_shape(_flattened(x.shape, axis)),
    lod="X",
    rowwise=lambda x, *, axis: "X" if axis else None,
)
def flatten(x: Array, *, axis: int = 1) -> Array:
    return x.reshape(_flattened(x.shape, axis))


def _squeezed_axes(shape: Shape, axes: Shape) -> set[int]:
    if not axes:
        return {axis for axis, size in enumerate(shape) if are_equal(size, 1)}
    return {canonical_axis(axis, len(shape)) for axis in axes}


def without_axes(shape: Sequence[int], axes: Any) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes) or (1,)


@_with_xshape(
    "squeeze",
    infer=lambda x, *, axes: x.with_shape(without_axes(x.shape, _squeezed_axes(x.shape, axes))),
    lod="X",
    # With no axes named, one real row would be squeezed too.
    rowwise=lambda x, *, axes: "X" if axes and 0 not in _squeezed_axes(x.shape, axes) else None,
)
def squeeze(x: Array, *, axes: Shape = ()) -> Array:
    dropped = _squeezed_axes(x.shape, axes)
    for axis in dropped:
        if x.shape[axis] != 1:
            raise ValueError(f"axis {axis} has size {x.shape[axis]}, so it cannot be squeezed")
    return x.reshape(without_axes(x.shape, dropped))


def _unsqueezed(sizes: Sequence[Any], axes: Sequence[int]) -> list[Any]:
    """Each axis is inserted in turn, so it counts the ones before it."""
    sizes = list(sizes)
    for axis in axes:
        sizes.insert(canonical_axis(axis, len(sizes) + 1), 1)
    return sizes


def _unsqueeze_spec(x: Spec, tensor: Spec | None, pieces: list[Spec], *, axes: Shape) -> Spec:
    if axes or (tensor is None and not pieces):
        sizes = tuple(_unsqueezed(x.shape, axes))
        return Spec(sizes, x.dtype, x.lod_level if sizes[0] == x.shape[0] else 0)
    return x.with_shape([-1] * (x.ndim + len(sizes_from((), tensor, pieces))))


@_with_xshape(
    "unsqueeze",
    "X AxesTensor? AxesTensorList*?",
    infer=_unsqueeze_spec,
    static="AxesTensor AxesTensorList",
    ragged="X",
)
def unsqueeze(x: Value, tensor: Array, pieces: list[Array], *, axes: Shape = ()) -> Value:
    places = axes or sizes_from((), tensor, pieces)
    if _unsqueezed([None] * x.ndim, places)[0]:  # a new axis goes in front of the rows
        return exact_data(x).reshape(_unsqueezed(x.shape, places))
    return rows_like(x, data_of(x).reshape(_unsqueezed(x.shape, places)), lod=bool(axes))


def _permutation(axis: Shape, rank: int) -> list[int]:
    order = [canonical_axis(each, rank) for each in axis]
    if sorted(order) != list(range(rank)):
        raise ValueError(f"perm {list(axis)} must name each of the {rank} axes once")
    return order


@_with_xshape(
    "transpose",
    infer=lambda x, *, axis: x.with_shape(x.shape[i] for i in _permutation(axis, x.ndim)),
    rowwise=lambda x, *, axis: "X" if axis[0] == 0 else None,
    ignore="data_format",
)
def transpose(x: Array, *, axis: Shape) -> Array:
    return x.transpose(_permutation(axis, x.ndim))


def rows_unless_first(x: Any, *axes: int) -> str | None:
    """The `rowwise` of an op that moves elements only along these axes of X."""
    return None if any(canonical_axis(axis, x.ndim) == 0 for axis in axes) else "X"


@op("reverse", infer=like_first, rowwise=lambda x, *, axis: rows_unless_first(x, *axis))
def reverse(x: Array, *, axis: Shape, xp: Any) -> Array:
    return xp.flip(x, tuple({canonical_axis(each, x.ndim) for each in axis}))


@op("flip", infer=like_first, lod="X", rowwise=lambda x, *, dims: rows_unless_first(x, *dims))
def flip(x: Array, *, dims: Shape, xp: Any) -> Array:
    return reverse(x, axis=dims, xp=xp)


@op("roll", infer=like_first, lod="X", rowwise=lambda x, *, dims, **_: rows_unless_first(x, *dims))
def roll(x: Array, *, shifts: Shape = (), dims: Shape = ()) -> Array:
    if len(shifts) != len(dims):
        raise ValueError(f"shifts {list(shifts)} and dims {list(dims)} must have one length")
    return jnp.roll(x, shifts, [canonical_axis(axis, x.ndim) for axis in dims])


@op(
    "shape",
    "Input",
    infer=lambda x: Spec((x.ndim,), np.dtype(np.int32)),
    shape_only="Input",
    ragged="Input",
    sparse=True,
)
def shape_of(x: Value, *, xp: Any) -> Array:
    sizes = (x.values if isinstance(x, SelectedRows) else x).shape
    return xp.asarray([x.rows, *sizes[1:]] if is_padded(x) else sizes, np.int32)


@op("size", "Input", shape_only="Input", ragged="Input")
def size_of(x: Value, *, xp: Any) -> Array:
    return xp.asarray([row_count(x)], np.int64) * math.prod(x.shape[1:])


@op("is_empty", shape_only="X", ragged="X")
def is_empty(x: Value, *, xp: Any) -> Array:
    return size_of(x, xp=xp) == 0
