"""Tensor arrays and rank tables. Both live on the host; the tensors in an array need not."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from .. import devices
from .ragged import Ragged, data_of, resize_rows
from .spec import Array, Value

# Steps before this one keep the whole batch's capacity, so that they share one compiled body.
FULL_WIDTH_STEPS = 128


def _added(first: Value, second: Value) -> Value:
    total = np.asarray(data_of(first)) + resize_rows(np.asarray(data_of(second)), first.shape[0])
    return first.with_data(total) if isinstance(first, Ragged) else total


_item_on_device = jax.jit(lambda stacked, step: stacked[step])


@dataclasses.dataclass(frozen=True, eq=False)
class Stack(Mapping[int, Value]):
    """`count` items from position `first` on, as one value whose arrays have an axis of steps.

    A loop's items pass between its ops in this form, and so stay on the device.
    """

    stacked: Value
    count: int
    first: int = 0

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.first, self.first + self.count))

    def __contains__(self, index: Any) -> bool:
        return self.first <= index < self.first + self.count

    def __getitem__(self, index: int) -> Value:
        if index not in self:
            raise KeyError(index)
        step = np.int32(index - self.first)

        def item(leaf: Array) -> Array:
            return (
                _item_on_device(leaf, step)
                if devices.is_remote(leaf)
                else np.asarray(leaf)[step, ...]
            )

        return jax.tree.map(item, self.stacked)


@dataclasses.dataclass(frozen=True, eq=False)
class TensorArray:
    """Values by position. It never changes: a write makes another. In a gradient, a gap is zero."""

    items: Mapping[int, Value] = dataclasses.field(default_factory=dict)
    length: int = 0

    @classmethod
    def of(cls, values: list[Value]) -> TensorArray:
        return cls(dict(enumerate(values)), len(values))

    def stack_of(self, count: int) -> Value | None:
        """Its items as a Stack holds them, if they are held so and are the first `count`."""
        held = self.items
        is_whole = isinstance(held, Stack) and (held.first, held.count) == (0, count)
        return held.stacked if is_whole else None  # type: ignore[attr-defined]

    def at(self, index: int) -> Value:
        if index not in self.items:
            raise IndexError(f"nothing was written at index {index} of an array of {self.length}")
        return self.items[index]

    def values(self) -> list[Value]:
        return [self.at(index) for index in range(self.length)]

    def with_item(self, index: int, value: Value) -> TensorArray:
        if index < 0:
            raise IndexError(f"index {index} is negative")
        return TensorArray({**self.items, index: value}, max(self.length, index + 1))

    def without(self, index: int) -> TensorArray:
        items = dict(self.items)
        items.pop(index, None)
        return TensorArray(items, self.length)

    def __add__(self, other: TensorArray) -> TensorArray:
        small, large = sorted((self.items, other.items), key=len)
        items = dict(large)
        for index, value in small.items():
            items[index] = _added(items[index], value) if index in items else value
        return TensorArray(items, max(self.length, other.length))

    def fetched(self, convert: Callable[[Value], Any]) -> list[Any]:
        return [convert(value) for value in self.values()]


@dataclasses.dataclass(frozen=True, eq=False)
class RankTable:
    """The sequences of one LoD level, longest first. `outer` is the levels above it.

    A Stack of its steps has room for `steps` of them.
    """

    order: np.ndarray
    lengths: np.ndarray
    outer: list[list[int]]
    steps: int

    def active(self, step: int) -> int:
        """How many sequences reach this step."""
        return int(np.searchsorted(-self.lengths, -step))

    def capacity(self, step: int) -> int:
        """The padded batch at this step. It narrows for a long tail, which then stays cheap."""
        capacity = len(self.order)
        while step >= FULL_WIDTH_STEPS and capacity // 8 >= max(self.active(step), 1):
            capacity //= 8
        return capacity

    @property
    def is_stackable(self) -> bool:
        """Whether there are steps, and all have one capacity."""
        longest = self.lengths[:1].sum()
        return bool(longest) and self.capacity(longest - 1) == len(self.order)

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """Those of the sequences in their own order."""
        return np.cumsum([0, *self.lengths[np.argsort(self.order)]])

    @functools.cached_property
    def rows_by_step(self) -> np.ndarray:
        """For each step and rank, the row among the sequences; -1 where that one has ended."""
        step = np.arange(self.steps)[:, None]
        return np.where(step < self.lengths, self.offsets[self.order] + step, -1)

    def places_in_stack(self, capacity: int) -> np.ndarray:
        """The inverse of `rows_by_step`: each row's flat place in it, and -1 up to `capacity`."""
        rows, places = self.rows_by_step.ravel(), np.full(capacity, -1)
        places[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        return places
