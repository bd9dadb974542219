"""Tensors whose row count is data: LoD tensors, and what is computed from them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import devices
from .buckets import bucket
from .spec import Array, Value


def resize_rows(data: Array, capacity: int, mode: str = "constant") -> Array:
    """Cut or pad the first axis to `capacity`."""
    spare: Any = capacity - data.shape[0]
    if jax.export.is_symbolic_dim(spare) and mode == "edge":
        return jnp.take(data, jnp.arange(capacity), 0, mode="clip")
    if jax.export.is_symbolic_dim(spare):
        ends: Any = [(0, spare, 0)] + [(0, 0, 0)] * (data.ndim - 1)
        return jax.lax.pad(data, np.zeros((), data.dtype), ends)
    if spare <= 0:
        return data[:capacity] if spare else data
    if isinstance(data, jax.core.Tracer) or devices.is_remote(data):
        return jnp.pad(data, [(0, spare)] + [(0, 0)] * (data.ndim - 1), mode)
    # In NumPy where it can be, because JAX would compile for each pair of sizes.
    grown = np.empty((capacity, *data.shape[1:]), data.dtype)
    grown[:-spare] = data
    grown[-spare:] = grown[-spare - 1] if mode == "edge" else 0
    return grown


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Ragged:
    """The first `rows` rows of `data` are real. The rest may hold anything, NaN included.

    `offsets` has one int32 array per LoD level, outermost first, and may be empty. Inner levels are
    padded with empty sequences. So is the outermost if `sequences` gives its true count, as when a
    loop's batch shrinks. `exact` promises that nothing is padded.
    """

    data: Array
    rows: Array
    offsets: tuple[Array, ...] = ()
    exact: bool = dataclasses.field(default=False, metadata={"static": True})
    sequences: Array | None = None

    @classmethod
    def from_lod(cls, data: Array, lod: Sequence[Sequence[int]]) -> Ragged:
        """An exact value, from all of its rows and Paddle's offsets."""
        offsets = tuple(
            n.astype(np.int32) if isinstance(n, jax.core.Tracer) else np.asarray(n, np.int32)
            for n in lod
        )
        xp = jnp if jax.export.is_symbolic_dim(data.shape[0]) else np
        return cls(data, xp.asarray(data.shape[0]).astype(np.int32), offsets, exact=True)

    @property
    def shape(self) -> tuple[int, ...]:
        """The padded shape."""
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def slots(self) -> int:
        """How many innermost sequences it has room for."""
        return self.offsets[-1].shape[0] - 1

    def with_data(self, data: Array) -> Ragged:
        return Ragged(data, self.rows, self.offsets, self.exact, self.sequences)

    def with_lengths(self, data: Array, lengths: Array) -> Ragged:
        """Other rows for the same innermost sequences, which now have these lengths."""
        ends = jnp.cumsum(lengths, dtype=np.int32)
        offsets = jnp.concatenate([jnp.zeros(1, np.int32), ends])
        return Ragged(data, offsets[-1], (*self.offsets[:-1], offsets), False, self.sequences)

    def per_sequence(self, data: Array) -> Value:
        """A value with one row of `data` for each innermost sequence, and one level less."""
        if len(self.offsets) > 1:
            outer = self.offsets[:-1]
            return Ragged(data, outer[-1][-1], outer, self.exact, self.sequences)
        return data if self.sequences is None else Ragged(data, self.sequences)

    def lengths(self, level: int = -1) -> Array:
        """The length of each sequence of a level; 0 for those that are padding."""
        return self.offsets[level][1:] - self.offsets[level][:-1]

    def segments(self) -> Array:
        """Each row's innermost sequence. A padding row gets one past the last."""
        ends = jnp.zeros(self.shape[0], np.int32).at[self.offsets[-1][1:]].add(1, mode="drop")
        return jnp.cumsum(ends, dtype=np.int32)

    def mask(self) -> Array:
        """True on real rows, shaped to broadcast against `data`."""
        real = jnp.arange(self.shape[0], dtype=np.int32) < self.rows
        return real.reshape(-1, *[1] * (self.ndim - 1))

    def filled(self, value: Array = 0) -> Array:
        """`data` with `value` in the padding. No gradient reaches the padding."""
        if self.exact:
            return self.data
        return jnp.where(self.mask(), self.data, jnp.asarray(value, self.dtype))

    def harmless(self) -> Array:
        """`data` with the first row in the padding, which suits any op that the real rows suit."""
        if self.exact:
            return self.data
        first = jax.lax.stop_gradient(self.data[:1])
        return self.filled(jnp.where(self.rows > 0, first, jnp.zeros_like(first)))

    def lod(self) -> list[list[int]]:
        """Paddle's offsets. Only on the host."""
        levels: list[list[int]] = []
        count = None if self.sequences is None else int(self.sequences)
        for level in self.offsets:
            levels.append(np.asarray(level)[: None if count is None else count + 1].tolist())
            count = levels[-1][-1]
        return levels

    def trimmed(self) -> Ragged:
        """The exact value, in NumPy. Only on the host."""
        return Ragged.from_lod(np.asarray(self.data)[: int(self.rows)], self.lod())

    def padded(self, capacities: Sequence[int] = ()) -> Ragged:
        """With room for this many rows, and then this many offsets at each inner level.

        By default an exact value goes to its buckets, and a padded one stays as it is.
        """
        levels = self.offsets[1:]
        if not capacities and not self.exact:
            return self
        rows, *inner = capacities or [bucket(self.shape[0]), *(bucket(len(n)) for n in levels)]
        offsets = (*self.offsets[:1], *(resize_rows(*pair, "edge") for pair in zip(levels, inner)))
        return Ragged(resize_rows(self.data, rows), self.rows, offsets, False, self.sequences)


def data_of(value: Value) -> Array:
    """The array of a dense or a ragged value."""
    return value.data if isinstance(value, Ragged) else value
