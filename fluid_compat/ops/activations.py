"""Functions of each element. At a corner, each takes the slope that Paddle's does."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, SelectedRows, Value, is_floating
from .base import like_first, lookup, notice, op
from .real_rows import filled, row_count, rows_like
from .rounding import quotient, square_root
from .slopes import differentiated_as, with_slope

EACH: dict[str, Any] = {"infer": like_first, "lod": "X", "rowwise": "X"}
Activation = Callable[..., Array]


def clamped(x: Array, low: Array, high: Array) -> Array:
    """`x` held between two bounds, with no gradient on a bound itself."""
    low, high = (jnp.asarray(bound).astype(x.dtype) for bound in (low, high))
    return jnp.where(x <= low, low, jnp.where(x >= high, high, x))


def _leaky_relu(x: Array, *, alpha: float = 0.02, leaky_relu_gradient: bool = False) -> Array:
    if 0 < alpha <= 1:
        return jnp.where(x > 0, x, alpha * x)
    # Paddle takes the larger of the two lines, and its bug picks the slope by the result's sign.
    out = jnp.maximum(x, alpha * x)
    is_identity = out > 0 if leaky_relu_gradient else x > alpha * x
    return with_slope(out, x, jnp.where(is_identity, 1, x.dtype.type(alpha)))


def _exponential_below_zero(x: Array, alpha: float) -> Array:
    return jnp.where(x > 0, x, alpha * jnp.expm1(jnp.where(x > 0, 0, x)))


def _elu(x: Array, *, alpha: float = 1.0, elu_gradient: bool = False) -> Array:
    out = _exponential_below_zero(x, alpha)
    if alpha >= 0:
        return out
    value = jnp.maximum(x, 0) + jnp.minimum(alpha * jnp.expm1(x), 0)
    return differentiated_as(value, out) if elu_gradient else value


def _selu(
    x: Array, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772
) -> Array:
    return scale * _exponential_below_zero(x, alpha)


def _gelu(x: Array, *, approximate: bool = False) -> Array:
    if approximate:
        return jax.nn.gelu(x, approximate=True)
    return 0.5 * x * (1 + jax.lax.erf(x * math.sqrt(0.5)))


def _hard_swish(
    x: Array,
    *,
    threshold: float = 6.0,
    scale: float = 6.0,
    offset: float = 3.0,
    hard_swish_gradient: bool = False,
) -> Array:
    out = x * clamped(x + offset, 0, threshold) / scale
    if hard_swish_gradient:
        return differentiated_as(out, jnp.where(x + offset < threshold, out, x))
    return out


def _soft_relu(x: Array, *, threshold: float = 40.0, soft_relu_gradient: bool = False) -> Array:
    out = jax.nn.softplus(jnp.clip(x, -threshold, threshold))
    is_inside = abs(out if soft_relu_gradient else x) < threshold
    return with_slope(out, x, -jnp.expm1(-out) * is_inside)


def _mish(x: Array, *, threshold: float = 20.0, mish_gradient: bool = False) -> Array:
    soft = jax.nn.softplus(x)
    if threshold > 0:
        soft = jnp.where(x > threshold, x, jnp.where(x < -threshold, jnp.exp(x), soft))
    gate = jnp.tanh(soft)
    rise = -jnp.expm1(-soft)  # softplus's slope
    if threshold > 0 and not mish_gradient:
        rise = jnp.where(x > threshold, 1, jnp.where(x < -threshold, soft, rise))
    return with_slope(x * gate, x, gate + x * (1 - gate * gate) * rise)


def _softshrink(x: Array, **attrs: float) -> Array:
    width = attrs["lambda"]
    return jnp.where(x > width, x - width, 0) + jnp.where(x < -width, x + width, 0)


# A keyword-only parameter is an attribute, so lambdas hide those of JAX's own functions.
ON_FLOATS: dict[str, Any] = {
    "acos": lambda x: jnp.arccos(x),
    "asin": lambda x: jnp.arcsin(x),
    "atan": lambda x: jnp.arctan(x),
    "brelu": lambda x, *, t_min=0.0, t_max=24.0: clamped(x, t_min, t_max),
    "ceil": lambda x: jnp.ceil(x),
    "cos": lambda x: jnp.cos(x),
    "elu": _elu,
    "erf": jax.lax.erf,
    "floor": lambda x: jnp.floor(x),
    "gelu": _gelu,
    "hard_shrink": lambda x, *, threshold=0.5: jnp.where(abs(x) <= threshold, 0, x),
    "hard_sigmoid": lambda x, *, slope=0.2, offset=0.5: clamped(x * slope + offset, 0, 1),
    "hard_swish": _hard_swish,
    "leaky_relu": _leaky_relu,
    "log": lambda x: jnp.log(x),
    "log1p": lambda x: jnp.log1p(x),
    "logsigmoid": lambda x: jax.nn.log_sigmoid(x),
    "mish": _mish,
    "reciprocal": lambda x: quotient(1, x),
    "relu": lambda x: jax.nn.relu(x),
    "relu6": lambda x, *, threshold=6.0: clamped(x, 0, threshold),
    "rsqrt": lambda x: jax.lax.rsqrt(x),
    "selu": _selu,
    "sigmoid": lambda x: jax.nn.sigmoid(x),
    "sin": lambda x: jnp.sin(x),
    "soft_relu": _soft_relu,
    "softplus": lambda x: jax.nn.softplus(x),
    "softshrink": _softshrink,
    "softsign": lambda x: x / (1 + abs(x)),
    "sqrt": lambda x: square_root(x),
    "stanh": lambda x, *, scale_a=0.67, scale_b=1.7159: scale_b * jnp.tanh(scale_a * x),
    "swish": lambda x, *, beta=1.0: x * jax.nn.sigmoid(beta * x),
    "tanh": lambda x: jnp.tanh(x),
    "tanh_shrink": lambda x: x - jnp.tanh(x),
    "thresholded_relu": lambda x, *, threshold=1.0: jnp.where(x <= threshold, 0, x),
}
ON_NUMBERS: dict[str, Activation] = {
    "abs": lambda x: with_slope(abs(x), x, jnp.sign(x)),
    "exp": lambda x: jnp.exp(x if is_floating(x.dtype) else x.astype(np.float64)).astype(x.dtype),
    "sign": lambda x: jnp.sign(x),
    "square": lambda x: x * x,
}


def _floats_only(function: Activation) -> Activation:
    @functools.wraps(function, assigned=["__name__"])
    def checked(x: Array, **attrs: Any) -> Array:
        if not is_floating(x.dtype):
            raise TypeError(f"it takes floats, not {x.dtype}; convert them with layers.cast")
        return function(x, **attrs)

    return checked


for _name, _function in ON_FLOATS.items():
    op(_name, **EACH)(_floats_only(_function))
for _name, _function in ON_NUMBERS.items():
    op(_name, **EACH)(_function)
# Python cannot spell this attribute as a parameter.
lookup("softshrink").attrs["lambda"] = 0.5  # type: ignore[union-attr]


# `halves_away` is in the 2.x models that version 0.1 saved again.
@op("round", infer=like_first, lod="X", ragged="X", ignore="halves_away")
def round_away(x: Value, *, round_halves: bool = False) -> Value:
    """Halves go away from zero. Paddle's bug sends them to even in each full 32 bytes."""
    data = filled(x)
    away = jax.lax.round(data, jax.lax.RoundingMethod.AWAY_FROM_ZERO)
    notice("round_halves", abs(away - jnp.round(data)) > 0)
    if not round_halves:
        return rows_like(x, away)
    return round_as_paddle(x)


def round_as_paddle(x: Value) -> Value:
    data = filled(x)
    away = jax.lax.round(data, jax.lax.RoundingMethod.AWAY_FROM_ZERO)
    count, lanes = row_count(x) * math.prod(x.shape[1:]), 32 // x.dtype.itemsize
    in_full_lanes = jnp.arange(data.size).reshape(x.shape) < count - count % lanes
    return rows_like(x, jnp.where(in_full_lanes, jnp.round(data), away))


@op("pow", "X FactorTensor?", **EACH)
def power(x: Array, tensor: Array, *, factor: float = 1.0) -> Array:
    if tensor is not None:
        exponent = jax.lax.stop_gradient(tensor.reshape(()).astype(x.dtype))
    else:
        exponent = int(factor) if factor % 1 == 0 or not is_floating(x.dtype) else factor
    if is_floating(x.dtype):
        return jnp.power(x, exponent)
    return jnp.round(jnp.power(x.astype(np.float64), exponent)).astype(x.dtype)


def _on_values(x: Value, function: Callable[[Array], Array]) -> Value:
    """Repeated rows of a sparse gradient must be added up before they are limited."""
    if not isinstance(x, SelectedRows):
        return rows_like(x, function(filled(x)))
    merged = x.merged()
    return merged.with_values(function(merged.values))


@op("clip", "X Min? Max?", sparse=True, **EACH)
def clip(x: Value, low: Array, high: Array, *, min: float, max: float) -> Value:
    if low is None and high is None and min > max:
        raise ValueError(f"min must not be above max, but they are {min:g} and {max:g}")
    bounds = [
        number if tensor is None else jax.lax.stop_gradient(tensor.reshape(()))
        for tensor, number in ((low, min), (high, max))
    ]
    return _on_values(x, lambda values: clamped(values, *bounds))


@op("clip_by_norm", infer=like_first, lod="X", ragged="X", sparse=True)
def clip_by_norm(x: Value, *, max_norm: float) -> Value:
    if max_norm <= 0:
        raise ValueError(f"max_norm must be above 0, not {max_norm:g}")

    def limited(values: Array) -> Array:
        norm = jnp.sqrt(jnp.sum(values * values))
        return values * jnp.where(norm <= max_norm, 1, max_norm / norm)

    return _on_values(x, limited)
