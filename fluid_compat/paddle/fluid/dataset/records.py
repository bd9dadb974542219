"""The multi-slot text format: on each line, for each slot, a count and then that many numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .... import bugs
from ....errors import FeedError
from ....graph import Variable
from ....runtime import LoDTensor
from .sources import Line


class Column(NamedTuple):
    """One slot of many records: all its numbers, and where each record's begin."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, lengths: Any) -> Column:
        return cls(values, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    def take(self, rows: np.ndarray) -> Column:
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        taken = Column.of(self.values, lengths)
        places = np.repeat(starts - taken.offsets[:-1], lengths) + np.arange(taken.offsets[-1])
        return taken._replace(values=self.values[places])

    def without_zeros(self) -> Column:
        """A record that has nothing else keeps one zero."""
        zero, starts = np.abs(self.values.astype(float)) < 1e-6, self.offsets[:-1]
        kept = ~zero
        kept[starts[np.logical_and.reduceat(zero, starts)]] = True
        lengths = np.add.reduceat(kept, starts, dtype=np.int64)
        return Column.of(np.where(zero, 0, self.values)[kept], lengths)


def joined(parts: Sequence[Column]) -> Column:
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    return Column.of(np.concatenate([part.values for part in parts]), lengths)


def _whole(word: str) -> int:
    """An id. Those from 2**63 up wrap around, as Paddle reads uint64 and stores int64."""
    stem, _, fraction = word.partition(".")
    number = int(word if fraction.strip("0") else stem)
    if not -(2**63) <= number < 2**64:
        raise ValueError(word)
    return number - 2**64 if number >= 2**63 else number


def _array(words: list[str], var: Variable) -> np.ndarray:
    if "_" in (text := "".join(words)) or not text.isascii():
        raise ValueError("only Python takes these for digits, and reads 12_34 as 1234")
    try:
        return np.array(words, var.spec.dtype)
    except (ValueError, OverflowError):
        if var.spec.dtype.kind == "f":
            raise
        return np.array([_whole(word) for word in words], np.int64)


def _bad_number(lines: Sequence[Line], words: list[str], lengths: list[int], var: Variable) -> Any:
    owners = np.repeat(np.arange(len(lines)), lengths).tolist()
    for owner, word in zip(owners, words):
        try:
            _array([word], var)
        except ValueError:
            kind = "a number" if var.spec.dtype.kind == "f" else "a 64-bit integer"
            return lines[owner].error(f"slot {var.name!r} has {word!r:.40}, which is not {kind}")


def _count(line: Line, fields: list[str], at: int, slot: str) -> int:
    if at >= len(fields):
        raise line.error(f"it ends before slot {slot!r}")
    count = int(fields[at]) if fields[at].isdecimal() and len(fields[at]) < 18 else 0
    if count < 1:
        reason = f"slot {slot!r} must start with a count of at least 1, not {fields[at]!r:.40}"
        raise line.error(reason)
    if at + count >= len(fields):
        found = len(fields) - at - 1
        raise line.error(f"slot {slot!r} counts {count} numbers, but only {found} follow")
    return count


def _check_dense(lines: Sequence[Line], lengths: list[int], var: Variable) -> None:
    size = math.prod(var.shape[1:]) if var.shape[:1] == (-1,) and -1 not in var.shape[1:] else 1
    for line, length in zip(lines, lengths):
        if length % size:
            raise line.error(f"slot {var.name!r} has {length} numbers, but its rows take {size}")


def parse(lines: Sequence[Line], variables: Sequence[Variable], labels: int = 0) -> list[Column]:
    """The columns of these lines. The first `labels` slots hold text, which is skipped."""
    names = ["label"] * labels + [var.name for var in variables]
    slots: list[tuple[str, list[str], list[int]]] = [(name, [], []) for name in names]
    for line in lines:
        fields, at = line.text.split(), 0
        for name, words, lengths in slots:
            count = _count(line, fields, at, name)
            words += fields[at + 1 : at + 1 + count]
            lengths.append(count)
            at += 1 + count
        if at < len(fields):
            bugs.met("surplus_slots")
    columns = []
    for var, (_, words, lengths) in zip(variables, slots[labels:]):
        if not var.lod_level:
            _check_dense(lines, lengths, var)
        try:
            columns.append(Column.of(_array(words, var), lengths))
        except ValueError:
            raise _bad_number(lines, words, lengths, var) from None
    return columns


def _tensor(var: Variable, column: Column) -> LoDTensor:
    if var.lod_level:
        tensor = LoDTensor.holding(column.values if var.ndim == 1 else column.values[:, None])
        tensor.set_lod([column.offsets])  # type: ignore[list-item]
        return tensor
    try:
        return LoDTensor.holding(column.values.reshape(var.shape))
    except ValueError:
        found = f"{len(column.offsets) - 1} lines with {column.values.size} numbers"
        raise FeedError(f"{var.name!r} is {list(var.shape)}, but a batch has {found}") from None


def as_feed(variables: Iterable[Variable], columns: Iterable[Column]) -> dict[str, LoDTensor]:
    return {var.name: _tensor(var, column) for var, column in zip(variables, columns)}
