"""Gumbel-softmax sampling: the public function, its gradient and the reference functions."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from . import dispatch
from .noise import gumbel_at, seed_from_key

_DTYPES = frozenset(map(np.dtype, (jnp.float16, jnp.bfloat16, jnp.float32, jnp.float64)))


def gumbel_softmax(
    x: Array,
    key: Array,
    temperature: float | Array = 1.0,
    hard: bool = False,
    axis: int = -1,
    *,
    mode: str | None = None,
) -> Array:
    """Draw `softmax((x + noise) / temperature)`; if `hard`, its one-hot with the same gradient."""
    return sample(x, key, temperature, hard, axis, mode, chain_temperature=True)


def check_arguments(dtype: Any, rank: int, temperature: Any, axis: int) -> int:
    """Raise if `gumbel_softmax` cannot take these, and return the axis counted from zero."""
    if np.dtype(dtype) not in _DTYPES:
        raise TypeError(
            f"gumbel_softmax needs float16, bfloat16, float32 or float64 logits, not {dtype}."
        )
    if jnp.ndim(temperature) != 0:
        raise ValueError(f"The temperature must be one number, not {np.shape(temperature)}.")
    if not isinstance(temperature, jax.core.Tracer) and not temperature > 0:
        raise ValueError(f"The temperature must be greater than 0, but it is {temperature}.")
    span = max(rank, 1)
    if not -span <= operator.index(axis) < span:
        raise ValueError(f"axis {axis} is out of range for logits of rank {rank}.")
    return axis % span


def sample(
    x: Array,
    key: Array,
    temperature: float | Array,
    hard: bool,
    axis: int,
    mode: str | None = None,
    *,
    chain_temperature: bool,
) -> Array:
    """Do `gumbel_softmax`; without `chain_temperature` the gradient is not divided by it."""
    x = jnp.asarray(x)
    axis = check_arguments(x.dtype, x.ndim, temperature, axis)
    if x.size == 0:
        return x
    if x.size > 2**32:
        raise ValueError("gumbel_softmax draws at most 2**32 values in a call; split the input.")
    dtype = jnp.promote_types(x.dtype, jnp.float32)
    # Zero or infinity here would turn the row's maximum, or a logit of -inf, into NaN.
    tiny = np.finfo(dtype).tiny
    sharpness = 1 / jnp.clip(jnp.asarray(temperature, dtype), tiny, 1 / tiny)
    options = (bool(hard), axis, dispatch.resolve_mode(mode), chain_temperature)
    return _draw(jnp.atleast_1d(x), sharpness, seed_from_key(key), *options).reshape(x.shape)


def forward_reference(
    x: Array, sharpness: Array, seed: Array, *, axis: int, kinds: tuple[str, ...]
) -> tuple[Array, ...]:
    """Return the "soft" sample, the "hard" one or both, as `kinds` lists them."""
    # Flat, so that the noise vectorises however short the rows are.
    noise = gumbel_at(lax.iota(jnp.uint32, x.size), seed[0], seed[1], sharpness.dtype)
    scores = (x.reshape(-1).astype(noise.dtype) + noise).reshape(x.shape)
    below_peak = scores - lax.stop_gradient(scores.max(axis, keepdims=True))
    samples = {}
    if "soft" in kinds:
        weights = jnp.exp(below_peak * sharpness)
        samples["soft"] = weights * (1 / weights.sum(axis, keepdims=True))
    if "hard" in kinds:
        column = lax.broadcasted_iota(jnp.int32, x.shape, axis)
        length = x.shape[axis]
        winner = jnp.where(below_peak == 0, column, length).min(axis, keepdims=True)
        samples["hard"] = column == winner % length  # A row with no finite peak gives column 0.
    return tuple(samples[kind].astype(x.dtype) for kind in kinds)


def backward_reference(soft: Array, cotangent: Array, scale: Array, *, axis: int) -> Array:
    """Return softmax's gradient at its output `soft`, times `scale`."""
    wide, cotangent = soft.astype(scale.dtype), cotangent.astype(scale.dtype)
    centred = cotangent - (wide * cotangent).sum(axis, keepdims=True)
    return (wide * centred * scale).astype(soft.dtype)


@functools.partial(jax.jit, static_argnames=("mode", "axis", "kinds"))
def _forward(x: Array, *scalars: Array, **options: Any) -> tuple[Array, ...]:
    options |= {"label": "gumbel_softmax", "unfit": lambda: dispatch.unfit_sizes(x.size)}
    return dispatch.run("gumbel_pallas.forward", forward_reference, x, *scalars, **options)


@functools.partial(jax.jit, static_argnames=("mode", "axis"))
def _backward(soft: Array, *others: Array, **options: Any) -> Array:
    options |= {"label": "gumbel_softmax_grad", "unfit": lambda: dispatch.unfit_sizes(soft.size)}
    return dispatch.run("gumbel_pallas.backward", backward_reference, soft, *others, **options)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4, 5, 6))
def _draw(
    x: Array, sharpness: Array, seed: Array, hard: bool, axis: int, mode: str, chain: bool
) -> Array:
    kinds = ("hard",) if hard else ("soft",)
    return _forward(x, sharpness, seed, mode=mode, axis=axis, kinds=kinds)[0]


def _draw_and_keep(
    x: Any, sharpness: Any, seed: Any, hard: bool, axis: int, mode: str, chain: bool
) -> tuple[Array, Any]:
    kinds = ("soft", "hard") if hard else ("soft",)
    samples = _forward(x.value, sharpness.value, seed.value, mode=mode, axis=axis, kinds=kinds)
    learned = sharpness.value if sharpness.perturbed else None
    return samples[-1], (samples[0], sharpness.value, learned)


def _draw_gradient(
    hard: bool, axis: int, mode: str, chain: bool, kept: Any, cotangent: Any
) -> tuple[Array | None, Array | None, None]:
    if isinstance(cotangent, jax.custom_derivatives.SymbolicZero):
        return None, None, None
    soft, sharpness, learned = kept
    scale = sharpness if chain else jnp.ones_like(sharpness)
    gradient = _backward(soft, cotangent, scale, mode=mode, axis=axis)
    if learned is None:
        return gradient, None, None
    # A row's gradient sums to zero, so log(soft) / sharpness can stand in for its scores.
    log_soft = jnp.log(jnp.where(soft > 0, soft, 1).astype(scale.dtype))
    return gradient, (gradient * log_soft).sum() / scale / sharpness, None


_draw.defvjp(_draw_and_keep, _draw_gradient, symbolic_zeros=True)
