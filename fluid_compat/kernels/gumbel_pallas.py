"""The Gumbel-softmax kernels.

A row that fits in a tile is read once and stays in registers. A longer one is cut into pieces, so
that a few rows still fill the GPU: one kernel summarises each piece, and a second writes it from
the merged summaries. Each computes the noise, which never goes to memory. Arrays are addressed
flat, so any axis works without a transpose.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl

from .noise import gumbel_at
from .tiles import THREADS, Tile

# Elements for each thread: the usual number, and the most that keep a row in one tile.
USUAL_SHARE, LARGEST_SHARE = 8, 32
# A row has this many threads before any takes a second element: 32 bytes is one memory access.
FEWEST_ACROSS = 8
_I32 = np.int32


class _Places(NamedTuple):
    """Where a program's elements are, and which of them exist."""

    row: Array
    column: Array
    position: Array
    live: Array


@dataclasses.dataclass(frozen=True)
class _Rows:
    """The rows along one axis, and the tile that covers them."""

    count: int
    length: int
    stride: int
    tile: Tile

    @classmethod
    def of(cls, shape: tuple[int, ...], axis: int, tile_type: type[Tile]) -> "_Rows":
        length, stride = shape[axis], math.prod(shape[axis + 1 :])
        count = math.prod(shape) // length
        # With a stride, neighbours in memory lie in different rows, so a warp spans rows.
        down = min(pl.next_power_of_2(stride), FEWEST_ACROSS)
        across = max(pl.next_power_of_2(pl.cdiv(length, USUAL_SHARE)), FEWEST_ACROSS // down)
        across = min(across, pl.next_power_of_2(length), THREADS // down)
        share = pl.cdiv(length, across)
        if share > LARGEST_SHARE:
            share = 2 * USUAL_SHARE
        threads = THREADS // across, across
        height = threads[0] * max(USUAL_SHARE // share, 1)
        return cls(count, length, stride, tile_type((height, share * across), threads))

    @property
    def pieces(self) -> int:
        return pl.cdiv(self.length, self.tile.shape[1])

    def locate(self) -> _Places:
        tile, pieces = self.tile, _I32(self.pieces)
        row = lax.div(tile.program(), pieces) * _I32(tile.shape[0]) + tile.index(0)
        column = lax.rem(tile.program(), pieces) * _I32(tile.shape[1]) + tile.index(1)
        stride = _I32(self.stride)
        position = (lax.div(row, stride) * _I32(self.length) + column) * stride
        position += lax.rem(row, stride)
        live = (row < _I32(self.count)) & (column < _I32(self.length))
        return _Places(row, column, position, live)

    def map(
        self,
        name: str,
        arrays: Sequence[Array],
        read: Callable[..., Any],
        summarise: Callable[..., Sequence[Array]],
        merge: Callable[..., Sequence[Array]],
        finish: Callable[..., Sequence[Array]],
        summary_dtypes: Sequence[Any],
        outputs: int,
    ) -> list[Array]:
        """Return `finish(read(places, *refs), *summary)`, shaped and typed like the first array.

        `summarise` reduces what was read of a tile's rows. `merge` joins the summaries of a row's
        pieces, each an array of rows by pieces.
        """
        inputs, like = len(arrays), arrays[0]
        programs = pl.cdiv(self.count, self.tile.shape[0]) * self.pieces

        def summarise_pieces(tile: Tile, *refs: Any) -> None:
            places = self.locate()
            slot = places.row * _I32(self.pieces) + lax.rem(tile.program(), _I32(self.pieces))
            is_first = places.live & (tile.index(1) == 0)
            for ref, value in zip(refs[inputs:], summarise(read(places, *refs[:inputs]))):
                tile.store(ref, slot, value, is_first)

        def write(tile: Tile, *refs: Any) -> None:
            places = self.locate()
            seen, exists = read(places, *refs[:inputs]), places.row < _I32(self.count)
            merged = [tile.load(ref, places.row, exists) for ref in refs[inputs:-outputs]]
            summary = merged or summarise(seen)
            for ref, value in zip(refs[-outputs:], finish(seen, *summary)):
                tile.store(ref, places.position, value.astype(like.dtype), places.live)

        summarise_pieces.__name__, write.__name__ = f"{name}_summaries", name
        if self.pieces > 1:
            parts = [jax.ShapeDtypeStruct((self.count, self.pieces), d) for d in summary_dtypes]
            arrays = [*arrays, *merge(*self.tile.launch(summarise_pieces, programs, arrays, parts))]
        return self.tile.launch(write, programs, arrays, [like] * outputs)


def forward(
    x: Array,
    sharpness: Array,
    seed: Array,
    *,
    axis: int,
    kinds: tuple[str, ...],
    tile_type: type[Tile],
) -> tuple[Array, ...]:
    """Compute what `gumbel.forward_reference` does."""
    rows, dtype = _Rows.of(x.shape, axis, tile_type), sharpness.dtype
    tile, lowest, beyond = rows.tile, dtype.type(-np.inf), _I32(rows.length)

    def weights(scores: Array, peak: Array, sharpness: Array) -> Array:
        # In a piece with no finite score, subtracting the peak would give NaN.
        return jnp.exp((scores - jnp.where(peak == lowest, dtype.type(0), peak)) * sharpness)

    def read(places: _Places, x_ref: Any, sharpness_ref: Any, seed_ref: Any) -> Any:
        noise = gumbel_at(places.position, seed_ref[0], seed_ref[1], dtype)
        scores = tile.load(x_ref, places.position, places.live).astype(dtype) + noise
        return jnp.where(places.live, scores, lowest), places.column, sharpness_ref[0]

    def summarise(seen: Any) -> Sequence[Array]:
        scores, column, sharpness = seen
        peak = tile.along_rows(lax.reduce_max, scores)
        total = tile.along_rows(lax.reduce_sum, weights(scores, peak, sharpness))
        if "hard" not in kinds:
            return peak, total
        winner = tile.along_rows(lax.reduce_min, jnp.where(scores == peak, column, beyond))
        return peak, total, winner

    def merge(peaks: Array, totals: Array, *winners: Array) -> Sequence[Array]:
        peak = peaks.max(1, keepdims=True)
        total = (totals * weights(peaks, peak, sharpness)).sum(1)
        return peak, total, *(jnp.where(peaks == peak, each, beyond).min(1) for each in winners)

    def finish(seen: Any, peak: Array, total: Array, *winner: Array) -> Sequence[Array]:
        scores, column, sharpness = seen
        samples = {}
        if "soft" in kinds:
            samples["soft"] = weights(scores, peak, sharpness) * (1 / total)
        if "hard" in kinds:  # The total is NaN or 0 in a row with no finite peak: column 0.
            is_winner = column == jnp.where(total > 0, winner[0], _I32(0))
            samples["hard"] = jnp.where(is_winner, dtype.type(1), dtype.type(0))
        return [samples[kind] for kind in kinds]

    summary = [dtype, dtype] + [_I32] * ("hard" in kinds)
    steps = read, summarise, merge, finish
    return tuple(rows.map("gumbel_softmax", (x, sharpness, seed), *steps, summary, len(kinds)))


def backward(
    soft: Array, cotangent: Array, scale: Array, *, axis: int, tile_type: type[Tile]
) -> Array:
    """Compute what `gumbel.backward_reference` does."""
    rows, dtype = _Rows.of(soft.shape, axis, tile_type), scale.dtype

    def read(places: _Places, soft_ref: Any, cotangent_ref: Any, scale_ref: Any) -> Any:
        y, dy = (
            rows.tile.load(ref, places.position, places.live).astype(dtype)
            for ref in (soft_ref, cotangent_ref)
        )
        return y, dy, scale_ref[0]

    def summarise(seen: Any) -> Sequence[Array]:
        y, dy, _ = seen
        return [rows.tile.along_rows(lax.reduce_sum, y * dy)]

    def finish(seen: Any, mean: Array) -> Sequence[Array]:
        y, dy, scale = seen
        return [y * (dy - mean) * scale]

    steps = read, summarise, lambda parts: [parts.sum(1)], finish
    return rows.map("gumbel_softmax_grad", (soft, cotangent, scale), *steps, [dtype], 1)[0]
