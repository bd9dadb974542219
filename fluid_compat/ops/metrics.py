"""Metrics, most of which keep counts between steps."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value
from .base import check, check_range, notice, op
from .real_rows import only_real, real_rows


def average_precision(positives: Array, negatives: Array, xp: Any) -> Array:
    """The area under the precision-recall curve, from the counts in each bin of the score."""
    hits, misses = (counts[::-1].astype(np.float64) for counts in (positives, negatives))
    precisions = xp.cumsum(hits) / xp.maximum(xp.cumsum(hits + misses), 1)
    return (hits * precisions).sum() / xp.maximum(hits.sum(), 1)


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
        total = flat[:bins] + batch
        return total[None], total
    steps, table = flat[needed - 1], flat[: needed - 1].reshape(-1, bins)
    total = table[-1] - table[steps % slide_steps] + batch
    table = table.at[steps % slide_steps].set(batch).at[-1].set(total)
    flat = jnp.concatenate([table.ravel(), steps[None] + 1, flat[needed:]])
    return flat.reshape(state.shape), total


def _auc_spec(
    _: Spec, __: Spec, *counters: Spec, num_thresholds: int, slide_steps: int, **___: Any
) -> Any:
    kept = (
        each.with_shape(each.shape if slide_steps else (1, num_thresholds + 1)) for each in counters
    )
    return Spec((1,), np.dtype(np.float64)), *kept


@op(
    "auc",
    "Predict Label StatPos StatNeg",
    "AUC StatPosOut StatNegOut",
    infer=_auc_spec,
    ragged="Predict Label",
    choices={"curve": ("ROC", "PR")},
)
def auc(
    predictions: Value,
    labels: Value,
    positives: Array,
    negatives: Array,
    *,
    num_thresholds: int = 8191,
    slide_steps: int = 1,
    curve: str = "ROC",
    auc_precision_recall: bool = False,
) -> tuple[Array, Array, Array]:
    (scores, label), real = real_rows(predictions, labels)
    if scores.ndim != 2 or label.size != scores.shape[0]:
        raise ValueError("it takes a matrix of probabilities and one label per row")
    score, label = scores[:, -1], label.ravel()
    check((score >= 0) & (score <= 1), "each prediction must be a probability, from 0 to 1")
    bins, empty = (score * num_thresholds).astype(np.int32), jnp.zeros(num_thresholds + 1, np.int64)
    # PaddleRec clears the counts with float32 zeros.
    positives, negatives = positives.astype(np.int64), negatives.astype(np.int64)
    (positives, hits), (negatives, misses) = (
        _counted(state, empty.at[bins].add((chosen & real).astype(np.int64)), slide_steps)
        for state, chosen in ((positives, label > 0), (negatives, label == 0))
    )
    is_roc = curve == "ROC" or auc_precision_recall
    area = _area_under_roc(hits, misses) if is_roc else average_precision(hits, misses, jnp)
    return area.reshape(1), positives, negatives


def _tally(classes: Array, weights: Array, size: int) -> Array:
    """The sum of the weights in each class."""
    return jnp.zeros(size, weights.dtype).at[classes.ravel()].add(weights.ravel())


def _check_classes(predicted: Array, label: Array, size: int) -> None:
    if predicted.size != label.size:
        raise ValueError("it needs one label for each prediction")
    check_range(predicted, size, "prediction")
    check_range(label, size, "label")


def _iou_spec(*_: Any, num_classes: int) -> tuple[Spec, ...]:
    return Spec((1,), np.dtype(np.float32)), *[Spec((num_classes,), np.dtype(np.int32))] * 2


@op(
    "mean_iou",
    "Predictions Labels InWrongs*? InCorrects*? InMeanIou*?",
    "OutMeanIou OutWrong OutCorrect",
    infer=_iou_spec,
    ragged="Predictions Labels",
)
def mean_iou(
    predictions: Value,
    labels: Value,
    wrongs: list[Array],
    corrects: list[Array],
    means: list[Array],
    *,
    num_classes: int,
) -> tuple[Array, Array, Array]:
    dense = not isinstance(predictions, Ragged) and not isinstance(labels, Ragged)
    pair = (predictions.ravel(), labels.ravel()) if dense else (predictions, labels)
    (predicted, label), real = real_rows(*pair)
    _check_classes(predicted, label, num_classes)
    agree = predicted == label.reshape(predicted.shape)
    hits, misses = (only_real(each, real).astype(np.int32) for each in (agree, ~agree))
    correct = sum(corrects, _tally(label, hits, num_classes))
    wrong = sum(wrongs, _tally(label, misses, num_classes) + _tally(predicted, misses, num_classes))
    union = (correct + wrong).astype(np.float32)
    mean = (correct / jnp.maximum(union, 1)).sum() / (union > 0).sum()
    return sum(means, mean.reshape(1)).astype(np.float32), wrong, correct


def _ratio(part: Array, whole: Array, empty: float) -> Array:
    return jnp.where(whole > 0, part / whole, empty)


def _precision_and_recall(states: Array) -> Array:
    """Precision, recall and F1: averaged over the classes, then from their summed counts."""
    figures = []
    for hits, false_alarms, _, misses in (states.T, states.sum(0)):
        precision, recall = (_ratio(hits, hits + bad, 1).mean() for bad in (false_alarms, misses))
        figures += [precision, recall, _ratio(2 * precision * recall, precision + recall, 0)]
    return jnp.stack(figures).astype(np.float64)


def _precision_spec(scores: Spec, *_: Any, class_number: int) -> tuple[Spec, ...]:
    return scores.with_shape((6,)), scores.with_shape((6,)), scores.with_shape((class_number, 4))


@op(
    "precision_recall",
    "MaxProbs Indices Labels Weights? StatesInfo?",
    "BatchMetrics AccumMetrics AccumStatesInfo",
    infer=_precision_spec,
    ragged="MaxProbs Indices Labels Weights",
)
def precision_recall(
    scores: Value,
    predictions: Value,
    labels: Value,
    weights: Value,
    earlier: Array,
    *,
    class_number: int,
) -> tuple[Array, Array, Array]:
    (predicted, label, weight), real = real_rows(predictions, labels, weights)
    _check_classes(predicted, label, class_number)
    weight = only_real(
        jnp.ones(label.size, scores.dtype) if weight is None else weight.ravel(), real
    )
    agree = predicted.ravel() == label.ravel()
    hits = _tally(label, weight * agree, class_number)
    false_alarms, misses = (_tally(v, weight * ~agree, class_number) for v in (predicted, label))
    rejections = weight.sum() - hits - false_alarms - misses
    states = jnp.stack([hits, false_alarms, rejections, misses], 1)
    total = states if earlier is None else states + earlier
    return _precision_and_recall(states), _precision_and_recall(total), total


@op(
    "positive_negative_pair",
    "Score Label QueryID AccumulatePositivePair? AccumulateNegativePair? AccumulateNeutralPair? "
    "Weight?",
    "PositivePair NegativePair NeutralPair?",
    infer=lambda scores, *_, **__: (scores.with_shape((1,)),) * 3,
    host=True,  # it compares within each query, where compiled code would compare all rows
)
def positive_negative_pair(
    scores: Array,
    labels: Array,
    queries: Array,
    *others: Array,
    column: int = 0,
    ranked_pair_ties: bool = False,
) -> tuple[Array, ...]:
    *earlier, weights = others
    weights = np.ones(scores.shape[0]) if weights is None else weights
    if {labels.size, queries.size, weights.size} != {scores.shape[0]}:
        raise ValueError("it needs one label, query and weight for each row of scores")
    totals = np.array([0.0 if count is None else count.item() for count in earlier])
    table = np.stack([scores[:, column], labels.ravel(), weights.ravel()])
    ties = 0.0
    for query in np.unique(queries):
        score, label, weight = table[:, queries.ravel() == query]
        better, worse = np.nonzero(label[:, None] > label)
        lead, share = score[better] - score[worse], (weight[better] + weight[worse]) / 2
        totals[:2] += [share[lead > 0].sum(), share[lead < 0].sum()]
        ties += share[lead == 0].sum()
    notice("ranked_pair_ties", ties != 0)
    totals[1:] += [ties * ranked_pair_ties, ties]
    return tuple(totals.astype(scores.dtype)[:, None])
