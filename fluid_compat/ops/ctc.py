"""Connectionist temporal classification, and tracing a beam's ids back."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp

from ..values import Array, Ragged, Spec, Value, bucket
from .base import check_range, like_first, op
from .real_rows import exact_data
from .recurrence import recur
from .sequence_layout import (
    INT64,
    as_sequences,
    kept_rows,
    last_rows,
    longest,
    padded,
    paired,
    positions,
    rows_at,
    sequences,
    without_lod,
)
from .slopes import differentiated_as

# Stands for the log of 0. Infinity would make the gradients NaN.
IMPOSSIBLE = -1e30
# Paddle raises each probability to the least normal float32.
LEAST_LIKELY = -126 * math.log(2)


def _align_step(_: Any, alpha: Array, emitted: Array, barred: Array) -> Array:
    """Each state is reached from itself, from the one before, or by skipping a blank."""
    shifted = jnp.pad(alpha, [(0, 0), (2, 0)], constant_values=IMPOSSIBLE)
    routes = jnp.stack([alpha, shifted[:, 1:-1], shifted[:, :-2] + barred])
    return jax.nn.logsumexp(routes, 0) + emitted


def _label_width(logits: Value, label: Value, _: Any, length: Value, **__: Any) -> dict[str, int]:
    if length is not None:
        return {"width": label.shape[1]}
    return {"width": bucket(longest(sequences(label, "label")))}


def _loss_spec(logits: Spec, *_: Any, **__: Any) -> tuple[None, Spec]:
    return None, Spec((-1, 1), logits.dtype)


@op(
    "warpctc",
    "Logits Label LogitsLength? LabelLength?",
    "WarpCTCGrad Loss",
    infer=_loss_spec,
    measure=_label_width,
    ragged="Logits Label LogitsLength LabelLength",
)
def warpctc(
    logits: Value,
    label: Value,
    logits_length: Value,
    label_length: Value,
    *,
    blank: int = 0,
    norm_by_times: bool = False,
    width: int = 0,
) -> tuple[None, Value]:
    if (logits_length is None) != (label_length is None):
        raise ValueError("give both input_length and label_length, or neither")
    if logits_length is not None:
        logits = jnp.swapaxes(exact_data(logits), 0, 1)
    x = as_sequences(logits, logits_length, "its input")
    if x.ndim != 2 or not 0 <= blank < x.shape[1]:
        raise ValueError(f"each step must be a row of class scores, with one for blank, {blank}")
    label = as_sequences(label, label_length, "label")
    check_range(label.filled(0), x.shape[1], "label")
    label = Ragged(label.data.ravel(), label.rows, (paired(label, x, "label"),))
    tokens, sizes, steps = padded(label, width, blank), label.lengths(), x.lengths()

    # The states are the label's tokens, with a blank before, between and after them.
    states = jnp.full((sizes.shape[0], 2 * width + 1), blank, tokens.dtype).at[:, 1::2].set(tokens)
    repeats = states == jnp.pad(states, [(0, 0), (2, 0)], constant_values=blank)[:, :-2]
    barred = jnp.where(repeats | (states == blank), x.dtype.type(IMPOSSIBLE), 0)
    scores = jax.nn.log_softmax(x.filled(0))
    scores = differentiated_as(jnp.maximum(scores, LEAST_LIKELY), scores)
    emitted = jnp.take_along_axis(scores, rows_at(states, x.segments()), 1, mode="clip")
    start = jnp.full(states.shape, IMPOSSIBLE, x.dtype).at[:, 0].set(0)
    alpha = last_rows(x, recur(_align_step, x, start, inputs=emitted, constants=barred))

    remaining = 2 * sizes[:, None] - jnp.arange(2 * width + 1)
    loss = -jax.nn.logsumexp(jnp.where((remaining == 0) | (remaining == 1), alpha, IMPOSSIBLE), 1)
    # As in Paddle, a label that is too long for its input costs nothing.
    loss = jnp.where((loss < -IMPOSSIBLE / 2) & (steps > 0) | jnp.isnan(loss), loss, 0)
    if norm_by_times:
        loss = differentiated_as(loss, loss / jnp.maximum(steps, 1).astype(x.dtype))
    return None, without_lod(x, loss[:, None])


@op(
    "ctc_align",
    "Input InputLength?",
    "Output OutputLength?",
    infer=lambda x, *_, **__: (Spec(x.shape, x.dtype), Spec((x.shape[0], 1), INT64)),
    ragged="Input InputLength",
)
def ctc_align(
    ids: Value,
    length: Value,
    *,
    blank: int = 0,
    merge_repeated: bool = True,
    padding_value: int = 0,
) -> tuple[Value, Value]:
    x = as_sequences(ids, length, "its input")
    tokens = x.data.reshape(x.shape[0])
    repeated = (tokens == jnp.roll(tokens, 1)) & (positions(x)[1] > 0) & merge_repeated
    out = kept_rows(x, (tokens != blank) & ~repeated)
    if length is not None:
        sizes = out.lengths()[:, None].astype(ids.dtype)
        return without_lod(x, padded(out, ids.shape[1], padding_value)), without_lod(x, sizes)
    # With nothing left, Paddle gives one row of -1 that is in no sequence.
    return Ragged(out.filled(-1), jnp.maximum(out.rows, 1), out.offsets, False, out.sequences), None


@op("gather_tree", "Ids Parents", infer=like_first)
def gather_tree(ids: Array, parents: Array) -> Array:
    if ids.ndim != 3 or ids.shape != parents.shape:
        raise ValueError("ids and parents must both be [steps, batch, beam]")
    check_range(parents[1:], ids.shape[2], "parent")

    def back(beams: Array, step: Any) -> tuple[Array, Array]:
        chosen, earlier = (jnp.take_along_axis(each, beams, 1, mode="clip") for each in step)
        return earlier, chosen

    last = jnp.broadcast_to(jnp.arange(ids.shape[2], dtype=parents.dtype), ids.shape[1:])
    return jax.lax.scan(back, last, (ids, parents), reverse=True)[1]
