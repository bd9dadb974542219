"""Metrics that keep counts between steps."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, Value
from .base import check, like_first, op
from .losses_rows import real_rows


def _area_under_roc(positives: Array, negatives: Array) -> Array:
    """From the counts in each bin of the score. Pairs in one bin count a half."""
    positives, negatives = positives.astype(np.float64), negatives.astype(np.float64)
    ranked_right = (negatives * (positives.sum() - jnp.cumsum(positives) + positives / 2)).sum()
    return (ranked_right / jnp.maximum(positives.sum() * negatives.sum(), 1)).reshape(1)


def _counted(state: Array, batch: Array, slide_steps: int) -> tuple[Array, Array]:
    """The new state, and the counts that it covers.

    A sliding state holds each recent step's counts, then their sum, then the number of steps.
    """
    flat, bins = jnp.ravel(state), len(batch)
    needed = (slide_steps + 1) * bins + bool(slide_steps)
    if flat.size < needed:
        raise ValueError(f"its counters need {needed} elements, not {flat.size}")
    if not slide_steps:
        flat = flat.at[:bins].add(batch)
        return flat.reshape(state.shape), flat[:bins]
    steps, table = flat[needed - 1], flat[: needed - 1].reshape(-1, bins)
    total = table[-1] - table[steps % slide_steps] + batch
    table = table.at[steps % slide_steps].set(batch).at[-1].set(total)
    flat = jnp.concatenate([table.ravel(), steps[None] + 1, flat[needed:]])
    return flat.reshape(state.shape), total


def _auc_spec(_: Spec, __: Spec, positives: Spec, negatives: Spec, **___: Any) -> Any:
    return Spec((1,), np.dtype(np.float64)), like_first(positives), like_first(negatives)


@op(
    "auc",
    "Predict Label StatPos StatNeg",
    "AUC StatPosOut StatNegOut",
    infer=_auc_spec,
    ragged="Predict Label",
    ignore="curve",  # Paddle's kernel gives the ROC curve whatever it says
)
def auc(
    predictions: Value,
    labels: Value,
    positives: Array,
    negatives: Array,
    *,
    num_thresholds: int = 8191,
    slide_steps: int = 1,
) -> tuple[Array, Array, Array]:
    (scores, label), real = real_rows(predictions, labels)
    if scores.ndim != 2 or label.size != len(scores):
        raise ValueError("it takes a matrix of probabilities and one label per row")
    score, label = scores[:, -1], label.ravel()
    check((score >= 0) & (score <= 1), "each prediction must be a probability, from 0 to 1")
    bins, empty = (score * num_thresholds).astype(np.int32), jnp.zeros(num_thresholds + 1, np.int64)
    (positives, hits), (negatives, misses) = (
        _counted(state, empty.at[bins].add((chosen & real).astype(np.int64)), slide_steps)
        for state, chosen in ((positives, label > 0), (negatives, label == 0))
    )
    return _area_under_roc(hits, misses), positives, negatives
