"""Random integers, orders and crops. With a seed, they draw what Paddle's CPU kernels do."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, VarType, numpy_dtype
from .base import Random, gradient_of, like_first, op
from .base.randomness import MODULUS, MULTIPLIER
from .creation import known_sizes, sized_spec
from .random import SIZED

INT64 = int(VarType.INT64)
SEED = Spec((1,), np.dtype(np.int64))


class Stream:
    """The C++ library's minimal standard generator, one draw at a time."""

    def __init__(self, seed: int, multiplier: int = MULTIPLIER) -> None:
        self.state, self.multiplier = seed % 2**64 % MODULUS or 1, multiplier

    def advance(self, steps: int = 1) -> int:
        self.state = self.state * pow(self.multiplier, steps, MODULUS) % MODULUS
        return self.state

    def below(self, limit: int) -> int:
        """A uniform integer in [0, limit). Draws that would favour some are thrown away."""
        span = MODULUS - 1
        while True:
            if limit < span:
                draw = (self.advance() - 1) // ((span - 1) // limit)
            else:
                high = self.below((limit - 1) // span + 1) if limit > span else 0
                draw = high * span + self.advance() - 1
            if draw < limit:
                return draw


def _c_rand(seed: int) -> Iterator[int]:
    """What the GNU C library's `rand` gives: an additive generator with lags 3 and 31."""
    stream = Stream(seed, 16807)
    values = [seed % 2**32, *(stream.advance() for _ in range(30))]
    values += values[:3]
    while True:
        values.append((values[-3] + values[-31]) % 2**32)
        if len(values) > 344:
            yield values[-1] >> 1


def _shuffled(count: int, partners: Iterator[int]) -> np.ndarray:
    """Each place from the second on trades with its partner, at or before it."""
    order = list(range(count))
    for place, partner in zip(range(1, count), partners):
        order[place], order[partner] = order[partner], order[place]
    return np.array(order, np.int64)


@op("randint", SIZED, static="ShapeTensor ShapeTensorList", infer=sized_spec)
def randint(
    shape_tensor: Array,
    shape_pieces: list[Array],
    *,
    low: int,
    high: int,
    shape: Sequence[int] = (),
    dtype: int = INT64,
    seed: int = 0,
    rng: Random,
    xp: Any,
) -> Array:
    if low >= high:
        raise ValueError(f"low must be below high, but they are {low} and {high}")
    sizes, kind = known_sizes(shape, shape_tensor, shape_pieces), numpy_dtype(dtype)
    if not seed:
        return jax.random.randint(rng.key(), sizes, low, high, kind)
    stream = Stream(seed % 2**32)
    draws = [low + stream.below(high - low) for _ in range(math.prod(sizes))]
    return xp.asarray(np.array(draws, kind).reshape(sizes))


@op("randperm", "", infer=lambda *, n, dtype, **_: Spec((n,), numpy_dtype(dtype)))
def randperm(*, n: int, dtype: int = INT64, seed: int = 0, rng: Random, xp: Any) -> Array:
    if not seed:
        return jax.random.permutation(rng.key(), n).astype(numpy_dtype(dtype))
    partners = (draw % size for size, draw in enumerate(_c_rand(seed), 2))
    return xp.asarray(_shuffled(n, partners).astype(numpy_dtype(dtype)))


@op("sampling_id", infer=lambda x, **_: SEED.with_shape(x.shape[:1]), lod="X", rowwise="X")
def sampling_id(
    x: Array, *, min: float = 0.0, max: float = 1.0, seed: int = 0, rng: Random
) -> Array:
    if x.ndim != 2 or min >= max:
        raise ValueError("it takes a matrix of probabilities, and a min below its max")
    draws = rng.uniform((x.shape[0], 1), x.dtype, seed) * (max - min) + min
    reached = draws < jnp.cumsum(x, 1)
    return jnp.argmax(reached.at[:, -1].set(True), 1).astype(np.int64)


def _random_crop_spec(x: Any, _: Any, *, shape: Sequence[int], **__: Any) -> tuple[Spec, Spec]:
    kept = x.ndim - len(shape)
    if kept < 0 or any(0 <= whole < size for whole, size in zip(x.shape[kept:], shape)):
        raise ValueError(f"a block of shape {list(shape)} does not fit its last axes")
    return Spec((*x.shape[:kept], *shape), x.dtype), SEED


@op("random_crop", "X Seed?", "Out SeedOut", infer=_random_crop_spec, host=True)
def random_crop(
    x: Array, state: Array, *, shape: Sequence[int], startup_seed: int = 0
) -> tuple[Array, Array]:
    out = np.empty(_random_crop_spec(x, state, shape=shape)[0].shape, x.dtype)
    stream = Stream(startup_seed if state is None else int(state.item()))
    for instance in np.ndindex(*x.shape[: x.ndim - len(shape)]):
        own = Stream(stream.state)
        corner = [own.below(whole - size + 1) for whole, size in zip(x[instance].shape, shape)]
        out[instance] = x[instance][tuple(slice(at, at + n) for at, n in zip(corner, shape))]
        stream.advance(len(shape))
    return out, np.array([stream.advance()], np.int64)


def _batch_order(x: Array, state: Array, startup_seed: int) -> tuple[np.ndarray, Stream]:
    stream = Stream(startup_seed if state is None else int(state.item()), 16807)
    count = math.prod(x.shape[:-1])
    return _shuffled(count, (stream.below(size) for size in range(2, count + 1))), stream


@op(
    "shuffle_batch",
    "X Seed?",
    "Out ShuffleIdx SeedOut",
    infer=lambda x, _, **__: (like_first(x), SEED.with_shape([-1]), SEED),
    lod="X",
    host=True,
)
def shuffle_batch(x: Array, state: Array, *, startup_seed: int = 0) -> tuple[Array, Array, Array]:
    """Row `i` of the input goes to row `ShuffleIdx[i]`, where all axes but the last are rows."""
    order, stream = _batch_order(x, state, startup_seed)
    out = x.reshape(len(order), -1)[np.argsort(order)].reshape(x.shape)
    return out, order, np.array([stream.advance()], np.int64)


@gradient_of("shuffle_batch")
def _unshuffle(x: Array, state: Array, d_out: Array, *_: Any, startup_seed: int) -> Any:
    order = _batch_order(x, state, startup_seed)[0]
    return {"X": d_out.reshape(len(order), -1)[order].reshape(x.shape)}
