"""The Gumbel-softmax kernels.

A program owns a few rows. A short row is read once and stays in registers. A long one is read in
two sweeps, and its noise is computed in each, so that noise never goes to memory. Arrays are
addressed flat, so any axis works without a transpose.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

from .noise import gumbel_at

TILE = 2048
_I32 = np.int32


@dataclasses.dataclass(frozen=True)
class _Tiling:
    """How the rows along one axis are cut into tiles of `height` by `width`."""

    rows: int
    length: int
    stride: int
    height: int
    width: int

    @classmethod
    def of(cls, shape: tuple[int, ...], axis: int) -> "_Tiling":
        length, stride = shape[axis], math.prod(shape[axis + 1 :])
        rows = math.prod(shape) // length
        # With a stride, neighbours in memory lie in different rows, so a tile needs many rows.
        width = min(pl.next_power_of_2(length), TILE // min(pl.next_power_of_2(stride), 32))
        return cls(rows, length, stride, min(TILE // width, pl.next_power_of_2(rows)), width)

    def locate(self, program: Array, step: Any) -> tuple[Array, Array, Array]:
        """Return the columns of a program's tile, their flat positions, and which exist."""
        shape = (self.height, self.width)
        row = program * _I32(self.height) + lax.broadcasted_iota(jnp.int32, shape, 0)
        column = step * _I32(self.width) + lax.broadcasted_iota(jnp.int32, shape, 1)
        stride = _I32(self.stride)
        position = (lax.div(row, stride) * _I32(self.length) + column) * stride
        position += lax.rem(row, stride)
        live = (row < _I32(self.rows)) & (column < _I32(self.length))
        # Past the end, an idle lane shares its address with no live one.
        return column, jnp.where(live, position, _I32(self.rows * self.length)), live

    def two_sweeps(
        self,
        read: Callable[[Array, Array, Array], Any],
        summarise: Callable[[Any, Any], Any],
        start: Any,
        write: Callable[[Any, Any], None],
    ) -> None:
        """Fold `summarise` over the rows' tiles, then `write` each tile with the summary."""
        program, steps = pl.program_id(0), pl.cdiv(self.length, self.width)

        def tile_at(step: Any) -> Any:
            return read(*self.locate(program, step))

        if steps == 1:
            tile = tile_at(_I32(0))
            write(tile, summarise(tile, start))
            return
        bounds = jnp.int32(0), jnp.int32(steps)
        summary = lax.fori_loop(*bounds, lambda step, past: summarise(tile_at(step), past), start)
        lax.fori_loop(*bounds, lambda step, _: write(tile_at(step), summary), None)

    def launch(
        self, kernel: Callable[..., None], name: str, outputs: int, interpret: bool, *arrays: Array
    ) -> tuple[Array, ...]:
        """Run `kernel` over all rows; each output is shaped and typed like the first array."""
        like = arrays[0]
        results = pl.pallas_call(
            kernel,
            out_shape=[jax.ShapeDtypeStruct((like.size,), like.dtype)] * outputs,
            grid=(pl.cdiv(self.rows, self.height),),
            compiler_params=triton.CompilerParams(num_warps=8, num_stages=1),
            interpret=interpret,
            name=name,
        )(*(array.reshape(-1) for array in arrays))
        return tuple(result.reshape(like.shape) for result in results)


def forward(
    x: Array, sharpness: Array, seed: Array, *, axis: int, kinds: tuple[str, ...], interpret: bool
) -> tuple[Array, ...]:
    """Compute what `gumbel.forward_reference` does, in one kernel."""
    tiling, dtype = _Tiling.of(x.shape, axis), sharpness.dtype
    lowest = dtype.type(-np.inf)

    def kernel(x_ref: Any, sharpness_ref: Any, seed_ref: Any, *out_refs: Any) -> None:
        sharpness, first, second = sharpness_ref[0], seed_ref[0], seed_ref[1]

        def read(column: Array, position: Array, live: Array) -> Any:
            logits = triton.load(x_ref.at[position], mask=live, other=0.0).astype(dtype)
            scores = logits + gumbel_at(position, first, second, dtype)
            return column, position, live, jnp.where(live, scores, lowest)

        def summarise(tile: Any, so_far: Any) -> Any:
            column, _, _, scores = tile
            peak, total, winner = so_far
            top = scores.max(axis=1)
            best = jnp.where(scores == top[:, None], column, _I32(tiling.length)).min(axis=1)
            new_peak = jnp.maximum(peak, top)
            # Until a finite score turns up, subtracting the peak would give NaN.
            base = jnp.where(new_peak == lowest, dtype.type(0), new_peak)
            total *= jnp.exp((peak - base) * sharpness)
            total += jnp.exp((scores - base[:, None]) * sharpness).sum(axis=1)
            return new_peak, total, jnp.where(top > peak, best, winner)

        def write(tile: Any, summary: Any) -> None:
            column, position, live, scores = tile
            peak, total, winner = (value[:, None] for value in summary)
            for kind, out_ref in zip(kinds, out_refs):
                if kind == "soft":
                    out = jnp.exp((scores - peak) * sharpness) * (1 / total)
                else:  # The total is NaN or 0 in a row with no finite peak, which gives column 0.
                    out = (column == jnp.where(total > 0, winner, _I32(0))).astype(dtype)
                triton.store(out_ref.at[position], out.astype(x.dtype), mask=live)

        start = tuple(jnp.full(tiling.height, v) for v in (lowest, dtype.type(0), _I32(0)))
        tiling.two_sweeps(read, summarise, start, write)

    return tiling.launch(kernel, "gumbel_softmax", len(kinds), interpret, x, sharpness, seed)


def backward(soft: Array, cotangent: Array, scale: Array, *, axis: int, interpret: bool) -> Array:
    """Compute what `gumbel.backward_reference` does, in one kernel."""
    tiling, dtype = _Tiling.of(soft.shape, axis), scale.dtype

    def kernel(soft_ref: Any, cotangent_ref: Any, scale_ref: Any, out_ref: Any) -> None:
        scale = scale_ref[0]

        def read(_column: Array, position: Array, live: Array) -> Any:
            y, dy = (
                triton.load(ref.at[position], mask=live, other=0.0).astype(dtype)
                for ref in (soft_ref, cotangent_ref)
            )
            return position, live, y, dy

        def summarise(tile: Any, mean: Array) -> Array:
            _, _, y, dy = tile
            return mean + (y * dy).sum(axis=1)

        def write(tile: Any, mean: Array) -> None:
            position, live, y, dy = tile
            out = y * (dy - mean[:, None]) * scale
            triton.store(out_ref.at[position], out.astype(soft.dtype), mask=live)

        tiling.two_sweeps(read, summarise, jnp.zeros(tiling.height, dtype), write)

    return tiling.launch(kernel, "gumbel_softmax_grad", 1, interpret, soft, cotangent, scale)[0]
