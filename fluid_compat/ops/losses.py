"""Losses and similarities that compare two tensors, element by element or row by row."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp

from ..values import Array, Spec, Value
from .base import like_first, op, product, same_dtype
from .real_rows import only_real, real_rows, with_rows_of
from .slopes import differentiated_as, with_slope


def matching(x: Array, *others: Array) -> None:
    """Raise unless the tensors have one dtype and one shape."""
    same_dtype(x, *others)
    if any(other is not None and other.shape != x.shape for other in others):
        raise ValueError("its inputs must have one shape")


def as_matrix(x: Array) -> Array:
    """One row per example."""
    return x.reshape(x.shape[0], math.prod(x.shape[1:]))


def column_spec(x: Spec, *_: Any, **__: Any) -> Spec:
    """The shape rule of an op that gives one number per example."""
    return x.with_shape((x.shape[0], 1))


@jax.custom_jvp
def logistic_loss(x: Array, label: Array) -> Array:
    """The cross-entropy of sigmoid(x), with the right slope at 0 too."""
    return jnp.maximum(x, 0) - x * label + jnp.log1p(jnp.exp(-abs(x)))


logistic_loss.defjvps(lambda tangent, _, x, label: tangent * (jax.nn.sigmoid(x) - label), None)


@op("sigmoid_cross_entropy_with_logits", "X Label", infer=like_first, lod="X", ragged="X Label")
def sigmoid_cross_entropy_with_logits(
    logits: Value, labels: Value, *, ignore_index: int = -100, normalize: bool = False
) -> Value:
    (x, label), real = real_rows(logits, labels)
    matching(x, label)
    loss = jnp.where(jnp.trunc(label) == ignore_index, 0, logistic_loss(x, label))
    if normalize:
        counted = only_real(abs(label - ignore_index) > 1e-6, real).sum()
        loss = loss / jnp.maximum(counted.astype(x.dtype), 1e-5)
    return with_rows_of(logits, loss)


@op(
    "log_loss",
    "Predicted Labels",
    "Loss",
    infer=column_spec,
    lod="Predicted",
    rowwise="Predicted Labels",
)
def log_loss(predicted: Array, label: Array, *, epsilon: float) -> Array:
    matching(predicted, label)
    return -label * jnp.log(predicted + epsilon) - (1 - label) * jnp.log(1 - predicted + epsilon)


@op(
    "smooth_l1_loss",
    "X Y InsideWeight? OutsideWeight?",
    "Diff Out",
    infer=lambda x, *_, **__: (like_first(x), column_spec(x)),
    rowwise="X Y InsideWeight OutsideWeight",
)
def smooth_l1_loss(
    x: Array,
    y: Array,
    inside: Array,
    outside: Array,
    *,
    sigma: float = 1.0,
    smooth_l1_outside_weight: bool = False,
) -> tuple[Array, Array]:
    matching(x, y, inside, outside)
    if inside is not None and outside is None:
        raise ValueError("an inside weight needs an outside weight too")
    weighted = (inside if smooth_l1_outside_weight else outside) is not None
    difference = x - y if inside is None else (x - y) * inside
    size, knee = abs(difference), 1 / sigma**2
    loss = jnp.where(size < knee, 0.5 * sigma**2 * difference**2, size - 0.5 * knee)
    return difference, as_matrix(loss * outside if weighted else loss).sum(1, keepdims=True)


def paired_rows(x: Array, y: Array) -> tuple[Array, Array]:
    """Both as matrices of one width. The second may have one row, which serves for all."""
    same_dtype(x, y)
    x, y = as_matrix(x), as_matrix(y)
    if x.shape[1] != y.shape[1] or y.shape[0] not in (1, x.shape[0]):
        raise ValueError("Y must have the shape of X, or be one row of it")
    return x, y


def _floored_norm(x: Array) -> Array:
    """Each row's length, but at least 1e-4. The gradient takes no notice of that floor."""
    squares = (x * x).sum(1, keepdims=True)
    return jnp.sqrt(differentiated_as(jnp.maximum(squares, 1e-8), squares))


@op(
    "cos_sim",
    "X Y",
    "Out XNorm YNorm",
    infer=lambda x, y: (column_spec(x), column_spec(x), column_spec(y)),
    lod="X",
    ragged="X Y",
)
def cos_sim(first: Value, second: Value) -> tuple[Value, Value, Value]:
    shared = second.shape[0] == 1
    (x, y), _ = real_rows(first, None if shared else second)
    x, y = paired_rows(x, real_rows(second)[0][0] if shared else y)
    x_norm, y_norm = _floored_norm(x), _floored_norm(y)
    out = (x * y).sum(1, keepdims=True) / (x_norm * y_norm)
    return (
        with_rows_of(first, out),
        with_rows_of(first, x_norm, keep_lod=False),
        with_rows_of(second, y_norm, keep_lod=False),
    )


@op(
    "squared_l2_distance",
    "X Y",
    "sub_result Out",
    infer=lambda x, y: (x.with_shape((x.shape[0], product(x.shape[1:]))), column_spec(x)),
    lod="X -> Out",
    rowwise=lambda x, y: "X" if y.shape[0] == 1 else "X Y",
)
def squared_l2_distance(x: Array, y: Array) -> tuple[Array, Array]:
    difference = jnp.subtract(*paired_rows(x, y))
    return difference, jnp.square(difference).sum(1, keepdims=True)


def both_like_first(x: Spec, *_: Any, **__: Any) -> tuple[Spec, Spec]:
    return like_first(x), like_first(x)


@op("huber_loss", "X Y", "Residual Out", infer=both_like_first, lod="X -> Out", rowwise="X Y")
def huber_loss(x: Array, y: Array, *, delta: float) -> tuple[Array, Array]:
    matching(x, y)
    size = abs(y - x)
    return y - x, jnp.where(size <= delta, 0.5 * (y - x) ** 2, delta * (size - 0.5 * delta))


@op("modified_huber_loss", "X Y", "IntermediateVal Out", infer=both_like_first, rowwise="X Y")
def modified_huber_loss(x: Array, label: Array) -> tuple[Array, Array]:
    matching(x, label)
    margin = x * (2 * label - 1)
    return margin, jnp.where(margin < -1, -4 * margin, jnp.square(jax.nn.relu(1 - margin)))


@op("hinge_loss", "Logits Labels", "Loss", infer=column_spec, lod="Logits", rowwise="Logits Labels")
def hinge_loss(x: Array, label: Array) -> Array:
    matching(x, label)
    return jax.nn.relu(1 - x * (2 * label - 1))


@op("bce_loss", "X Label", infer=like_first, lod="X", rowwise="X Label")
def bce_loss(x: Array, label: Array) -> Array:
    matching(x, label)
    yes, no = (jnp.maximum(jnp.log(share), -100) for share in (x, 1 - x))
    loss = -(label * yes + (1 - label) * no)
    return with_slope(loss, x, (x - label) / jnp.maximum(x * (1 - x), 1e-12))


@op(
    "kldiv_loss",
    "X Target",
    "Loss",
    infer=lambda x, _, reduction: like_first(x) if reduction == "none" else x.with_shape((1,)),
    ragged="X Target",
    choices={"reduction": ("none", "sum", "mean", "batchmean")},
)
def kldiv_loss(logs: Value, targets: Value, *, reduction: str = "mean") -> Value:
    (x, target), real = real_rows(logs, targets)
    matching(x, target)
    loss = jnp.maximum(target, 0) * jnp.where(target > 0, jnp.log(target) - x, 0)
    if reduction == "none":
        return with_rows_of(logs, loss, keep_lod=False)
    rows = real.sum().astype(x.dtype)
    count = {"sum": 1, "batchmean": rows, "mean": rows * math.prod(x.shape[1:])}[reduction]
    return only_real(loss, real).sum().reshape(1) / count
