"""Embeddings of a sequence's n-grams, cut from one long vector at hashed places."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value, bucket
from .base import op
from .sequence_layout import from_lengths, positions, room, rows_at, sequence_count, sequences

# The primes of XXH32. The xxhash package cannot be traced, and would split the step.
P1, P2, P3, P4, P5 = np.array([2654435761, 2246822519, 3266489917, 668265263, 374761393], np.uint32)


def _turned(value: Array, bits: int) -> Array:
    return value << bits | value >> (32 - bits)


def _xxh32(words: list[Array], seed: Array) -> Array:
    striped, state = len(words) // 4 * 4, seed + P5
    if striped:
        lanes = [seed + P1 + P2, seed + P2, seed, seed - P1]
        for index, word in enumerate(words[:striped]):
            lanes[index % 4] = _turned(lanes[index % 4] + word * P2, 13) * P1
        state = sum(map(_turned, lanes, (1, 7, 12, 18)))
    state += 4 * len(words)
    for word in words[striped:]:
        state = _turned(state + word * P3, 17) * P4
    state = (state ^ state >> 15) * P2
    state = (state ^ state >> 13) * P3
    return state ^ state >> 16


# Training is refused: there, Paddle's gradient op rewrites the weights behind the optimizer.
@op(
    "pyramid_hash",
    "X W WhiteList? BlackList?",
    "Out DropPos X_Temp_Out",
    infer=lambda x, w, *_, num_emb, **__: (
        Spec((-1, num_emb), w.dtype, 1),
        None,
        w.with_shape(x.shape),
    ),
    ragged="X",
    differentiable=False,
    ignore="black_list_len white_list_len lr seed distribute_update_vars",
    choices={"use_filter": (False,), "is_training": (0,)},
)
def pyramid_hash(
    x: Value,
    weight: Array,
    *_: Array,
    num_emb: int = 0,
    space_len: int = 0,
    pyramid_layer: int = 2,
    rand_len: int = 0,
    drop_out_percent: float = 0.0,
    is_training: int = 0,
    use_filter: bool = True,
) -> Ragged:
    if rand_len < 1 or num_emb % rand_len or weight.size != space_len + rand_len:
        raise ValueError(
            "rand_len must divide num_emb, and W must hold space_len + rand_len numbers"
        )
    sizes, lengths = np.arange(2, pyramid_layer + 1), sequences(x).lengths()
    words = jax.lax.bitcast_convert_type(x.data.reshape(-1, 1).astype(np.float32), np.uint32)
    seeds = jnp.arange(0, num_emb, rand_len, dtype=np.uint32)
    hashes = [_xxh32([jnp.roll(words, -k, 0) for k in range(size)], seeds) for size in sizes]

    # A sequence gives one run of rows for each size of n-gram, or else a row of zeros.
    blank = (lengths < 2) & (np.arange(len(lengths)) < sequence_count(x))
    runs = jnp.column_stack([jnp.maximum(lengths[:, None] - sizes + 1, 0), blank])
    capacity = bucket(x.shape[0] * len(sizes) + len(lengths))
    run, place, _ = positions(from_lengths(room(capacity), runs.ravel()))
    owner, level = jnp.divmod(run, pyramid_layer)
    source = level * x.shape[0] + rows_at(x.offsets[0], owner) + place
    starts = rows_at(jnp.concatenate(hashes), source) % np.uint32(space_len)
    pieces = jnp.ravel(weight)[starts[..., None] + np.arange(rand_len)].reshape(capacity, num_emb)
    out = jnp.where((level < len(sizes))[:, None], pieces * drop_out_percent, 0)
    return x.with_lengths(out, runs.sum(1))
