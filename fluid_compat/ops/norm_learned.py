"""Ops whose gradient is not their whole slope: it carries statistics, or holds a part fixed."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value, data_of
from .base import canonical_axis, like_first, op
from .conv_geometry import LAYOUTS
from .norm_batch import check_channels
from .real_rows import only_real, outermost_sequence, real_rows, with_rows_of
from .slopes import with_slope


@jax.custom_vjp
def _with_gradients(out: Array, receivers: Any, gradients: Any) -> Array:
    """`out`. Whenever it has a gradient, the receivers get the given ones, whatever that is."""
    return out


_with_gradients.defvjp(
    lambda out, _, gradients: (out, gradients), lambda gradients, given: (given, gradients, None)
)


def _shown(x: Array, slot_dim: int) -> Array:
    """False over each slot of `slot_dim` features whose first, the show count, is zero."""
    if x.shape[1] % slot_dim:
        raise ValueError(f"{x.shape[1]} features do not divide into slots of {slot_dim}")
    return jnp.repeat(abs(x[:, ::slot_dim]) >= 1e-7, slot_dim, 1)


def _batch_totals(x: Array, means: Array, counted: Array, epsilon: float, averaged: bool) -> Any:
    """What a batch adds to the size, the sum and the sum of squares."""
    size, total, squares = (
        jnp.where(counted, term, 0).sum(0) for term in (jnp.ones_like(x), x, (x - means) ** 2)
    )
    divisor = jnp.maximum(size, 1) if averaged else 1
    return size / divisor, total / divisor, squares / divisor + size * epsilon


@op(
    "data_norm",
    "X BatchSize BatchSum BatchSquareSum scale_w? bias?",
    "Y Means Scales",
    infer=lambda x, size, *_, **__: (like_first(x), like_first(size), like_first(size)),
    lod="X",
    ragged="X",
    choices={"data_layout": LAYOUTS},
    ignore="sync_stats summary_decay_rate",  # only Paddle's GPU kernel reads them
)
def data_norm(
    batch: Value,
    *parameters: Array,
    epsilon: float = 1e-4,
    slot_dim: int = -1,
    enable_scale_and_shift: bool = False,
    data_layout: str = "NCHW",
) -> tuple[Value, Array, Array]:
    if batch.ndim != 2:
        raise ValueError("it takes a matrix, with a row per example")
    check_channels(batch, data_layout, *parameters)
    (x,), real = real_rows(batch)
    size, total, squares = jax.lax.stop_gradient(parameters[:3])
    means, scales = total / size, jnp.sqrt(size / squares)
    y, counted = (x - means) * scales, only_real(jnp.ones(x.shape, bool), real)
    if enable_scale_and_shift:
        y = y * parameters[3] + parameters[4]
    if slot_dim > 0:
        counted &= _shown(x, slot_dim)
        y = jnp.where(counted, y, 0 if enable_scale_and_shift else y - jax.lax.stop_gradient(y))
    totals = _batch_totals(jax.lax.stop_gradient(x), means, counted, epsilon, slot_dim > 0)
    return with_rows_of(batch, _with_gradients(y, parameters[:3], totals)), means, scales


def _cvm_spec(x: Spec, _: Spec, *, use_cvm: bool) -> Spec:
    if x.ndim != 2 or 0 <= x.shape[1] < 2:
        raise ValueError("it takes a matrix whose first two columns are shows and clicks")
    return x.with_shape((x.shape[0], x.shape[1] - 2 * (not use_cvm and x.shape[1] >= 0)))


@op("cvm", "X CVM", "Y", infer=_cvm_spec, lod="X", ragged="X CVM")
def continuous_value_model(batch: Value, counts: Value, *, use_cvm: bool = True) -> Value:
    _cvm_spec(Spec(batch.shape, batch.dtype), counts, use_cvm=use_cvm)
    (x,), real = real_rows(batch)
    logs = jnp.log1p(jax.lax.stop_gradient(x[:, :2]))
    head = jnp.stack([logs[:, 0], logs[:, 1] - logs[:, 0]], 1)
    y = jnp.concatenate([head, x[:, 2:]], 1) if use_cvm else x[:, 2:]
    # The first two columns get each example's counts as their gradient.
    in_sequences = isinstance(batch, Ragged) and batch.offsets
    rows = outermost_sequence(batch) if in_sequences else np.arange(len(x))
    sent = only_real(jnp.take(data_of(counts), rows, 0, mode="clip").astype(x.dtype), real)
    return with_rows_of(batch, _with_gradients(y, x[:, :2], sent))


def _singular_vectors(w: Array, u: Array, v: Array, steps: int, eps: float) -> tuple[Array, Array]:
    def unit(vector: Array) -> Array:
        return vector / (jnp.linalg.norm(vector) + eps)

    def step(_: Any, pair: tuple[Array, Array]) -> tuple[Array, Array]:
        right = unit(pair[0] @ w)
        return unit(w @ right), right

    return jax.lax.fori_loop(0, steps, step, (u, v))


@op("spectral_norm", "Weight U V", infer=like_first, lod="Weight")
def spectral_norm(
    weight: Array,
    u: Array,
    v: Array,
    *,
    dim: int = 0,
    power_iters: int = 1,
    eps: float = 1e-12,
    spectral_norm_gradient: bool = False,
) -> Array:
    moved = jnp.moveaxis(weight, canonical_axis(dim, weight.ndim), 0)
    matrix = moved.reshape(len(moved), -1)
    if matrix.shape != (u.size, v.size):
        raise ValueError(f"U and V need {matrix.shape[0]} and {matrix.shape[1]} elements")
    u, v = _singular_vectors(
        *jax.lax.stop_gradient((matrix, u.ravel(), v.ravel())), power_iters, eps
    )
    sigma = u @ matrix @ v
    out = matrix / sigma
    if spectral_norm_gradient:
        out = with_slope(out, matrix, (1 - jnp.outer(u, v) * matrix.sum() / sigma) / sigma)
    return jnp.moveaxis(out.reshape(moved.shape), 0, dim)
