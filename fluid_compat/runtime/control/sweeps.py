"""A cell's passes over all its steps, forwards and backwards, each as one loop of XLA's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...errors import FluidError
from ...ir import Reverse, Routine
from ...ops.base.checks import report
from ...ops.base.computation import Computation
from ...ops.base.gradient import zeros_like
from ...ops.base.rows import NeedsHost
from ...values import Array, Ragged, Value, data_of, layout
from ..evaluation import Env, Evaluator, plain
from .body import first_failures, key_at, passing
from .cell import Cell


class CannotSweep(FluidError):
    """The cell needs the host, or a memory changes its shape."""


class Steps(NamedTuple):
    """What a cell reads, by value. `items` are stacked, and the first `count` of each are real."""

    count: Array
    constants: Env
    items: Env


def _item(stacked: Any, step: Array) -> Any:
    return jax.tree.map(lambda leaf: jax.lax.dynamic_index_in_dim(leaf, step, 0, False), stacked)


def _with_item(stacked: Any, step: Array, item: Any) -> Any:
    return jax.tree.map(lambda leaf, new: leaf.at[step].set(new), stacked, item)


def _room_for(items: Any, steps: Steps) -> Any:
    capacity = jax.tree.leaves(steps.items)[0].shape[0]
    return jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), items)


def as_gradient_of(value: Value, data: Array) -> Value:
    return value.with_data(data) if isinstance(value, Ragged) else data


class Sweep(Computation):
    """Its one input and its one output are trees. It runs `routine` at each step."""

    has_body = True

    def __init__(self, cell: Cell, routine: Routine) -> None:
        # The runtime looks in `body` for the ops that a failed check or a cache entry concerns.
        self.cell, self.routine, self.body = cell, routine, self
        self.random = routine.random

    def fingerprint(self) -> Any:
        return self.name, self.cell.reads, self.cell.writes

    def _evaluated(self, env: Env, key: Array, step: Array) -> Evaluator:
        evaluator = Evaluator(self.routine, env, key_at(key, step))
        try:
            evaluator.trace(in_body=True)
        except NeedsHost:
            raise CannotSweep from None
        return evaluator


class Forwards(Sweep):
    """From the steps and each memory's first item, to the memories read and the items written."""

    name = "while"

    def __init__(self, cell: Cell) -> None:
        super().__init__(cell, cell.routine)

    def _remembered(self, written: dict[str, Value]) -> Env:
        """The items that the next step reads. Those that it shrinks all have a row count."""
        found = {}
        for name in self.cell.memories:
            read, item = self.cell.reads[name], written[name]
            if read.table is not None and not isinstance(item, Ragged):
                item = Ragged(item, jnp.int32(item.shape[0]))
            found[read.value] = item
        return found

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        ((steps, first),) = inputs

        @jax.jit
        def run_cell(step: Array, memories: Env) -> Any:
            done = self._evaluated(steps.constants | _item(steps.items, step) | memories, key, step)
            written = {name: plain(done.env[w.value]) for name, w in self.cell.writes.items()}
            return self._remembered(written), written, done.flags

        def advance(step: Array, state: Any) -> Any:
            memories, history, flags = state
            following, written, found = run_cell(step, memories)
            history = _with_item(history, step, (memories, written))
            return following, history, first_failures(flags, found)

        second, written, checks = run_cell.eval_shape(np.int32(0), first)
        if layout(second) != layout(first):
            raise CannotSweep
        state = first, _room_for((first, written), steps), passing(checks)
        _, history, flags = jax.lax.fori_loop(np.int32(0), steps.count, advance, state)
        for flag in flags:
            report(flag)
        return [history]


class Backwards(Sweep):
    """From the steps, what `Forwards` gave, and stacked gradients of some of the items written.

    It gives the gradients of the constants and of each memory's first item, then those of the
    other items read, stacked. A ragged value's gradient is its data alone.
    """

    name = "while_grad"

    def __init__(self, cell: Cell, numbers: Iterator[int]) -> None:
        inputs = {name: value for value, name in cell.constants.items()}
        inputs |= {name: read.value for name, read in cell.reads.items() if read.has_gradient}
        outputs = {name: write.value for name, write in cell.writes.items() if write.has_gradient}
        self.inputs, self.reverse = (
            inputs,
            Reverse(cell.routine.instructions, inputs, outputs, numbers),
        )
        both = [*cell.routine.instructions, *self.reverse.routine.instructions]
        super().__init__(cell, Routine(both, self.reverse.gradients.values()))

    def fingerprint(self) -> Any:
        reverse = self.reverse
        return super().fingerprint(), self.inputs, reverse.seeds, reverse.totals, reverse.gradients

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        ((steps, (memories, written), seeds),) = inputs
        cell, reverse = self.cell, self.reverse
        stepped = [n for n in reverse.totals if n in cell.reads and n not in cell.memories]

        def read_at(step: Array) -> Env:
            return steps.constants | _item(steps.items | memories, step)

        def retreat(passed: Array, state: Any) -> Any:
            step, (carried, stacked) = steps.count - 1 - passed, state
            env = read_at(step)
            for name, number in reverse.seeds.items():
                item = _item(written[name], step)
                seed = _item(seeds[name], step) if name in seeds else jnp.zeros_like(data_of(item))
                env[number] = as_gradient_of(item, seed + carried.get(name, 0))
            for name, number in reverse.totals.items():
                value = plain(env[self.inputs[name]])
                is_new = name in cell.reads
                env[number] = zeros_like(value) if is_new else as_gradient_of(value, carried[name])
            env = self._evaluated(env, key, step).env
            found = {name: data_of(env[number]) for name, number in reverse.gradients.items()}
            stacked = _with_item(stacked, step, {name: found[name] for name in stepped})
            return {name: found[name] for name in carried}, stacked

        first = read_at(np.int32(0))
        zeros = {n: jnp.zeros_like(data_of(plain(first[self.inputs[n]]))) for n in reverse.totals}
        stacked = _room_for({name: zeros.pop(name) for name in stepped}, steps)
        return [jax.lax.fori_loop(np.int32(0), steps.count, retreat, (zeros, stacked))]
