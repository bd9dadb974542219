"""What the kernels are written with: tiles of values, and memory at computed positions.

A kernel takes a `Tile` and flat references to its arrays. This module runs it in Pallas's
interpreter, and `mosaic` compiles the same function for a GPU.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl

THREADS, WARP = 128, 32
Kernel = Callable[..., None]


@dataclasses.dataclass(frozen=True)
class Tile:
    """The `shape` that one program works on, dealt out over `threads` along each axis.

    Every value in a kernel has that shape, or is a scalar.
    """

    shape: tuple[int, int]
    threads: tuple[int, int]

    def program(self) -> Array:
        return pl.program_id(0)

    def index(self, axis: int) -> Array:
        return lax.broadcasted_iota(jnp.int32, self.shape, axis)

    def along_rows(self, reduce: Callable[..., Array], values: Array) -> Array:
        """Reduce each row, and give the result to all of its columns."""
        return lax.broadcast_in_dim(reduce(values, (1,)), self.shape, (0,))

    def load(self, ref: Any, position: Array, where: Array) -> Array:
        """Zero stands where nothing is read."""
        return _selected(ref, position, where).get(mode="fill", fill_value=0)

    def store(self, ref: Any, position: Array, values: Array, where: Array) -> None:
        ref[...] = _selected(ref, position, where).set(values, mode="drop")

    def add(self, ref: Any, position: Array, values: Array, where: Array) -> None:
        """Add atomically, so a position may come any number of times."""
        ref[...] = _selected(ref, position, where).add(values, mode="drop")

    def launch(
        self, kernel: Kernel, programs: int, arrays: Sequence[Array], outputs: Sequence[Any]
    ) -> list[Array]:
        """Call `kernel(tile, *arrays, *outputs)` in each program, with every array flat."""
        flat = [jax.ShapeDtypeStruct((math.prod(out.shape),), out.dtype) for out in outputs]
        results = self._call(kernel, programs, [array.reshape(-1) for array in arrays], flat)
        return [result.reshape(out.shape) for result, out in zip(results, outputs)]

    def accumulate(
        self, kernel: Kernel, programs: int, arrays: Sequence[Array], total: Array
    ) -> Array:
        """As `launch`, with one output that starts as `total`."""
        flat = [array.reshape(-1) for array in arrays]
        return self._update(kernel, programs, flat, total.reshape(-1)).reshape(total.shape)

    def _call(
        self, kernel: Kernel, programs: int, arrays: list[Array], outputs: list[Any]
    ) -> Sequence[Array]:
        def body(*refs: Any) -> None:
            kernel(self, *refs)

        return pl.pallas_call(body, outputs, grid=(programs,), interpret=True)(*arrays)

    def _update(self, kernel: Kernel, programs: int, arrays: list[Array], total: Array) -> Array:
        def body(_initial: Any, *refs: Any) -> None:
            kernel(self, *refs)

        like = jax.ShapeDtypeStruct(total.shape, total.dtype)
        options: dict[str, Any] = {"input_output_aliases": {0: 0}, "interpret": True}
        return pl.pallas_call(body, like, grid=(programs,), **options)(total, *arrays)


def _selected(ref: Any, position: Array, where: Array) -> Any:
    return ref[...].at[jnp.where(where, position, ref.shape[0])]
