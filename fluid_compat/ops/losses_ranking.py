"""Losses that rank pairs, pick classes or distil a teacher's score."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, Value
from .base import check_range, like_first, notice, op, same_dtype
from .losses import as_matrix, both_like_first, column_spec, logistic_loss, matching
from .real_rows import only_real, real_rows, with_rows_of
from .slopes import differentiated_as
from .softmax import class_labels, picked, resized


@op("rank_loss", "Label Left Right", infer=like_first, rowwise="Label Left Right")
def rank_loss(label: Array, left: Array, right: Array) -> Array:
    same_dtype(label, left, right)
    if not label.size == left.size == right.size == label.shape[0]:
        raise ValueError("it takes one label and two scores per row")
    return logistic_loss(left.reshape(label.shape) - right.reshape(label.shape), label)


@op(
    "margin_rank_loss", "X1 X2 Label", "Out Activated", infer=both_like_first, rowwise="X1 X2 Label"
)
def margin_rank_loss(left: Array, right: Array, label: Array, *, margin: float = 0.0) -> Any:
    matching(left, right, label)
    loss = jax.nn.relu(margin - label * (left - right))
    return loss, (loss > 0).astype(loss.dtype)


@op(
    "bpr_loss",
    "X Label",
    "Y",
    infer=lambda x, _: x.with_shape(resized(x.shape, -1)),
    lod="X",
    rowwise="X Label",
)
def bpr_loss(x: Array, label: Array, *, large_bpr_loss: bool = False) -> Array:
    chosen, _ = class_labels(x, label, -1, None)
    leads = x - picked(x, chosen, -1)
    losses = jax.nn.softplus(leads)
    overflows = leads > math.log(jnp.finfo(x.dtype).max)
    notice("large_bpr_loss", overflows)
    if large_bpr_loss:
        losses = differentiated_as(jnp.where(overflows, math.log(1e20), losses), losses)
    others = jnp.where(np.arange(x.shape[-1]) == chosen, 0, losses)
    return others.sum(-1, keepdims=True) / (x.shape[-1] - 1)


def _nll_spec(x: Spec, *_: Any, reduction: str, **__: Any) -> tuple[Spec, Spec]:
    each = x.shape[:1] + x.shape[2:]
    return x.with_shape(each if reduction == "none" else (1,)), x.with_shape((1,))


@op(
    "nll_loss",
    "X Label Weight?",
    "Out Total_weight",
    infer=_nll_spec,
    ragged="X Label",
    choices={"reduction": ("none", "sum", "mean")},
)
def nll_loss(
    logs: Value, labels: Value, weights: Array, *, ignore_index: int = -100, reduction: str = "mean"
) -> tuple[Value, Array]:
    (x, label), real = real_rows(logs, labels)
    if weights is not None and weights.size != x.shape[1]:
        raise ValueError(f"it needs one weight for each of the {x.shape[1]} classes")
    chosen, ignored = class_labels(x, label, 1, ignore_index)
    weight = jnp.ones((), x.dtype) if weights is None else jnp.ravel(weights)[chosen]
    weight = only_real(jnp.where(ignored, 0, weight), real)
    loss = -weight * jnp.where(ignored, 0, picked(x, chosen, 1))
    if reduction == "none":
        return with_rows_of(logs, loss.squeeze(1), keep_lod=False), jnp.zeros(1, x.dtype)
    total = weight.sum().reshape(1)
    return loss.sum() / jnp.where((total != 0) & (reduction == "mean"), total, 1), total


@op(
    "center_loss",
    "X Label Centers CenterUpdateRate",
    "CentersOut SampleCenterDiff Loss",
    infer=lambda x, _, centers, __, **___: (
        like_first(centers),
        x.with_shape((x.shape[0], centers.shape[1])),
        column_spec(x),
    ),
    lod="X -> Loss",
    ragged="X Label",
    unwritten=lambda need_update, **_: "" if need_update else "CentersOut",
)
def center_loss(
    features: Value,
    labels: Value,
    centers: Array,
    rate: Array,
    *,
    cluster_num: int,
    need_update: bool,
) -> tuple[Array, Value, Value]:
    (x, label), real = real_rows(features, labels)
    x, label, centers = as_matrix(x), label.ravel(), jnp.asarray(centers)
    if centers.shape != (cluster_num, x.shape[1]) or label.shape[0] != x.shape[0]:
        raise ValueError(f"it needs one label per row, and {cluster_num} centres as wide as a row")
    check_range(label, cluster_num, "label")
    away = x - centers[label]
    loss = 0.5 * jnp.square(away).sum(1, keepdims=True)
    if need_update:
        counts = jnp.ones(cluster_num, x.dtype).at[label].add(real.astype(x.dtype))
        pulls = only_real(jax.lax.stop_gradient(away), real) / counts[label, None]
        centers = centers.at[label].add(rate.reshape(()).astype(x.dtype) * pulls)
    return centers, with_rows_of(features, away, keep_lod=False), with_rows_of(features, loss)


def _terms_and_target(label: Array) -> tuple[Array, Array]:
    """A label is -2 or -1 for a miss or a click alone, and otherwise click + teacher's score."""
    one = jnp.ones_like(label)
    return jnp.where(label < 0, one, 2), jnp.where(label < 0, one * (label >= -1), label)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def _distilled(x: Array, label: Array, low: float, high: float) -> Array:
    terms, target = _terms_and_target(label)
    return terms * jax.nn.softplus(x) - x * target


@_distilled.defjvp
def _distilled_jvp(low: float, high: float, primals: Any, tangents: Any) -> tuple[Array, Array]:
    x, label = primals
    terms, target = _terms_and_target(label)
    slope = jnp.where((x > low) & (x < high), terms * jax.nn.sigmoid(x) - target, 0)
    return _distilled(x, label, low, high), slope * tangents[0]


@op("teacher_student_sigmoid_loss", "X Label", "Y", infer=column_spec, lod="X", rowwise="X Label")
def teacher_student_sigmoid_loss(
    x: Array, label: Array, *, soft_max_lower_bound: float = -15.0, soft_max_up_bound: float = 15.0
) -> Array:
    matching(x, label)
    return _distilled(x, label, soft_max_lower_bound, soft_max_up_bound)
