"""Softmax and the cross-entropies of class probabilities."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec
from .base import canonical_axis, check_range, like_first, notice, op, same_dtype
from .slopes import differentiated_as

# Paddle lifts each logit to within 64 of the largest, so no probability is ever zero.
LOWEST_LOGIT = -64.0
# What Paddle's cross-entropies use in place of an infinite logarithm.
HUGE = 1e20


def widened(x: Array) -> Array:
    """At least float32, for sums over many half-precision numbers."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        raise TypeError(f"it takes floats, not {x.dtype}; convert them with layers.cast")
    return jnp.asarray(x, jnp.promote_types(x.dtype, jnp.float32))


def resized(shape: tuple[int, ...], axis: int, size: int = 1) -> tuple[int, ...]:
    """The shape with another size along one axis."""
    axis = canonical_axis(axis, len(shape))
    return (*shape[:axis], size, *shape[axis + 1 :])


def _shifted(logits: Array, axis: int) -> Array:
    return jnp.maximum(logits - logits.max(axis, keepdims=True), LOWEST_LOGIT)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _probabilities(logits: Array, axis: int) -> Array:
    powers = jnp.exp(_shifted(logits, axis))
    return powers / powers.sum(axis, keepdims=True)


@_probabilities.defjvp
def _probabilities_jvp(axis: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    out = _probabilities(primals[0], axis)
    return out, out * (tangents[0] - (out * tangents[0]).sum(axis, keepdims=True))


def rows_unless_first_axis(slots: str) -> Any:
    """The `rowwise` rule of an op that works along `axis`."""
    return lambda x, *_, axis, **__: slots if canonical_axis(axis, x.ndim) else None


@op(
    "softmax",
    infer=like_first,
    lod="X",
    rowwise=rows_unless_first_axis("X"),
    ignore="data_format",
)
def softmax(x: Array, *, axis: int = -1) -> Array:
    return _probabilities(widened(x), canonical_axis(axis, x.ndim)).astype(x.dtype)


def class_labels(scores: Array, label: Array, axis: int, ignore_index: int | None) -> Any:
    """Checked labels with size 1 along `axis` and 0 where ignored, and where those are."""
    shape = resized(scores.shape, axis)
    without = tuple(np.delete(shape, axis))
    if label.shape not in (shape, without):
        raise ValueError(f"it needs one label per example, so labels of shape {list(shape)}")
    label = jnp.reshape(label, shape)
    ignored = jnp.zeros(shape, bool) if ignore_index is None else label == ignore_index
    check_range(label, scores.shape[axis], "label", ignored)
    return jnp.where(ignored, 0, label).astype(np.int32), ignored


def picked(scores: Array, label: Array, axis: int) -> Array:
    """The score of each label."""
    return jnp.take_along_axis(scores, label, axis, mode="clip")


def _check_soft(scores: Array, label: Array) -> None:
    same_dtype(scores, label)
    if scores.shape != label.shape:
        raise ValueError("soft labels must have the shape of the scores")


@jax.custom_jvp
def _finite_log(x: Array) -> Array:
    return jnp.clip(jnp.log(x), -HUGE, HUGE)


_finite_log.defjvps(lambda tangent, _, x: tangent / x)


def _hard_entropy(x: Array, label: Array, ignore_index: int) -> tuple[Array, Array]:
    """Each example's loss, and the probability of its label."""
    chosen, ignored = class_labels(x, label, -1, ignore_index)
    match = picked(widened(x), chosen, -1)
    loss = jnp.where(ignored, 0, -_finite_log(jnp.where(ignored, 1, match)))
    return loss.reshape(label.shape or 1).astype(x.dtype), jnp.where(ignored, 0, match)


def _entropy_spec(x: Spec, label: Spec, **_: Any) -> Spec:
    return x.with_shape(resized(label.shape, -1) if label.ndim == x.ndim else label.shape)


@op("cross_entropy", "X Label", "Y", infer=_entropy_spec, lod="X", rowwise="X Label")
def cross_entropy(
    x: Array, label: Array, *, soft_label: bool = False, ignore_index: int = -100
) -> Array:
    if not soft_label:
        return _hard_entropy(x, label, ignore_index)[0]
    _check_soft(x, label)
    return -(label * _finite_log(widened(x))).sum(-1, keepdims=True).astype(x.dtype)


@op(
    "cross_entropy2",
    "X Label",
    "Y MatchX XShape",
    infer=lambda x, label, **_: (_entropy_spec(x, label), x.with_shape(resized(x.shape, -1))),
    lod="X",
    rowwise="X Label",
)
def cross_entropy2(x: Array, label: Array, *, ignore_index: int = -100) -> tuple[Array, Array]:
    loss, match = _hard_entropy(x, label, ignore_index)
    return loss, match.astype(x.dtype)


def _fused(logits: Array, label: Array, axis: int, is_capped: bool, _: bool) -> tuple[Array, Array]:
    """The probabilities and the loss. An integer label is a class, and a float one a share."""
    shifted = logits - logits.max(axis, keepdims=True)
    lifted = jnp.maximum(shifted, LOWEST_LOGIT)
    powers, shifted = jnp.exp(lifted), lifted if is_capped else shifted
    total = powers.sum(axis, keepdims=True)
    if jnp.issubdtype(label.dtype, jnp.integer):
        return powers / total, jnp.log(total) - picked(shifted, label, axis)
    # A class with no share costs nothing, even where a mask has made its logit -inf.
    terms = jnp.where(label == 0, 0, label * (jnp.log(total) - shifted))
    return powers / total, terms.sum(axis, keepdims=True)


_softmax_and_loss = jax.custom_jvp(_fused, nondiff_argnums=(2, 3, 4))


@_softmax_and_loss.defjvp
def _softmax_and_loss_jvp(
    axis: int, is_capped: bool, adds_up: bool, primals: Any, tangents: Any
) -> Any:
    """`adds_up` takes for granted that each row of labels adds up to 1."""
    (logits, label), tangent = primals, tangents[0]
    out, loss = _softmax_and_loss(logits, label, axis, is_capped, adds_up)
    if jnp.issubdtype(label.dtype, jnp.integer):
        label = jax.lax.broadcasted_iota(label.dtype, logits.shape, axis) == label
    expected = out if adds_up else out * label.sum(axis, keepdims=True)
    slope = ((expected - label) * tangent).sum(axis, keepdims=True)
    return (out, loss), (out * (tangent - (out * tangent).sum(axis, keepdims=True)), slope)


@op(
    "softmax_with_cross_entropy",
    "Logits Label",
    "Softmax Loss",
    infer=lambda x, _, axis, **__: (like_first(x), x.with_shape(resized(x.shape, axis))),
    lod="Logits -> Softmax Loss",
    rowwise=rows_unless_first_axis("Logits Label"),
    ignore="numeric_stable_mode",
)
def softmax_with_cross_entropy(
    logits: Array,
    label: Array,
    *,
    soft_label: bool = False,
    ignore_index: int = -100,
    axis: int = -1,
    large_cross_entropy: bool = False,
    soft_label_gradient: bool = False,
    ignore_index_gradient: bool = False,
) -> tuple[Array, Array]:
    axis, wide = canonical_axis(axis, logits.ndim), widened(logits)
    if soft_label:
        _check_soft(logits, label)
        label = widened(label)
        out, loss = _softmax_and_loss(wide, label, axis, large_cross_entropy, soft_label_gradient)
        notice("soft_label_gradient", abs(label.sum(axis) - 1) > 1e-3)
        notice("large_cross_entropy", (label != 0) & (_shifted(wide, axis) == LOWEST_LOGIT))
    else:
        chosen, ignored = class_labels(logits, label, axis, ignore_index)
        # For an ignored label that is no class, Paddle's gradient writes out of bounds.
        is_class = 0 <= ignore_index < logits.shape[axis]
        still_trains = ignore_index_gradient and is_class
        chosen = jnp.where(ignored, ignore_index, chosen) if still_trains else chosen
        out, every = _softmax_and_loss(wide, chosen, axis, large_cross_entropy, True)
        loss = jnp.where(ignored, 0, every)
        loss = differentiated_as(loss, every) if still_trains else loss
        notice("ignore_index_gradient", is_class and ignored)
        notice("large_cross_entropy", loss >= -LOWEST_LOGIT)
    return out.astype(logits.dtype), loss.astype(logits.dtype)


@op("label_smooth", "X PriorDist?", infer=like_first, lod="X", rowwise="X")
def label_smooth(x: Array, prior: Array, *, epsilon: float = 0.0) -> Array:
    same_dtype(x, prior)
    if prior is None:
        return (1 - epsilon) * x + epsilon / x.shape[-1]
    if prior.size != x.shape[-1]:
        raise ValueError(f"the prior needs one number for each of the {x.shape[-1]} classes")
    return (1 - epsilon) * x + epsilon * prior.ravel()
