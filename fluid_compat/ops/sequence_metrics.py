"""How near predicted sequences are to their references."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value
from .base import check, check_range, op
from .rounding import quotient
from .sequence_layout import (
    INT64,
    as_sequences,
    last_rows,
    paired,
    positions,
    rows_at,
    sequence_count,
    steps_like,
    without_lod,
)

FLOAT32 = np.dtype(np.float32)
# Each scheme's tags, in the order of their numbers: begin, inside, end and single.
SCHEMES = {"plain": "I", "IOB": "BI", "IOE": "IE", "IOBES": "BIES"}


def _distances(refs: Ragged, tokens: Array, offsets: Array) -> Array:
    """Levenshtein's table, a line at a time. Every pair's line lies along the rows of `refs`."""
    owner, place, _ = positions(refs)
    starts, sizes = rows_at(offsets, owner), rows_at(jnp.diff(offsets), owner)
    # Less this ramp, a running minimum adds the insertions and stops at each sequence's start.
    ramp = place + (owner.astype(np.int64) << 32)
    wanted = refs.data.reshape(refs.shape[0])

    def next_line(time: Array, line: Array) -> Array:
        diagonal = jnp.where(place == 0, time, jnp.roll(line, 1))
        best = jnp.minimum(line + 1, diagonal + (rows_at(tokens, starts + time) != wanted))
        return jnp.where(time < sizes, jax.lax.cummin(best - ramp) + ramp, line)

    first = place.astype(np.int64) + 1
    line = jax.lax.fori_loop(np.int32(0), sizes.max(initial=0), next_line, first)
    return jnp.where(refs.lengths() > 0, last_rows(refs, line), jnp.diff(offsets))


@op(
    "edit_distance",
    "Hyps Refs HypsLength? RefsLength?",
    "SequenceNum Out",
    infer=lambda _, refs, *__, **___: (Spec((1,), INT64), Spec((refs.shape[0], 1), FLOAT32)),
    ragged="Hyps Refs HypsLength RefsLength",
)
def edit_distance(
    hyps: Value, refs: Value, hyps_length: Value, refs_length: Value, *, normalized: bool = False
) -> tuple[Array, Value]:
    hyps, refs = as_sequences(hyps, hyps_length, "input"), as_sequences(refs, refs_length, "label")
    offsets, count = paired(hyps, refs, "input"), sequence_count(refs)
    out = _distances(refs, hyps.data.reshape(hyps.shape[0]), offsets).astype(np.float32)
    if normalized:
        index = np.arange(len(out))
        message = "label {} is empty, so its distance cannot be normalized"
        check((refs.lengths() > 0) | (index >= count), message, index)
        out = out / jnp.maximum(refs.lengths(), 1).astype(np.float32)
    return jnp.full(1, count, np.int64), without_lod(refs, out[:, None])


def _chunks(x: Ragged, labels: Array, tags: str, outside: int) -> tuple[Array, Array, Array]:
    """For each row: whether a chunk ends there, where that began, and its type."""
    check_range(labels, outside * len(tags) + 1, "label")
    kind = jnp.where(x.mask().ravel(), labels // len(tags), outside)
    opens, closes = (
        jnp.array([tag in marks for tag in tags])[labels % len(tags)] for marks in ("BS", "ES")
    )
    begins = (positions(x)[1] == 0) | (kind != jnp.roll(kind, 1)) | opens | jnp.roll(closes, 1)
    start = jax.lax.cummax(jnp.where(begins, jnp.arange(len(kind)), 0))
    return (kind != outside) & jnp.roll(begins, -1), start, kind


@op(
    "chunk_eval",
    "Inference Label SeqLength?",
    "Precision Recall F1-Score NumInferChunks NumLabelChunks NumCorrectChunks",
    infer=lambda *_, **__: (Spec((1,), FLOAT32),) * 3 + (Spec((1,), INT64),) * 3,
    ragged="Inference Label SeqLength",
    choices={"chunk_scheme": tuple(SCHEMES)},
)
def chunk_eval(
    inference: Value,
    label: Value,
    length: Value,
    *,
    num_chunk_types: int,
    chunk_scheme: str = "IOB",
    excluded_chunk_types: Sequence[int] = (),
) -> Any:
    x = as_sequences(label, length, "label")
    guess, truth = (
        _chunks(x, labels.reshape(x.shape[0]), SCHEMES[chunk_scheme], num_chunk_types)
        for labels in (steps_like(inference, x, length, "input"), x.filled(0))
    )
    excluded = np.array(excluded_chunk_types, np.int64)
    guessed, true = (ends & (kind[:, None] != excluded).all(1) for ends, _, kind in (guess, truth))
    correct = guessed & true & (guess[1] == truth[1]) & (guess[2] == truth[2])
    counts = [jnp.sum(each, keepdims=True, dtype=np.int64) for each in (guessed, true, correct)]
    precision, recall = (
        quotient(counts[2].astype(np.float32), jnp.maximum(n, 1)) for n in counts[:2]
    )
    f1 = jnp.where(counts[2] > 0, 2 * precision * recall / (precision + recall), 0)
    return precision, recall, f1, *counts
