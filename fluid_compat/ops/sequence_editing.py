"""Reordering, cutting and regrouping the rows of sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value, bucket, data_of, resize_rows
from .base import check, check_range, like_first, op, product, same_dtype
from .real_rows import filled, is_padded, row_count, rows_like
from .sequence_layout import (
    copied_runs,
    has_lod,
    kept_rows,
    one_per_row,
    one_per_sequence,
    positions,
    rows_at,
    same_spec,
    sequence_count,
    sequences,
)


@op("sequence_reverse", "X", "Y", infer=same_spec, ragged="X")
def sequence_reverse(x: Value) -> Ragged:
    _, place, length = positions(sequences(x))
    mirrored = jnp.arange(x.shape[0], dtype=np.int32) + length - 1 - 2 * place
    return x.with_data(rows_at(x.data, mirrored, place < length))


@op("sequence_slice", "X Offset Length", infer=like_first, ragged="X Offset Length")
def sequence_slice(x: Value, offset: Value, length: Value) -> Ragged:
    x = sequences(x)
    skipped, sizes = (
        one_per_sequence(value, x, what).reshape(x.slots)
        for value, what in ((offset, "offset"), (length, "length"))
    )
    inside = (skipped >= 0) & (sizes >= 0) & (skipped + sizes <= x.lengths())
    check(inside, "the slice of sequence {} does not lie inside it", np.arange(len(sizes)))
    return copied_runs(x.with_lengths(x.data, sizes), x.data, x.offsets[0][:-1] + skipped)


@op("sequence_erase", infer=same_spec, ragged="X")
def sequence_erase(x: Value, *, tokens: Sequence[int]) -> Ragged:
    x = sequences(x, nested=True)
    if product(x.shape[1:]) != 1:
        raise ValueError("each row must hold one token")
    return kept_rows(x, (x.data.reshape(-1, 1) != np.array(tokens, np.int64)).all(1))


@op(
    "sequence_reshape",
    infer=lambda x, new_dim: Spec((-1, new_dim), x.dtype, 1),
    ragged="X",
)
def sequence_reshape(x: Value, *, new_dim: int) -> Ragged:
    if sequences(x).ndim != 2 or new_dim < 1:
        raise ValueError("its input must have two dimensions, and new_dim must be positive")
    sizes = x.lengths().astype(np.int64) * x.shape[1]
    message = f"a sequence of {{}} numbers does not divide into rows of {new_dim}"
    check(sizes % new_dim == 0, message, sizes)
    capacity = bucket(product(x.shape) // new_dim)
    data = resize_rows(x.data.ravel(), capacity * new_dim).reshape(capacity, new_dim)
    return x.with_lengths(data, sizes // new_dim)


@op("sequence_scatter", "X Ids Updates", infer=like_first, ragged="X Ids Updates")
def sequence_scatter(x: Value, ids: Value, updates: Value) -> Value:
    same_dtype(x, updates)
    ids = sequences(ids, "index")
    table = one_per_sequence(x, ids, "its input").reshape(-1, product(x.shape[1:]))
    columns = ids.filled(0).reshape(ids.shape[0])
    check_range(columns, table.shape[1], "index")
    added = one_per_row(updates, ids, "updates").reshape(ids.shape[0])
    out = table.at[ids.segments(), columns].add(added, mode="drop")
    return rows_like(x, resize_rows(out, x.shape[0]).reshape(x.shape), lod=False)


def _checked_offsets(given: Value, rows: Array) -> Array:
    """One level of offsets over `rows` rows. Entries that are padding repeat the end."""
    if not jnp.issubdtype(given.dtype, jnp.integer):
        raise TypeError(f"y has no LoD, so it must hold int32 offsets, not {given.dtype}")
    if product(given.shape) < 2:
        raise ValueError("it needs a y with a LoD, or at least two offsets")
    offsets = jnp.ravel(filled(given, rows)).astype(np.int32)
    valid = (offsets[0] == 0) & (offsets[-1] == rows) & (jnp.diff(offsets) >= 0).all()
    message = "the new LoD looks like lengths; give offsets, such as [0, 2, 5] for [2, 3]"
    check(valid | (jnp.sum(filled(given)) != rows), message)
    check(valid, "the new LoD must be offsets that rise from 0 to the number of rows, {}", rows)
    return offsets


def _reset_spec(x: Spec, y: Spec | None, *, append: bool, **_: Any) -> Spec:
    return x._replace(lod_level=max(y.lod_level, 1) if y else x.lod_level * append + 1)


@op("lod_reset", "X Y?", infer=_reset_spec, ragged="X Y")
def lod_reset(
    x: Value, y: Value, *, target_lod: Sequence[int] = (), append: bool = False
) -> Ragged:
    if has_lod(y):
        return y.with_data(one_per_row(x, y, "x"))
    rows = jnp.asarray(row_count(x), np.int32)
    offsets = _checked_offsets(np.array(target_lod, np.int32) if y is None else y, rows)
    count = y.rows - 1 if is_padded(y) else None
    new = Ragged(data_of(x), rows, (offsets,), not (is_padded(x) or is_padded(y)), count)
    if not (append and has_lod(x)):
        return new
    message = "the level above counts {} entries, so the appended one needs as many sequences"
    check(sequence_count(new) == rows, message, rows)
    return Ragged(new.data, rows, (*x.offsets, offsets), new.exact, x.sequences)
