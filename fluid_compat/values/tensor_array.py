"""Tensor arrays and rank tables. Both live on the host; the tensors in an array need not."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .ragged import Ragged, data_of, resize_rows
from .spec import Value

# Steps before this one keep the whole batch's capacity, so that they share one compiled body.
FULL_WIDTH_STEPS = 128


def _added(first: Value, second: Value) -> Value:
    total = np.asarray(data_of(first)) + resize_rows(np.asarray(data_of(second)), first.shape[0])
    return first.with_data(total) if isinstance(first, Ragged) else total


@dataclasses.dataclass(frozen=True, eq=False)
class TensorArray:
    """Values by position. It never changes: a write makes another. In a gradient, a gap is zero."""

    items: Mapping[int, Value] = dataclasses.field(default_factory=dict)
    length: int = 0

    @classmethod
    def of(cls, values: list[Value]) -> TensorArray:
        return cls(dict(enumerate(values)), len(values))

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
    """The sequences of one LoD level, longest first. `outer` is the levels above it."""

    order: np.ndarray
    lengths: np.ndarray
    outer: list[list[int]]

    def active(self, step: int) -> int:
        """How many sequences reach this step."""
        return int(np.searchsorted(-self.lengths, -step))

    def capacity(self, step: int) -> int:
        """The padded batch at this step. It narrows for a long tail, which then stays cheap."""
        capacity = len(self.order)
        while step >= FULL_WIDTH_STEPS and capacity // 8 >= max(self.active(step), 1):
            capacity //= 8
        return capacity
