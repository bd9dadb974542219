"""The rules for primitives that read or write at positions which are data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ...values import Array
from ..formulas import is_symbolic
from .operands import CannotPad, Operand
from .rules import Padded

DROP = lax.GatherScatterMode.FILL_OR_DROP
UNORDERED = {"unique_indices": False, "indices_are_sorted": False}


def _partial(x: Operand, window: Sequence[Any]) -> list[int]:
    """The axes along which a window is padded, but is not all of `x`."""
    return [axis for axis, n in enumerate(window) if is_symbolic(n) and n != x.shape[axis]]


def _with_room(x: Operand, window: Sequence[Any]) -> Array:
    """The data, long enough that a padded window fits wherever the true one does."""
    axes = _partial(x, window)
    room = [(0, x.extent.padded(size) * (axis in axes), 0) for axis, size in enumerate(window)]
    return lax.pad(x.data, np.zeros((), x.data.dtype), room) if axes else x.data


def _last_start(x: Operand, window: Sequence[Any], axis: int) -> Array:
    return x.size(axis) - x.extent.true(window[axis])


def _clamped(x: Operand, window: Sequence[Any], starts: Sequence[Operand]) -> list[Array]:
    return [
        jnp.minimum(s.data.astype(int), _last_start(x, window, i)) for i, s in enumerate(starts)
    ]


def _slice_at(equation: Padded, x: Operand, *starts: Operand) -> Array:
    window = equation.symbolic["slice_sizes"]
    return equation.bind(_with_room(x, window), *_clamped(x, window, starts))


def _update_at(equation: Padded, x: Operand, new: Operand, *starts: Operand) -> Array:
    data, places, update = _with_room(x, new.shape), _clamped(x, new.shape, starts), new.data
    for axis in _partial(x, new.shape):
        update = lax.select(
            new.is_real(axis), update, lax.dynamic_slice(data, places, update.shape)
        )
    return equation.bind(data, update, *places)[tuple(map(slice, x.data.shape))]


def _places(equation: Padded, x: Operand, window: Any, axes: Any, indices: Operand) -> Array:
    """The indices, with those beyond the true sizes clamped or sent beyond the padding too."""
    last, places = jnp.stack([_last_start(x, window, a) for a in axes]), indices.data.astype(int)
    if equation.params["mode"] == DROP:
        return jnp.where(places <= last, places, -1)
    return jnp.clip(places, 0, last)


def _gather(equation: Padded, x: Operand, indices: Operand) -> Array:
    axes, places = equation.params["dimension_numbers"].start_index_map, indices.data
    window = equation.symbolic["slice_sizes"]
    if x.changing(axes) or set(axes) & set(_partial(x, window)):
        places = _places(equation, x, window, axes, indices)
    return equation.bind(_with_room(x, window), places, **UNORDERED)


def _scatter(equation: Padded, x: Operand, indices: Operand, updates: Operand) -> Array:
    numbers = equation.params["dimension_numbers"]
    axes, spanned = numbers.scatter_dims_to_operand_dims, iter(numbers.update_window_dims)
    single = {*numbers.inserted_window_dims, *numbers.operand_batching_dims}
    window = [1 if axis in single else updates.shape[next(spanned)] for axis in range(len(x.shape))]
    values = updates.data
    if _partial(x, window):
        if equation.primitive.name != "scatter-add":
            raise CannotPad("an update of a part whose size changes")
        values = updates.filled(0, numbers.update_window_dims)
    if not axes:
        indices.require_fixed(range(len(indices.shape)), "an update without indices")
    places = _places(equation, x, window, axes, indices) if axes else indices.data
    places = Operand(places, indices.shape, indices.extent).filled(-1)
    result = equation.bind(_with_room(x, window), places, values, mode=DROP, **UNORDERED)
    return result[tuple(map(slice, x.data.shape))]


INDEXING: dict[str, Any] = {
    "dynamic_slice": _slice_at,
    "dynamic_update_slice": _update_at,
    "gather": _gather,
    **dict.fromkeys(
        ["scatter", "scatter-add", "scatter-mul", "scatter-min", "scatter-max"], _scatter
    ),
}
