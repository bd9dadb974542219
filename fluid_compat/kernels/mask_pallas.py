"""The gather and scatter kernels behind `mask_as`, for COO and CSR.

A program owns a run of stored values, whichever rows they lie in, so uneven rows cost nothing.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

from .mask import Pattern, Shape, extent

BLOCK = 512
_I32 = np.int32


def _find_rows(offsets_ref: Any, entry: Array) -> Array:
    """Count the rows that end at or before each entry, by binary search."""
    rows = offsets_ref.shape[0] - 1
    row = jnp.zeros_like(entry)
    for bit in reversed(range(rows.bit_length())):
        ahead = jnp.minimum(row + _I32(1 << bit), _I32(rows))
        row = jnp.where(offsets_ref[ahead].astype(jnp.int32) <= entry, ahead, row)
    return row


def _locate(refs: Any, pattern: Pattern, shape: Shape) -> tuple[Array, Array, Array, Array]:
    """Return this program's places among the values and in the array, each with its mask."""
    count, sizes, dense = extent(pattern, shape)
    width = _I32(math.prod(dense))
    lane = pl.program_id(0) * _I32(BLOCK) + lax.broadcasted_iota(jnp.int32, (BLOCK,), 0)
    live = lane < _I32(count * width)
    entry = jnp.minimum(lax.div(lane, width), _I32(count - 1))
    if len(refs) == 1:
        coordinates = [refs[0][entry + _I32(axis * count)] for axis in range(len(sizes))]
    else:
        coordinates = [_find_rows(refs[0], entry), refs[1][entry]]
        sizes = (math.prod(shape[:-1]), shape[-1])
    cell, inside = jnp.zeros_like(lane), live
    for coordinate, size in zip(coordinates, sizes):
        cell = cell * _I32(size) + coordinate.astype(jnp.int32)
        inside &= (coordinate >= 0) & (coordinate < size)
    return lane, live, jnp.where(inside, cell * width + lax.rem(lane, width), _I32(0)), inside


def _launch(
    kernel: Callable[..., None], arrays: list[Array], lanes: int, size: int, **options: Any
) -> Array:
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((size,), arrays[0].dtype),
        grid=(pl.cdiv(lanes, BLOCK),),
        compiler_params=triton.CompilerParams(num_warps=4, num_stages=1),
        **options,
    )(*(array.reshape(-1) for array in arrays))


def gather(x: Array, pattern: Pattern, *, interpret: bool) -> Array:
    """Compute what `mask.gather_reference` does, in one kernel."""
    count, _, dense = extent(pattern, x.shape)

    def kernel(x_ref: Any, *refs: Any) -> None:
        *pattern_refs, out_ref = refs
        lane, live, position, inside = _locate(pattern_refs, pattern, x.shape)
        found = x_ref[position]
        triton.store(out_ref.at[lane], jnp.where(inside, found, jnp.zeros_like(found)), mask=live)

    lanes = count * math.prod(dense)
    values = _launch(kernel, [x, *pattern], lanes, lanes, name="mask_as", interpret=interpret)
    return values.reshape(count, *dense)


def scatter(values: Array, pattern: Pattern, *, shape: Shape, interpret: bool) -> Array:
    """Compute what `mask.scatter_reference` does, in one kernel over an array of zeros."""

    def kernel(_zeros_ref: Any, values_ref: Any, *refs: Any) -> None:
        *pattern_refs, out_ref = refs
        lane, _, position, inside = _locate(pattern_refs, pattern, shape)
        update = triton.load(values_ref.at[lane], mask=inside, other=0.0).astype(out_ref.dtype)
        if interpret:  # The interpreter's atomic add takes no mask, and loses repeated addresses.
            jax.ref.addupdate(out_ref, position, update)
        else:
            triton.atomic_add(out_ref, position, update, mask=inside)

    # Not every GPU adds 16-bit floats atomically.
    zeros = jnp.zeros(math.prod(shape), jnp.promote_types(values.dtype, jnp.float32))
    options = {"name": "mask_as_grad", "interpret": interpret, "input_output_aliases": {0: 0}}
    out = _launch(kernel, [zeros, values, *pattern], values.size, zeros.size, **options)
    return out.reshape(shape).astype(values.dtype)
