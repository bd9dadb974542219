"""The gather and scatter kernels behind `mask_as`, for COO and CSR.

A program owns a run of stored values, whichever rows they lie in, so uneven rows cost nothing.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl

from .mask import Pattern, Shape, extent
from .tiles import THREADS, Tile

BLOCK = 4 * THREADS
_I32 = np.int32


def _find_rows(tile: Tile, offsets_ref: Any, entry: Array, live: Array) -> Array:
    """Count the rows that end at or before each entry, by binary search."""
    rows = offsets_ref.shape[0] - 1
    row = entry * _I32(0)
    for bit in reversed(range(rows.bit_length())):
        ahead = jnp.minimum(row + _I32(1 << bit), _I32(rows))
        row = jnp.where(tile.load(offsets_ref, ahead, live).astype(jnp.int32) <= entry, ahead, row)
    return row


def _locate(tile: Tile, refs: Any, pattern: Pattern, shape: Shape) -> tuple[Array, ...]:
    """Return this program's places among the values and in the array, each with its mask."""
    count, sizes, dense = extent(pattern, shape)
    width = _I32(math.prod(dense))
    lane = tile.program() * _I32(BLOCK) + tile.index(1)
    live = lane < _I32(count * width)
    entry = lax.div(lane, width)
    if len(refs) == 1:
        coordinates = [
            tile.load(refs[0], entry + _I32(at * count), live) for at in range(len(sizes))
        ]
    else:
        coordinates = [_find_rows(tile, refs[0], entry, live), tile.load(refs[1], entry, live)]
        sizes = (math.prod(shape[:-1]), shape[-1])
    cell, inside = lane * _I32(0), live
    for coordinate, size in zip(coordinates, sizes):
        cell = cell * _I32(size) + coordinate.astype(jnp.int32)
        inside &= (coordinate >= 0) & (coordinate < size)
    return lane, live, cell * width + lax.rem(lane, width), inside


def gather(x: Array, pattern: Pattern, *, tile_type: type[Tile]) -> Array:
    """Compute what `mask.gather_reference` does, in one kernel."""
    count, _, dense = extent(pattern, x.shape)

    def mask_as(tile: Tile, x_ref: Any, *refs: Any) -> None:
        *pattern_refs, out_ref = refs
        lane, live, position, inside = _locate(tile, pattern_refs, pattern, x.shape)
        tile.store(out_ref, lane, tile.load(x_ref, position, inside), live)

    values = jax.ShapeDtypeStruct((count, *dense), x.dtype)
    tile = tile_type((1, BLOCK), (1, THREADS))
    return tile.launch(mask_as, pl.cdiv(values.size, BLOCK), [x, *pattern], [values])[0]


def scatter(values: Array, pattern: Pattern, *, shape: Shape, tile_type: type[Tile]) -> Array:
    """Compute what `mask.scatter_reference` does, in one kernel over an array of zeros."""

    def mask_as_grad(tile: Tile, values_ref: Any, *refs: Any) -> None:
        *pattern_refs, out_ref = refs
        lane, live, position, inside = _locate(tile, pattern_refs, pattern, shape)
        tile.add(out_ref, position, tile.load(values_ref, lane, live).astype(out_ref.dtype), inside)

    # A 16-bit sum of many repeated entries would round at each one.
    zeros = jnp.zeros(shape, jnp.promote_types(values.dtype, jnp.float32))
    tile = tile_type((1, BLOCK), (1, THREADS))
    total = tile.accumulate(mask_as_grad, pl.cdiv(values.size, BLOCK), [values, *pattern], zeros)
    return total.astype(values.dtype)
