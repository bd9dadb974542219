"""Ops that map ids to other ids: by a hash, or to their place in a shard."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array
from .base import check_range, like_first, op

# The five primes of XXH64. The xxhash package cannot be traced, and would split the step.
P1, P2, P3, P4, P5 = np.array(
    [
        0x9E3779B185EBCA87,
        0xC2B2AE3D27D4EB4F,
        0x165667B19E3779F9,
        0x85EBCA77C2B2AE63,
        0x27D4EB2F165667C5,
    ],
    np.uint64,
)


def _rotated(value: Array, bits: int) -> Array:
    return value << bits | value >> (64 - bits)


def _mixed(state: Array, word: Array) -> Array:
    return _rotated(state + word * P2, 31) * P1


def _xxh64(halves: list[Array], seed: Array) -> Array:
    """The hash of a message given as 32-bit pieces, each held in an array of uint64."""
    words = [low | high << 32 for low, high in zip(halves[::2], halves[1::2])]
    striped, state = len(words) // 4 * 4, seed + P5
    if striped:
        lanes = [seed + P1 + P2, seed + P2, seed, seed - P1]
        for index, word in enumerate(words[:striped]):
            lanes[index % 4] = _mixed(lanes[index % 4], word)
        state = sum(map(_rotated, lanes, (1, 7, 12, 18)))
        for lane in lanes:
            state = (state ^ _mixed(0, lane)) * P1 + P4
    state += 4 * len(halves)
    for word in words[striped:]:
        state = _rotated(state ^ _mixed(0, word), 27) * P1 + P4
    if len(halves) % 2:
        state = _rotated(state ^ halves[-1] * P1, 23) * P2 + P3
    state = (state ^ state >> 33) * P2
    state = (state ^ state >> 29) * P3
    return state ^ state >> 32


@op("hash", lod="X", rowwise="X")
def hash_rows(x: Array, *, num_hash: int = 1, mod_by: int = 100000) -> Array:
    if x.ndim != 2 or x.dtype not in (np.int32, np.int64):
        raise TypeError("it takes a matrix of int32 or int64")
    halves = jax.lax.bitcast_convert_type(x, np.uint32).reshape(
        len(x), x.shape[1] * x.dtype.itemsize // 4, 1
    )
    hashes = _xxh64(
        list(halves.astype(np.uint64).swapaxes(0, 1)), jnp.arange(num_hash, dtype=np.uint64)
    )
    return (hashes % np.uint64(mod_by)).astype(x.dtype)[..., None]


@op("shard_index", infer=like_first, lod="X", rowwise="X")
def shard_index(
    x: Array, *, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Array:
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_id must be in [0, {nshards}), but it is {shard_id}")
    check_range(x, index_num, "index")
    size = -(-index_num // nshards)
    return jnp.where(x // size == shard_id, x % size, ignore_value)
