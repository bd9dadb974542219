"""A computation as one XLA call, with its pullback as another.

On small tensors the call costs more than the arithmetic. So only a flat list of new arrays crosses
into and out of XLA, and all the structure is worked out once, while tracing.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from ...ops.base.checks import Flag, collecting
from ...ops.base.computation import Computation
from ...ops.base.settings import paddle_numerics
from ...runtime.compiling import deterministic_options
from ...values import Array, Ragged, Value, is_floating
from ...values.sparse import Sparse

# Below this many elements, handing work to XLA's other threads takes longer than doing it.
SMALL = 2**15
_ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

# Takes the gradient of each output that has floats, and gives those of the wanted inputs.
Pullback = Callable[[list[Array]], list[Value]]
Results = tuple[list[Value], list[Flag], Pullback | None]


def numbers_of(value: Value) -> Array:
    """The array that holds a value's numbers, and that its gradient is shaped like."""
    return value.data if type(value) in (Sparse, Ragged) else value


def _evaluated(
    computation: Computation, wanted: tuple[int, ...], inputs: list[Value], key: Array
) -> tuple[list[Value], list[Flag], Any]:
    def run(chosen: list[Value]) -> Any:
        given = dict(zip(wanted, chosen))
        with collecting() as flags:
            outputs = computation([given.get(i, value) for i, value in enumerate(inputs)], key)
        floats = [numbers_of(out) for out in outputs if out is not None and is_floating(out.dtype)]
        return floats, (outputs, flags)

    with paddle_numerics():
        if not wanted:
            outputs, flags = run([])[1]
            return outputs, flags, None
        _, transpose, (outputs, flags) = jax.vjp(run, [inputs[i] for i in wanted], has_aux=True)
    return outputs, flags, transpose


def uncompiled(
    computation: Computation, wanted: tuple[int, ...], inputs: list[Value], key: Array
) -> Results:
    """Run a computation primitive by primitive."""
    outputs, flags, transpose = _evaluated(computation, wanted, inputs, key)
    return outputs, flags, transpose and (lambda seeds: transpose(seeds)[0])


def _jit(function: Callable[..., Any], small: bool) -> Callable[..., Any]:
    one_thread = small and jax.default_backend() == "cpu"
    return jax.jit(
        function, compiler_options=_ONE_THREAD if one_thread else deterministic_options()
    )


@jax.tree_util.register_static
class _Layout:
    """Where each leaf of one trace's results is found: among the new arrays, then the inputs."""

    def __init__(self, results: Any, transpose: Any, inputs: list[Value], small: bool) -> None:
        leaves, self.structure = jax.tree.flatten(results)
        residuals, self.transpose_structure = jax.tree.flatten(transpose)
        old = jax.tree.leaves(inputs)
        # XLA would copy an array that is an input, or an output twice.
        new = {id(leaf): leaf for leaf in leaves + residuals if all(leaf is not x for x in old)}
        self.new = list(new.values())
        places = {id(leaf): place for place, leaf in enumerate(self.new + old)}
        self.leaves = [places[id(leaf)] for leaf in leaves]
        self.residuals = [places[id(leaf)] for leaf in residuals]
        self.reads_inputs = any(place >= len(new) for place in self.leaves + self.residuals)
        # Outside `jit`, mask_as can build its dense gradient in NumPy's faster memory.
        is_sparse = any(isinstance(output, Sparse) for output in results[0])
        self.pull = self._pull if is_sparse else _jit(self._pull, small)

    def _pull(self, residuals: list[Array], seeds: list[Array]) -> list[Value]:
        with paddle_numerics():
            return jax.tree.unflatten(self.transpose_structure, residuals)(seeds)[0]


class Compiled:
    """Runs a computation, and keeps the pullback for its `wanted` inputs."""

    def __init__(self, computation: Computation, wanted: tuple[int, ...], checked: bool) -> None:
        self.computation, self.wanted, self.checked = computation, wanted, checked
        self._calls = [
            _jit(functools.partial(self._trace, small), small) for small in (False, True)
        ]

    def _trace(self, small: bool, inputs: list[Value], key: Array) -> Any:
        outputs, flags, transpose = _evaluated(self.computation, self.wanted, inputs, key)
        layout = _Layout((outputs, flags if self.checked else []), transpose, inputs, small)
        new, layout.new = layout.new, []
        return new, layout

    def __call__(self, inputs: list[Value], key: Array) -> Results:
        with jax.enable_x64(True):
            arrays, layout = self._calls[_are_small(inputs)](inputs, key)
        if layout.reads_inputs:
            arrays += jax.tree.leaves(inputs)
        outputs, flags = layout.structure.unflatten([arrays[place] for place in layout.leaves])
        if not self.wanted:
            return outputs, flags, None
        return outputs, flags, functools.partial(layout.pull, [arrays[p] for p in layout.residuals])


def _are_small(values: Sequence[Value]) -> bool:
    return all(numbers_of(value).size <= SMALL for value in values)
