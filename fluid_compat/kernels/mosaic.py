"""Tiles on a GPU, through Pallas's Mosaic GPU back end.

Pallas moves whole, aligned blocks there. Rows of any length and sparse patterns need an address
for each element, so loads and stores are inlined Mosaic code.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, llvm, vector

from .tiles import WARP, Kernel, Tile


def _elements(array: Any) -> Iterator[Any]:
    """The values that one thread holds of a tile."""
    return (vector.extract(register, [], [0]) for register in array.registers.flat)


def _addresses(memory: Any, position: Any) -> Iterator[Any]:
    start, element = mgpu.utils.memref_ptr(memory), ir.MemRefType(memory.type).element_type
    return (mgpu.utils.getelementptr(start, [each], element) for each in _elements(position))


def _add(value: Any, address: Any) -> None:
    order = llvm.AtomicOrdering.monotonic
    llvm.atomicrmw(llvm.AtomicBinOp.fadd, address, value, order, syncscope="device")


class MosaicTile(Tile):
    @functools.cached_property
    def _layout(self) -> Any:
        """One element in each register. A warp's lanes run along a row first."""
        lane_columns = min(self.threads[1], WARP)
        lanes = WARP // lane_columns, lane_columns
        tiling = plgpu.Tiling((self.threads, lanes, (1, 1))).canonicalize()
        sizes = tiling.tile_shape(self.threads)
        # Mosaic names the tiled axes from the end, and takes none of size 1. Warps come first.
        axes = tuple(at - len(sizes) for at, size in enumerate(sizes) if size > 1)
        warps = len(axes) - sum(size > 1 for size in lanes)
        return plgpu.Layout.TILED(tiling, axes[:warps], axes[warps:], -1)

    def program(self) -> Array:
        return lax.axis_index("program")

    def index(self, axis: int) -> Array:
        return plgpu.layout_cast(super().index(axis), self._layout)

    def along_rows(self, reduce: Callable[..., Array], values: Array) -> Array:
        return plgpu.layout_cast(super().along_rows(reduce, values), self._layout)

    def load(self, ref: Any, position: Array, where: Array) -> Array:
        signed = mgpu.utils.is_signed(ref.dtype)

        @plgpu.inline_mgpu(
            arg_types=(plgpu.Layout.WG_SPLAT(()), self._layout, self._layout),
            return_type=plgpu.ShapeDtypeStruct(self.shape, ref.dtype, self._layout),
        )
        def gather(_context: Any, first: Any, position: Any, where: Any) -> Any:
            (memory,) = first.registers.item().owner.operands
            element, found = first.mlir_dtype, np.empty_like(position.registers)
            register, zero = ir.VectorType.get((1,), element), mgpu.c(0, element)
            for at, (address, wanted) in enumerate(
                zip(_addresses(memory, position), _elements(where))
            ):
                value = arith.select(wanted, llvm.load(element, address), zero)
                found.flat[at] = vector.broadcast(register, value)
            return mgpu.FragmentedArray(
                _registers=found, _layout=position.layout, _is_signed=signed
            )

        # Pallas assumes that inlined code writes to every reference it is given, and XLA would
        # then copy the input. So `gather` finds the memory through a read of its first element.
        # Idle lanes read that element too: with no branches, a thread's loads overlap.
        return gather(ref[0], lax.select(where, position, position * np.int32(0)), where)

    def store(self, ref: Any, position: Array, values: Array, where: Array) -> None:
        self._scatter(llvm.store, ref, position, values, where)

    def add(self, ref: Any, position: Array, values: Array, where: Array) -> None:
        self._scatter(_add, ref, position, values, where)

    def _scatter(self, write: Callable[[Any, Any], Any], ref: Any, *tiles: Array) -> None:
        @plgpu.inline_mgpu(arg_types=(plgpu.RefType(), *[self._layout] * 3))
        def scatter(_context: Any, memory: Any, position: Any, values: Any, where: Any) -> None:
            addresses = _addresses(memory, position)
            for value, address, wanted in zip(_elements(values), addresses, _elements(where)):
                with mgpu.when(wanted):
                    write(value, address)

        scatter(ref, *tiles)

    def _call(
        self, kernel: Kernel, programs: int, arrays: list[Array], outputs: list[Any]
    ) -> Sequence[Array]:
        options = plgpu.CompilerParams(
            # The hardware's float32 exp and log are good to about 2**-22, and far quicker.
            approx_math=all(array.dtype != np.float64 for array in arrays),
            lowering_semantics=plgpu.LoweringSemantics.Lane,
        )
        return pl.kernel(
            functools.partial(kernel, self),
            outputs,
            mesh=plgpu.Mesh(grid=(programs,), grid_names=("program",)),
            compiler_params=options,
            name=kernel.__name__,
        )(*arrays)

    def _update(self, kernel: Kernel, programs: int, arrays: list[Array], total: Array) -> Array:
        def in_place(total_ref: Any) -> None:
            @functools.wraps(kernel)
            def onto_total(tile: Tile, *refs: Any) -> None:
                kernel(tile, *refs, total_ref)

            self._call(onto_total, programs, arrays, [])

        return pl.run_state(in_place)(total)
