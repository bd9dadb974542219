"""Repeating and joining sequences."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Ragged, Spec, Value, bucket, resize_rows
from .base import op, same_dtype
from .sequence_layout import (
    copied_runs,
    from_lengths,
    has_lod,
    one_per_sequence,
    paired,
    positions,
    room,
    rows_at,
    sequences,
)


def _reference(y: Value, level: int) -> Ragged:
    """One level of `y`, as sequences whose rows are the next level's entries."""
    depth = len(sequences(y, "y", nested=True).offsets)
    if not -1 <= level < depth:
        raise ValueError(f"ref_level is {level}, but y has {depth} LoD level(s)")
    if level in (-1, depth - 1):
        return y
    offsets = y.offsets[: level + 1]
    entries = room(y.offsets[level + 1].shape[0] - 1)
    return Ragged(entries, offsets[-1][-1], offsets, y.exact, y.sequences)


def _expanded_rows(x: Value, y: Value, *, ref_level: int, **_: Any) -> dict[str, int]:
    """Repeating whole sequences gives a number of rows that no shape bounds."""
    if not has_lod(x):
        return {}
    lengths, repeats = (np.diff(np.asarray(v.offsets[-1])) for v in (x, _reference(y, ref_level)))
    return {"capacity": bucket(int(resize_rows(lengths, len(repeats)) @ repeats))}


def _any_rows(x: Spec, lod_level: int) -> Spec:
    return Spec((-1, *x.shape[1:]), x.dtype, lod_level)


@op(
    "sequence_expand",
    "X Y",
    infer=lambda x, y, **_: _any_rows(x, x.lod_level),
    measure=_expanded_rows,
    ragged="X Y",
)
def sequence_expand(x: Value, y: Value, *, ref_level: int = -1, capacity: int = 0) -> Ragged:
    repeats = _reference(y, ref_level)
    owner = repeats.segments()
    if not has_lod(x):
        rows = rows_at(one_per_sequence(x, repeats, "x"), owner)
        return Ragged(rows, repeats.rows, (), repeats.exact)
    offsets = paired(sequences(x, "x"), repeats, "x")
    layout = from_lengths(room(capacity), rows_at(jnp.diff(offsets), owner), repeats.rows)
    return copied_runs(layout, x.data, offsets[owner])


@op("sequence_expand_as", "X Y", infer=lambda x, y: _any_rows(x, y.lod_level), ragged="X Y")
def sequence_expand_as(x: Value, y: Value) -> Ragged:
    y = sequences(y, "y")
    return y.with_data(rows_at(one_per_sequence(x, y, "x"), y.segments()))


def _concat_spec(xs: list[Spec]) -> Spec:
    sizes = [x.shape[0] for x in xs]
    return xs[0]._replace(shape=(-1 if min(sizes) < 0 else sum(sizes), *xs[0].shape[1:]))


@op("sequence_concat", "X*", infer=_concat_spec, ragged="X")
def sequence_concat(xs: list[Value]) -> Ragged:
    same_dtype(*xs)
    first = sequences(xs[0])
    offsets = jnp.stack([paired(sequences(x), first, "an input") for x in xs], 1)
    lengths, bases = jnp.diff(offsets, axis=0), np.cumsum([0, *(x.shape[0] for x in xs)])
    # Each input's share of each sequence is one run of rows.
    owner, place, length = positions(from_lengths(room(bucket(int(bases[-1]))), lengths.ravel()))
    source = rows_at((offsets[:-1] + bases[:-1]).ravel(), owner) + place
    joined = rows_at(jnp.concatenate([x.data for x in xs]), source, place < length)
    return first.with_lengths(joined, lengths.sum(1))
