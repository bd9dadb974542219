"""Tensors whose row count is data: LoD tensors, and what is computed from them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from .spec import Array, Value

SMALLEST_BUCKET = 32


def bucket(count: int) -> int:
    """The capacity for `count` rows: 32, 48, 64, 96, 128 and so on."""
    if count <= SMALLEST_BUCKET:
        return SMALLEST_BUCKET
    power = 1 << (int(count) - 1).bit_length()
    return power * 3 // 4 if count <= power * 3 // 4 else power


def resize_rows(data: Array, capacity: int, mode: str = "constant") -> Array:
    """Cut or pad the first axis to `capacity`."""
    if capacity <= data.shape[0]:
        return data[:capacity] if capacity < data.shape[0] else data
    xp = np if isinstance(data, np.ndarray) else jnp
    return xp.pad(data, [(0, capacity - data.shape[0])] + [(0, 0)] * (data.ndim - 1), mode)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Ragged:
    """The first `rows` rows of `data` are real. The rest may hold anything, NaN included.

    `offsets` has one int32 array per LoD level, outermost first, and may be empty. The outermost
    level has its true length; inner levels are padded by repeating their last offset. `exact`
    promises that nothing is padded.
    """

    data: Array
    rows: Array
    offsets: tuple[Array, ...] = ()
    exact: bool = dataclasses.field(default=False, metadata={"static": True})

    @classmethod
    def from_lod(cls, data: Array, lod: Sequence[Sequence[int]]) -> Ragged:
        """An exact value, from all of its rows and Paddle's offsets."""
        offsets = tuple(np.asarray(level, np.int32) for level in lod)
        return cls(data, np.asarray(data.shape[0], np.int32), offsets, exact=True)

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

    def with_data(self, data: Array) -> Ragged:
        return Ragged(data, self.rows, self.offsets, self.exact)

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
        for level in self.offsets:
            levels.append(np.asarray(level)[: levels[-1][-1] + 1 if levels else None].tolist())
        return levels

    def trimmed(self) -> Ragged:
        """The exact value, in NumPy. Only on the host."""
        return Ragged.from_lod(np.asarray(self.data)[: int(self.rows)], self.lod())

    def padded(self) -> Ragged:
        """An exact value padded to its bucket, so that nearby sizes share compiled code."""
        if not self.exact:
            return self
        outer = [np.asarray(level, np.int32) for level in self.offsets]
        inner = [resize_rows(level, bucket(len(level) - 1) + 1, "edge") for level in outer[1:]]
        data = resize_rows(np.asarray(self.data), bucket(self.shape[0]))
        return Ragged(data, np.asarray(self.rows, np.int32), (*outer[:1], *inner))


def data_of(value: Value) -> Array:
    """The array of a dense or a ragged value."""
    return value.data if isinstance(value, Ragged) else value
