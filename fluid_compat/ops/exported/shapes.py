"""The ops of Paddle 2.x that move values without changing them."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from fluid_compat.ops.base import canonical_axis, check_range, op, sizes_from
from fluid_compat.values import Array


@op("with_rank_2x")
def with_rank(x: Array, *, rank: int, axis: int = 0) -> Array:
    """Drop the size-1 `axis` that stood in for rank 0, or add one."""
    if abs(x.ndim - rank) > 1:
        raise ValueError(f"the model declares rank {rank} here")
    return x if x.ndim == rank else x.squeeze(axis) if x.ndim > rank else x[None]


@op("flatten_contiguous_range")
def flatten_range(x: Array, *, start_axis: int = 1, stop_axis: int = 1) -> Array:
    """Merge a run of axes into one."""
    start, stop = canonical_axis(start_axis, x.ndim), canonical_axis(stop_axis, x.ndim) + 1
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:])


@op("expand_v2", "X Shape? expand_shapes_tensor*?", static="Shape expand_shapes_tensor")
def expand_v2(x: Array, tensor: Array, pieces: list[Array], *, shape: Sequence[int] = ()) -> Array:
    """Broadcast to a shape, in which -1 keeps a size."""
    sizes = sizes_from(shape, tensor, pieces) or [1]
    return jnp.broadcast_to(
        x, [x.shape[axis - len(sizes)] if size == -1 else size for axis, size in enumerate(sizes)]
    )


@op("expand_as_v2", "X Y? target_tensor?")
def expand_as_v2(x: Array, y: Array, older_y: Array, *, target_shape: Sequence[int] = ()) -> Array:
    """Broadcast to another tensor's shape."""
    like = older_y if y is None else y
    return jnp.broadcast_to(x, target_shape or (1,) if like is None else like.shape)


@op("tile", "X RepeatTimes? repeat_times_tensor*?", static="RepeatTimes repeat_times_tensor")
def tile(
    x: Array, tensor: Array, pieces: list[Array], *, repeat_times: Sequence[int] = ()
) -> Array:
    """NumPy's tile."""
    return jnp.tile(x, sizes_from(repeat_times, tensor, pieces))


@op("repeat_interleave", "X RepeatsTensor?", static="RepeatsTensor")
def repeat_interleave(x: Array, counts: Array, *, Repeats: int = 0, dim: int = 0) -> Array:
    """NumPy's repeat."""
    return jnp.repeat(x, Repeats if counts is None else counts, dim)


@op("flip_2x")
def flip(x: Array, *, axis: Sequence[int]) -> Array:
    """Reverse some axes."""
    return jnp.flip(x, tuple(axis))


@op("roll_2x", "X ShiftsTensor?", static="ShiftsTensor")
def roll(x: Array, tensor: Array, *, shifts: Sequence[int] = (), axis: Sequence[int] = ()) -> Array:
    """Rotate along some axes; with none, along the flattened values."""
    return jnp.roll(x, tuple(sizes_from(shifts, tensor)), tuple(axis) or None)


@op("gather_2x", "X Index Axis?", static="Axis", ignore="overwrite")
def gather(x: Array, index: Array, tensor: Array, *, axis: int = 0) -> Array:
    """The slices at some positions along an axis."""
    axis = canonical_axis(axis if tensor is None else int(tensor.item()), x.ndim)
    check_range(index, x.shape[axis], "index")
    return jnp.take(x, index.reshape(index.shape[0]), axis, mode="clip")


@op("take_along_axis", "Input Index", "Result")
def take_along_axis(x: Array, index: Array, *, Axis: int) -> Array:
    """NumPy's take_along_axis."""
    index = jnp.where(index < 0, index + x.shape[Axis], index)
    check_range(index, x.shape[Axis], "index")
    return jnp.take_along_axis(x, index, Axis, mode="clip")


@op(
    "set_value",
    "Input ValueTensor? StartsTensorList*? EndsTensorList*? StepsTensorList*?",
    static="StartsTensorList EndsTensorList StepsTensorList",
    ignore="dtype",
)
def set_value(
    x: Array,
    value: Array,
    start_pieces: list[Array],
    end_pieces: list[Array],
    step_pieces: list[Array],
    *,
    axes: Sequence[int] = (),
    starts: Sequence[int] = (),
    ends: Sequence[int] = (),
    steps: Sequence[int] = (),
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
    values: Sequence[Any] = (),
    shape: Sequence[int] = (),
) -> Array:
    """`x[slices] = value`. The value broadcasts against the slice as Python indexed it."""
    given = ((starts, start_pieces), (ends, end_pieces), (steps, step_pieces))
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, *(sizes_from(a, None, pieces) for a, pieces in given)):
        # A single index of -1 arrives as the range from -1 to 0.
        last_item = (start, end, step) == (-1, 0, 1) and axis in decrease_axes
        index[axis] = slice(start, None if last_item else end, step)
    region = [len(range(*part.indices(size))) for part, size in zip(index, x.shape)]
    seen: list[int] = []
    spare = list(none_axes)
    for axis, size in enumerate(region):
        while spare and spare[0] <= axis:
            seen.append(1)
            spare.pop(0)
        if axis not in decrease_axes:
            seen.append(size)
    seen += [1] * len(spare)
    value = np.array(values).reshape(shape or -1) if value is None else value
    seen = [1] * (value.ndim - len(seen)) + seen
    filling = jnp.broadcast_to(value, seen).reshape(region).astype(x.dtype)
    return jnp.asarray(x).at[tuple(index)].set(filling)
