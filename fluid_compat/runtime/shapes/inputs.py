"""One kind of inputs of a span, which can be given any sizes."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import jax

from ...values import Ragged, Value, layout
from ..span import Span
from .sizes import Sizes, kind_and_sizes, row_positions, with_sizes


def described(span: Span, values: Sequence[Value]) -> tuple[list[Hashable], list[int]]:
    """The kinds of a span's varying inputs, and all their sizes in a row."""
    kinds: list[Hashable] = []
    sizes: list[int] = []
    for at in span.varying:
        kind, own = kind_and_sizes(values[at])
        kinds.append(kind)
        sizes += own
    return kinds, sizes


class Inputs:
    """Its sizes fall into `rows`, which ops mask themselves, and the others: the `dense` ones."""

    def __init__(self, span: Span, values: Sequence[Value]) -> None:
        self.span = span
        self._like = [with_sizes(v, iter(kind_and_sizes(v)[1])) for v in values]
        varying = [values[at] for at in span.varying]
        marks = [[m and not span.exact for m in row_positions(value)] for value in varying]
        self.is_rows = list(itertools.chain(*marks))
        self._is_dense = [not mark for mark in self.is_rows]
        # Each input that has rows, and which of its sizes they are.
        self._with_rows = [(at, own) for at, own in zip(span.varying, marks) if any(own)]
        spatial = [len(own) >= 4 and axis > 0 for own in marks for axis in range(len(own))]
        self.spatial = self.dense(spatial)
        # The rows of a LoD feed are sure to change. Rows that are padded already may not.
        fed = [getattr(v, "exact", False) for v, own in zip(varying, marks) for _ in own]
        self.are_fed = self.rows(fed)
        state = set(range(len(values))).difference(span.varying)
        self.kind = repr((described(span, values)[0], [layout(values[at]) for at in sorted(state)]))

    def rows(self, sizes: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(itertools.compress(sizes, self.is_rows))

    def dense(self, sizes: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(itertools.compress(sizes, self._is_dense))

    def abstract(self, rows: Sizes, dense: Sequence[Any]) -> list[Value]:
        """The inputs, with shapes in place of arrays."""
        parts = iter(dense), iter(rows)
        sizes, values = (next(parts[mark]) for mark in self.is_rows), list(self._like)
        for at in self.span.varying:
            values[at] = with_sizes(values[at], sizes)
        for at, _ in self._with_rows:
            if isinstance(values[at], Ragged):
                values[at] = dataclasses.replace(values[at], exact=False)
        return values

    def pad_rows(self, values: list[Value], rows: Sizes) -> None:
        """Replace the LoD tensors among the inputs with ones of these capacities."""
        start = 0
        for at, marks in self._with_rows:
            own, start = rows[start : start + sum(marks)], start + sum(marks)
            if isinstance(values[at], Ragged):
                values[at] = values[at].padded(own)

    def names(self, rows: Sizes, dense: Sizes) -> dict[str, str]:
        """The dtype and shape of each varying input that has a name, for `--explain`."""
        span, values = self.span, self.abstract(rows, dense)
        names = {v: n for each in span.instructions for v, n in zip(each.inputs, each.input_names)}
        return {
            names[span.inputs[at]]: _shown(values[at])
            for at in span.varying
            if span.inputs[at] in names
        }


def _shown(value: Value) -> str:
    if isinstance(value, Ragged):
        sequences = f" in {value.offsets[0].shape[0] - 1} sequences" if value.offsets else ""
        return _shown(value.data) + sequences
    return ", ".join(f"{leaf.dtype}{list(leaf.shape)}" for leaf in jax.tree.leaves(value))
