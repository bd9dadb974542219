"""Random numbers: Paddle's own CPU stream when seeded, and fresh ones otherwise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...kernels.noise import bits_at, seed_from_key
from ...systems import at_fork
from ...values import Array
from .shapes import has_symbols

# The "minimal standard" generator, which Paddle takes from the C++ library.
MULTIPLIER, MODULUS = 48271, 2**31 - 1
_MIXERS = 0x9E3779B1, 0x85EBCA6B
_source, _is_seeded = np.random.default_rng(), False
# That of the running program, if it has a `random_seed`.
key_stream: ContextVar[np.random.Generator | None] = ContextVar("key_stream", default=None)


def reseed(seed: int | None = None) -> None:
    """Make the unseeded draws from here on repeatable, or fresh again with None."""
    global _source, _is_seeded
    _source, _is_seeded = np.random.default_rng(seed), seed is not None


def is_seeded() -> bool:
    """Whether the user has seeded the running program, or the process."""
    return _is_seeded or key_stream.get() is not None


at_fork(after_in_child=reseed)


def next_key() -> np.ndarray:
    """The key of one step: two uint32, from which each op derives its own."""
    return (key_stream.get() or _source).bit_generator.random_raw(1).view(np.uint32)


def derive_key(key: Array, salt: Array) -> Array:
    """Another key for each salt. Plain arithmetic is enough, as the generator hashes its key."""
    salt = np.uint32(salt) if isinstance(salt, int) else salt.astype(np.uint32)
    return key * np.array(_MIXERS, np.uint32) + salt


def shifted_key(key: np.ndarray, by: int) -> np.ndarray:
    """The key from which each salt derives what `salt + by` does from this one."""
    return key + np.array([by * pow(m, -1, 2**32) % 2**32 for m in _MIXERS], np.uint32)


def _powers(base: int, count: int, first: int) -> np.ndarray:
    powers = np.array([first], np.uint64)
    while len(powers) < count:
        step = np.uint64(pow(base, len(powers), MODULUS))
        powers = np.concatenate([powers, powers * step % np.uint64(MODULUS)])
    return powers[:count]


def seeded_states(seed: int, count: int, xp: Any = np) -> Array:
    """The generator's first `count` outputs, as the product of two short tables of powers."""
    width = math.isqrt(count) + 1
    start = (seed % 2**32) % MODULUS or 1
    near = xp.asarray(_powers(MULTIPLIER, width, MULTIPLIER))
    far = xp.asarray(_powers(pow(MULTIPLIER, width, MODULUS), width, start))
    return (far[:, None] * near[None, :] % np.uint64(MODULUS)).ravel()[:count]


def _states_by_axis(seed: int, shape: Sequence[Any]) -> Array:
    """`seeded_states` in a shape whose sizes are symbols: a product of one table per axis."""
    squares = jnp.array([pow(MULTIPLIER, 2**bit, MODULUS) for bit in range(31)], np.uint64)

    def powers(exponents: Array) -> Array:
        def times_square(bit: Array, found: Array) -> Array:
            return jnp.where(exponents >> bit & 1, found * squares[bit] % MODULUS, found)

        return jax.lax.fori_loop(0, 31, times_square, jnp.ones(exponents.shape, np.uint64))

    states = jnp.asarray(seeded_states(seed, 1)[0])
    for axis, size in enumerate(shape):
        exponents = jnp.arange(size) * math.prod(shape[axis + 1 :]) % (MODULUS - 1)
        states = states[..., None] * powers(exponents) % MODULUS
    return states


def _unit_float32(states: Array, xp: Any) -> Array:
    unit = (states - 1).astype(np.float32) / np.float32(MODULUS - 1)
    return xp.minimum(unit, np.nextafter(np.float32(1), np.float32(0)))


def seeded_unit(seed: int, count: int, dtype: Any, xp: Any = np) -> Array:
    """Paddle's first `count` draws from [0, 1). A float64 takes two outputs of the generator."""
    span = MODULUS - 1
    with jax.enable_x64(True):
        if np.dtype(dtype) == np.float64:
            pairs = (seeded_states(seed, 2 * count, xp) - 1).astype(np.float64).reshape(count, 2)
            return (pairs[:, 0] + pairs[:, 1] * span) / (float(span) * span)
        return _unit_float32(seeded_states(seed, count, xp), xp)


def _seeded_normal(seed: int, count: int, dtype: Any) -> np.ndarray:
    """Marsaglia's polar method, which gives the second value of each pair first."""
    pairs = count // 2 + 8
    while True:
        pairs += pairs // 2
        points = (2 * seeded_unit(seed, 2 * pairs, dtype) - 1).reshape(pairs, 2)
        radii = np.square(points).sum(1, keepdims=True)
        inside = ((radii <= 1) & (radii > 0))[:, 0]
        if 2 * inside.sum() >= count:
            radii = radii[inside]
            return (points[inside, ::-1] * np.sqrt(-2 * np.log(radii) / radii)).ravel()[:count]


class Random:
    """What an op's `rng` parameter receives. A seed of 0 means unseeded, as in Paddle."""

    def __init__(self, key: Array, xp: Any = jnp) -> None:
        self._key, self._xp, self._draws = key, xp, 0

    def _next(self) -> Array:
        self._draws += 1
        return derive_key(self._key, self._draws)

    def key(self) -> Array:
        """A new key for `jax.random`."""
        return jax.random.wrap_key_data(self._next(), impl="threefry2x32")

    def generator(self) -> np.random.Generator:
        """A new NumPy generator. Only on the host."""
        return np.random.default_rng(np.asarray(self._next()))

    def uniform(self, shape: Sequence[int], dtype: Any = np.float32, seed: int = 0) -> Array:
        """Draws from [0, 1), in float64 if asked and float32 otherwise."""
        dtype = np.float64 if np.dtype(dtype) == np.float64 else np.float32
        if seed and dtype is np.float32 and has_symbols(shape):
            with jax.enable_x64(True):
                return _unit_float32(_states_by_axis(seed, shape), jnp)
        if seed:
            return seeded_unit(seed, math.prod(shape), dtype, self._xp).reshape(shape)
        if self._xp is np:
            return self.generator().random(shape, dtype)
        return jax.random.uniform(self.key(), shape, dtype)

    def normal(self, shape: Sequence[int], dtype: Any = np.float32, seed: int = 0) -> Array:
        """Standard normal draws, in float64 if asked and float32 otherwise."""
        dtype = np.float64 if np.dtype(dtype) == np.float64 else np.float32
        if seed:
            return _seeded_normal(seed, math.prod(shape), dtype).reshape(shape)
        if self._xp is np:
            return self.generator().standard_normal(shape, dtype)
        return jax.random.normal(self.key(), shape, dtype)

    def at_least(self, shape: Sequence[int], threshold: float, seed: int = 0) -> Array:
        """Whether each of some draws from [0, 1) reaches the threshold."""
        if seed or self._xp is np or not 0 < threshold < 1:
            return self.uniform(shape, np.float32, seed) >= np.float32(threshold)
        # A hash of each position is far cheaper than JAX's generator, to run and to compile.
        position = jnp.zeros((), np.uint32)
        for size in shape:
            position = position[..., None] * jnp.uint32(size) + jnp.arange(size, dtype=np.uint32)
        return bits_at(position, *seed_from_key(self.key())) >= np.uint32(threshold * 2**32)
