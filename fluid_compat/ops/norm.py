"""Normalisations that look at one example at a time."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec
from .base import canonical_axis, library_for, like_first, op, product, same_dtype
from .conv_geometry import LAYOUTS, Window, from_channels_last, taps, to_channels_last
from .norm_batch import check_channels
from .softmax import resized, rows_unless_first_axis, widened


def _affine(x: Array, scale: Array, bias: Array, dtype: Any) -> Array:
    """Scale and shift along the last axis. Either may be absent."""
    x = x if scale is None else x * scale.ravel()
    return (x if bias is None else x + bias.ravel()).astype(dtype)


def _layer_spec(x: Any, scale: Any, bias: Any, *, begin_norm_axis: int, **_: Any) -> Any:
    axis = canonical_axis(begin_norm_axis, x.ndim)
    width = product(x.shape[axis:])
    if width >= 0 and any(v is not None and product(v.shape) != width for v in (scale, bias)):
        raise ValueError(f"it normalises {width} features, but its parameters have another size")
    moments = Spec((product(x.shape[:axis]),), x.dtype)
    return like_first(x), moments, moments


@op(
    "layer_norm",
    "X Scale? Bias?",
    "Y Mean Variance",
    infer=_layer_spec,
    lod="X",
    rowwise=lambda x, *_, begin_norm_axis, **__: "X" if begin_norm_axis % x.ndim else None,
)
def layer_norm(
    x: Array, scale: Array, bias: Array, *, begin_norm_axis: int = 1, epsilon: float = 1e-5
) -> tuple[Array, Array, Array]:
    _layer_spec(x, scale, bias, begin_norm_axis=begin_norm_axis)
    rows = widened(x).reshape(*x.shape[:begin_norm_axis], math.prod(x.shape[begin_norm_axis:]))
    mean = rows.mean(-1, keepdims=True)
    centred = rows - mean
    variance = jnp.square(centred).mean(-1, keepdims=True)
    out = _affine(centred * jax.lax.rsqrt(variance + epsilon), scale, bias, x.dtype)
    return out.reshape(x.shape), mean.ravel().astype(x.dtype), variance.ravel().astype(x.dtype)


def _by_groups(
    x: Array, groups: int, epsilon: float, fixed_mean: bool = False
) -> tuple[Array, Array, Array]:
    """Channels-last data normalised within groups of channels, and each group's moments."""
    batch, channels, axes = x.shape[0], x.shape[-1], tuple(range(1, x.ndim - 1))
    if not 1 <= groups <= channels:
        raise ValueError(f"{channels} channels cannot make {groups} groups")
    width = -(-channels // groups)  # the last groups are smaller, or empty
    members = np.bincount(np.arange(channels) // width, minlength=groups)
    xp = library_for(x.shape[1:-1])
    counts = xp.maximum(members * xp.asarray(math.prod(x.shape[1:-1])), 1).astype(x.dtype)

    def average(data: Array) -> Array:
        totals = jnp.pad(data.sum(axes), [(0, 0), (0, groups * width - channels)])
        return totals.reshape(batch, groups, width).sum(2) / counts

    def per_channel(moment: Array) -> Array:
        return jnp.expand_dims(jnp.repeat(moment, width, 1)[:, :channels], axes)

    mean = average(x)
    centred = x - per_channel(jax.lax.stop_gradient(mean) if fixed_mean else mean)
    variance = average(jnp.square(centred))
    return centred * per_channel(jax.lax.rsqrt(variance + epsilon)), mean, variance


def _group_spec(x: Spec, *parameters: Spec, groups: int, data_layout: str, **_: Any) -> Any:
    check_channels(x, data_layout, *parameters)
    return like_first(x), *[x.with_shape((x.shape[0], groups))] * 2


@op(
    "group_norm",
    "X Scale? Bias?",
    "Y Mean Variance",
    infer=_group_spec,
    lod="X",
    rowwise="X",
    choices={"data_layout": LAYOUTS},
)
def group_norm(
    x: Array,
    scale: Array,
    bias: Array,
    *,
    groups: int,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
    group_norm_gradient: bool = False,
) -> tuple[Array, Array, Array]:
    check_channels(x, data_layout, scale, bias)
    last = to_channels_last(widened(x), data_layout)
    out, mean, variance = _by_groups(
        last, groups, epsilon, fixed_mean=group_norm_gradient and scale is None
    )
    out = from_channels_last(_affine(out, scale, bias, x.dtype), data_layout)
    return out, mean.astype(x.dtype), variance.astype(x.dtype)


def _instance_spec(x: Spec, *parameters: Spec, **_: Any) -> Any:
    planes = product((x.shape[0], check_channels(x, "NCHW", *parameters)))
    return like_first(x), *[x.with_shape((planes,))] * 2


@op(
    "instance_norm",
    "X Scale? Bias?",
    "Y SavedMean SavedVariance",
    infer=_instance_spec,
    lod="X",
    rowwise="X",
)
def instance_norm(
    x: Array, scale: Array, bias: Array, *, epsilon: float = 1e-5
) -> tuple[Array, Array, Array]:
    channels = check_channels(x, "NCHW", scale, bias)
    out, mean, variance = _by_groups(to_channels_last(widened(x), "NCHW"), channels, epsilon)
    out = from_channels_last(_affine(out, scale, bias, x.dtype), "NCHW")
    return out, mean.ravel(), jax.lax.rsqrt(variance + epsilon).ravel()


@op(
    "norm",
    "X",
    "Out Norm",
    infer=lambda x, axis, **_: (like_first(x), x.with_shape(resized(x.shape, axis))),
    rowwise=rows_unless_first_axis("X"),
)
def l2_normalize(x: Array, *, axis: int, epsilon: float = 1e-10) -> tuple[Array, Array]:
    squares = jnp.square(widened(x)).sum(canonical_axis(axis, x.ndim), keepdims=True)
    length = jnp.sqrt(squares + epsilon)
    return (x / length).astype(x.dtype), length.astype(x.dtype)


@op(
    "lrn",
    "X",
    "Out MidOut",
    infer=lambda x, **_: (like_first(x),) * 2,
    lod="X",
    rowwise="X",
    choices={"data_format": LAYOUTS},
)
def local_response_norm(
    x: Array,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: str = "AnyLayout",
) -> tuple[Array, Array]:
    if n < 1 or n % 2 == 0:
        raise ValueError(f"n must be positive and odd, not {n}")
    x = to_channels_last(x, data_format)
    squares = jnp.pad(jnp.square(x), [(0, 0)] * (x.ndim - 1) + [(n // 2, n // 2)])
    middle = k + alpha * sum(taps(squares, x.ndim - 1, Window(n, 1, 0, 0)))
    out = x * middle**-beta
    return from_channels_last(out, data_format), from_channels_last(middle, data_format)


@op(
    "affine_channel",
    "X Scale Bias",
    infer=like_first,
    lod="X",
    rowwise="X",
    choices={"data_layout": LAYOUTS},
)
def affine_channel(x: Array, scale: Array, bias: Array, *, data_layout: str = "AnyLayout") -> Array:
    same_dtype(x, scale, bias)
    layout = "NCHW" if data_layout == "NCHW" else "NHWC"  # here alone, the default is last
    check_channels(x, layout, scale, bias)
    return from_channels_last(_affine(to_channels_last(x, layout), scale, bias, x.dtype), layout)
