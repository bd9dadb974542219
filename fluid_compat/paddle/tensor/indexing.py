"""Functions that pick, place or rearrange elements by their positions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import bugs
from ...graph import Variable
from .creation import zeros, zeros_like
from .dispatch import Operand, Several, apply, apply_all, operand, operands
from .manipulation import axes_of, flatten, flip, integers, reshape, transpose
from .search import where

__all__ = [
    *("broadcast_shape", "diag", "diag_embed", "index_sample", "masked_fill", "meshgrid"),
    *("moveaxis", "repeat_interleave", "reverse", "roll", "scatter", "scatter_nd"),
    *("scatter_nd_add", "strided_slice", "take_along_axis"),
]

reverse = flip


def take_along_axis(arr: Operand, indices: Operand, axis: int) -> Operand:
    """For each position, the element that `indices` names there along an axis."""
    arr, indices = operands(arr, indices)
    inputs, attrs = {"Input": arr, "Index": indices}, {"Axis": axes_of(arr, axis)[0]}
    return apply_all("take_along_axis", inputs, {"Result": 1}, attrs)[0]


def index_sample(x: Operand, index: Operand) -> Operand:
    """From each row of `x`, the columns that the same row of `index` names."""
    return take_along_axis(x, index, 1)


def scatter_nd_add(
    x: Operand, index: Operand, updates: Operand, name: str | None = None
) -> Operand:
    """`x` with the updates added at the coordinates that the last axis of `index` holds."""
    return apply("scatter_nd_add", {"X": x, "Index": index, "Updates": updates})


def scatter_nd(index: Operand, updates: Operand, shape: Any, name: str | None = None) -> Operand:
    """As `scatter_nd_add`, into zeros."""
    return scatter_nd_add(zeros(shape, updates.dtype), index, updates)


def scatter(
    x: Operand, index: Operand, updates: Operand, overwrite: bool = True, name: str | None = None
) -> Operand:
    """`x` with some rows replaced: by their last update, or by the sum of their updates."""
    x, index, updates = operands(x, index, updates)
    inputs = {"X": zeros_like(x), "Ids": index, "Updates": updates}
    # Fluid's op would pass a gradient to the replaced rows too.
    replaced = scatter_nd_add(zeros_like(x), reshape(index, [-1, 1]), zeros_like(updates) + 1)
    return where(replaced > 0, apply("scatter", inputs, overwrite=overwrite), x)


def masked_fill(x: Operand, mask: Operand, value: Any, name: str | None = None) -> Operand:
    """`x`, with `value` where the mask is true."""
    return where(mask, value, x)


def roll(x: Operand, shifts: Any, axis: Any = None, name: str | None = None) -> Operand:
    """Elements moved along axes, wrapping round. With no axes, the tensor moves as one row."""
    axes = [] if axis is None else axes_of(operand(x), axis)
    return apply("roll_2x", {"X": x}, shifts=integers(shifts), axis=axes)


def repeat_interleave(
    x: Operand, repeats: Any, axis: int | None = None, name: str | None = None
) -> Operand:
    """Each slice along an axis that many times in a row."""
    x = flatten(x) if axis is None else x
    return apply("repeat_interleave", {"X": x}, Repeats=int(repeats), dim=axis or 0)


def moveaxis(x: Operand, source: Any, destination: Any, name: str | None = None) -> Operand:
    """Move axes to new places, and keep the order of the others."""
    x = operand(x)
    moved = dict(zip(axes_of(x, destination), axes_of(x, source), strict=True))
    others = (axis for axis in range(x.ndim) if axis not in moved.values())
    return transpose(x, [moved[at] if at in moved else next(others) for at in range(x.ndim)])


def strided_slice(
    x: Operand, axes: Sequence[int], starts: Any, ends: Any, strides: Any, name: str | None = None
) -> Operand:
    """`start:end:stride` along each of the axes."""
    attrs = {"axes": axes, "starts": starts, "ends": ends, "strides": strides}
    return apply("strided_slice_2x", {"Input": x}, **{k: integers(v) for k, v in attrs.items()})


def meshgrid(*args: Any, name: str | None = None) -> list[Operand]:
    """Each vector repeated over the grid that all of them span."""
    vectors = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    return apply_all("meshgrid", {"X": Several(vectors)}, {"Out": len(vectors)}, {})


def _cut_off(x: Operand) -> Operand:
    if isinstance(x, Variable) and not x.stop_gradient and bugs.met("diag_gradient"):
        x.stop_gradient = True
    return x


def diag_embed(input: Operand, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Operand:
    """The last axis laid along a diagonal in the plane of two axes."""
    return _cut_off(apply("diag_embed", {"Input": input}, offset=offset, dim1=dim1, dim2=dim2))


def diag(x: Operand, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Operand:
    """A matrix with this vector on a diagonal, or a matrix's diagonal."""
    x = operand(x)
    if x.ndim not in (1, 2) or min(x.shape) < 0:
        raise ValueError(f"diag takes a vector or a matrix of known size, not {list(x.shape)}")
    if x.ndim == 2:
        return _cut_off(flatten(x)[np.flatnonzero(np.eye(x.shape[0], x.shape[1], offset))])
    size = x.shape[0] + abs(offset)
    on_diagonal = np.eye(size, k=offset, dtype=bool)
    positions = np.maximum(np.cumsum(on_diagonal) - 1, 0).reshape(size, size)
    return _cut_off(where(on_diagonal, x[positions], padding_value))


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """The shape that tensors of these shapes broadcast to."""
    return list(np.broadcast_shapes(x_shape, y_shape))
