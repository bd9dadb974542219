"""Batch normalisation, whose statistics leave out the padding rows of a LoD batch."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, Value, data_of
from .base import like_first, op, product
from .conv_geometry import CHANNELS_LAST, LAYOUTS, from_channels_last, to_channels_last
from .real_rows import only_real, real_rows, with_rows_of
from .softmax import widened

INPUTS = "X Scale Bias Mean Variance MomentumTensor?"
OUTPUTS = "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace?"


def check_channels(x: Any, layout: str, *vectors: Any) -> int:
    """The number of channels, after checking that each vector has a number for each."""
    if x.ndim < 2:
        raise ValueError("it takes a tensor with a batch and a channel dimension")
    channels = x.shape[-1 if layout in CHANNELS_LAST else 1]
    for vector in vectors:
        if vector is not None and channels >= 0 and product(vector.shape) not in (channels, -1):
            raise ValueError(f"X has {channels} channels, but a parameter is {vector.shape}")
    return channels


def is_frozen(is_test: bool, use_global_stats: bool, trainable_statistics: bool, **_: Any) -> bool:
    return use_global_stats or (is_test and not trainable_statistics)


def _spec(x: Spec, scale: Spec, *others: Spec, data_layout: str, **_: Any) -> tuple[Spec, ...]:
    check_channels(x, data_layout, scale, *others[:3])
    return like_first(x), *[like_first(scale)] * 4


def _batch_moments(x: Array, real: Array) -> tuple[Array, Array, Array]:
    """The mean and the biased variance of each channel, and how many numbers it has."""
    axes = tuple(range(x.ndim - 1))
    count = (x.shape[0] if isinstance(real, np.ndarray) else real.sum()) * math.prod(x.shape[1:-1])
    divisor = jnp.maximum(jnp.asarray(count), 1).astype(x.dtype)
    mean = only_real(x, real).sum(axes) / divisor
    return mean, jnp.square(only_real(x - mean, real)).sum(axes) / divisor, count


def _normalise(
    batch: Value, parameters: tuple[Array, ...], momentum: Any, epsilon: float, layout: str
) -> tuple[Value, ...]:
    """With no momentum, the running statistics are used and stay as they are."""
    check_channels(batch, layout, *parameters)
    (data,), real = real_rows(batch)
    x = to_channels_last(widened(data), layout)
    scale, bias, *running = (each.ravel().astype(x.dtype) for each in parameters)
    mean, variance, count = (*running, 2) if momentum is None else _batch_moments(x, real)
    inverse = jax.lax.rsqrt(variance + epsilon)
    y, kept = (x - mean) * (scale * inverse) + bias, parameters[2:]
    if momentum is not None:
        kept = tuple(
            (old * momentum + jax.lax.stop_gradient(new) * (1 - momentum)).astype(old.dtype)
            for old, new in zip(kept, (mean, variance))
        )
    if isinstance(count, jax.Array) or jax.core.max_dim(count, 2) != count:
        # Paddle passes a lone value per channel through, and learns nothing from it.
        count = jnp.asarray(count)
        y = jnp.where(count > 1, y, x)
        kept = tuple(jnp.where(count > 1, new, old) for new, old in zip(kept, parameters[2:]))
    out = from_channels_last(y.astype(batch.dtype), layout)
    return with_rows_of(batch, out), *kept, mean, inverse


def _momentum(tensor: Array, momentum: float, frozen: bool) -> Any:
    return None if frozen else momentum if tensor is None else tensor.reshape(())


SHARED: dict[str, Any] = {
    "infer": _spec,
    "lod": "X",
    "ragged": "X",
    "unwritten": lambda **attrs: "MeanOut VarianceOut" if is_frozen(**attrs) else "",
}


@op("batch_norm", INPUTS, OUTPUTS, choices={"data_layout": LAYOUTS}, **SHARED)
def batch_norm(
    x: Value,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    momentum_tensor: Array,
    *,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
    is_test: bool = False,
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> tuple[Value, ...]:
    frozen = is_frozen(is_test, use_global_stats, trainable_statistics)
    kept = _momentum(momentum_tensor, momentum, frozen)
    return _normalise(x, (scale, bias, mean, variance), kept, epsilon, data_layout)


ACTIVATIONS = {
    "": lambda y, alpha: y,
    "identity": lambda y, alpha: y,
    "leaky_relu": lambda y, alpha: jnp.where(y > 0, y, alpha * y),
    "elu": lambda y, alpha: jnp.where(y > 0, y, alpha * jnp.expm1(jnp.where(y > 0, 0, y))),
}


@op(
    "inplace_abn",
    INPUTS,
    OUTPUTS,
    choices={"data_layout": LAYOUTS, "activation": tuple(ACTIVATIONS)},
    ignore="use_sync_bn",
    **SHARED,
)
def inplace_abn(
    x: Value,
    *others: Array,
    activation: str = "",
    alpha: float = 0.1,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
    is_test: bool = False,
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> tuple[Value, ...]:
    frozen = is_frozen(is_test, use_global_stats, trainable_statistics)
    kept = _momentum(others[4], momentum, frozen)
    y, *statistics = _normalise(x, others[:4], kept, epsilon, data_layout)
    out = ACTIVATIONS[activation](data_of(y), alpha)
    return with_rows_of(y, out), *statistics
