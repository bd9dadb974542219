"""For ops whose gradient in Paddle is not the derivative that JAX would take."""

from __future__ import annotations

from typing import Any

import jax

from ..values import Array, is_floating


@jax.custom_jvp
def _paired(value: Array, stand_in: Array) -> Array:
    return value


@_paired.defjvp
def _paired_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    return _paired(*primals), tangents[1]


def differentiated_as(value: Array, stand_in: Array) -> Array:
    """`value`, with the gradient of `stand_in`. XLA drops the stand-in's own numbers."""
    if not isinstance(stand_in, jax.core.Tracer) or not is_floating(value.dtype):
        return value
    return _paired(jax.lax.stop_gradient(value), stand_in)


@jax.custom_jvp
def _sloped(x: Array, slope: Array) -> Array:
    return x


@_sloped.defjvp
def _sloped_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    return _sloped(*primals), tangents[0] * primals[1]


def with_slope(value: Array, x: Array, slope: Array) -> Array:
    """`value`, whose derivative in each element of `x` is `slope`, which has one of its own."""
    return differentiated_as(value, _sloped(x, slope)) if is_floating(x.dtype) else value
