"""Padded arrays. Along each axis the real elements come first; the rest may hold anything."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ...values import Array
from ..formulas import Symbols, formula_of, is_symbolic, substituted


class CannotPad(Exception):
    """The trace does something whose result the padding would change."""


@dataclasses.dataclass
class Extent:
    """What the symbols stand for: their `capacity`, and each formula's true value as data."""

    capacity: Symbols
    values: Mapping[str, Array]

    def true(self, size: Any) -> Array:
        return self.values[formula_of(size)] if is_symbolic(size) else int(size)

    def padded(self, sizes: Any) -> Any:
        """A size, or nested tuples of them, at the capacity. Anything else stays as it is."""
        return substituted(sizes, self.capacity)


@dataclasses.dataclass
class Operand:
    """An array of the trace: its padded `data`, and its `shape` in symbols."""

    data: Array
    shape: tuple[Any, ...]
    extent: Extent

    def changing(self, axes: Iterable[int] | None = None) -> list[int]:
        """Those of these axes, or of all, that are padded."""
        axes = range(len(self.shape)) if axes is None else axes
        return [axis for axis in axes if is_symbolic(self.shape[axis])]

    def size(self, axis: int) -> Array:
        return self.extent.true(self.shape[axis])

    def is_real(self, axis: int) -> Array:
        places = lax.broadcasted_iota(np.int32, np.shape(self.data), axis)
        return lax.lt(places, lax.convert_element_type(self.size(axis), np.int32))

    def filled(self, value: Array, axes: Iterable[int] | None = None) -> Array:
        """The data, with `value` in the padding of these axes."""
        data = self.data
        for axis in self.changing(axes):
            data = lax.select(self.is_real(axis), data, lax.full_like(data, value))
        return data

    def require_fixed(self, axes: Iterable[int], what: str) -> None:
        if self.changing(axes):
            raise CannotPad(f"{what} along a changing size")


def require_numbers(sizes: Sequence[Any], what: str) -> None:
    if any(map(is_symbolic, sizes)):
        raise CannotPad(f"{what} that depends on a changing size")


def taken(data: Array, axis: int, count: int, first: Array, step: Array = 1) -> Array:
    """`count` elements along an axis, from a position that is data."""
    return jnp.take(data, first + step * jnp.arange(count), axis, mode="clip")
