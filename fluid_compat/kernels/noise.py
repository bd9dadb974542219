"""Gumbel noise as a function of a seed and an element's position.

A kernel can compute it in registers, twice if need be, and gets the same numbers as its reference.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_U32 = np.uint32


def _scramble(word: Array) -> Array:
    """Permute 32-bit words, with the multipliers of Chris Wellons's public-domain lowbias32."""
    word = (word ^ (word >> _U32(16))) * _U32(0x7FEB352D)
    word = (word ^ (word >> _U32(15))) * _U32(0x846CA68B)
    return word ^ (word >> _U32(16))


def seed_from_key(key: Array) -> Array:
    """Condense a JAX key, typed or raw, into two words that differ widely for near keys."""
    words = jax.random.key_data(key)
    if words.ndim != 1:
        raise ValueError(f"Expected one random key, but got a batch of shape {key.shape}.")
    first, second = jnp.uint32(0x9E3779B9), jnp.uint32(0x7F4A7C15)
    for word in [*words, _U32(0)]:
        first, second = second ^ _scramble(first + word), first + word
    return jnp.stack([first, _scramble(second)])


def gumbel_from_bits(bits: Array, dtype: Any) -> Array:
    """Turn uniform 32-bit words into standard Gumbel values, finite for every word."""
    real = np.dtype(dtype).type
    steps = (bits >> _U32(1)).astype(jnp.int32).astype(dtype)
    small = jnp.minimum((steps + real(0.5)) * real(2.0**-31), real(1) - np.finfo(dtype).epsneg)
    if real is np.float64:
        return -lax.log(-lax.log(1 - small))
    # The winners of a long row are the draws nearest zero, which `1 - small` would round away.
    series = small * (1 + small * (real(1 / 2) + small * (real(1 / 3) + small * real(1 / 4))))
    return -lax.log(jnp.where(small < real(1 / 32), series, -lax.log(1 - small)))


def bits_at(position: Array, first: Array, second: Array) -> Array:
    """Return uniform 32-bit words for flat positions, under the seed's two words."""
    return _scramble(_scramble(position.astype(jnp.uint32) ^ first) + second)


def gumbel_at(position: Array, first: Array, second: Array, dtype: Any) -> Array:
    return gumbel_from_bits(bits_at(position, first, second), dtype)
