"""Finding the cell in a loop that counts through tensor arrays, as DynamicRNN's does."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp

from ...ir import Instruction, Routine
from ...ops.base.computation import Computation
from ...ops.ranked import shrunk
from ...values import Array, Value
from .body import Body


class NoCell(Exception):
    """The body does more than step through its arrays."""


class Read(NamedTuple):
    """`value` is this step's item. `table` is the rank table that shrinks it, if it is a memory."""

    value: int
    has_gradient: bool
    table: int | None


class Write(NamedTuple):
    """`value` becomes the item that lies `ahead` of this step's."""

    value: int
    has_gradient: bool
    ahead: int


class Shrink(Computation):
    """`shrink_rnn_memory`. In place of the table, it takes a value with this step's rows."""

    name = "shrink_rnn_memory"

    def fingerprint(self) -> Any:
        return self.name

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        x, batch = inputs
        return [shrunk(x, batch.rows, batch.shape[0], xp)]


def _require(condition: object) -> None:
    if not condition:
        raise NoCell


class Cell:
    """A body without its arrays: `routine` goes from the items read to the items written.

    The loop runs while its `counter`, which rises by 1, is below `limit`. An array that is both
    read and written is a memory. The `constants` and `tables` are the same at every step.
    """

    def __init__(self, body: Body, condition: str) -> None:
        self._body, self._names = body, {value: name for name, value in body.inputs.items()}
        self._made_by = {v: each for each in body.routine.instructions for v in each.outputs}
        self.counter, self.limit = self._count(condition)
        self.reads: dict[str, Read] = {}
        self.writes: dict[str, Write] = {}
        self.tables: dict[int, str] = {}
        kept = [found for each in body.routine.instructions for found in self._in_cell(each)]
        self.routine = Routine(kept, [write.value for write in self.writes.values()])
        self.memories = [name for name in self.reads if name in self.writes]
        self.constants = {
            value: name
            for value, name in self._names.items()
            if value in self.routine.needed and value not in self.tables and name != self.counter
        }
        _require(body.outputs.keys() == {condition, self.counter, *self.writes})
        _require(body.outputs.keys().isdisjoint(self.constants.values()))
        _require(all(self.writes[name].ahead for name in self.memories))

    def _maker(self, value: int, op_type: str) -> Instruction:
        found = self._made_by.get(value)
        if found is None or found.op_type != op_type or not found.computation.fingerprint():
            raise NoCell
        return found

    def _name(self, value: int) -> str:
        """What the value is called as the step begins."""
        _require(value in self._names)
        return self._names[value]

    def _count(self, condition: str) -> tuple[str, str]:
        comparison = self._maker(self._body.outputs[condition], "less_than")
        increment: Any = self._maker(comparison.inputs[0], "increment")
        counter, limit = self._name(increment.inputs[0]), self._name(comparison.inputs[1])
        _require(dict(increment.computation.attrs)["step"] == 1)
        _require(self._body.outputs.get(counter) == increment.outputs[0])
        _require(limit not in self._body.outputs)
        return counter, limit

    def _in_cell(self, instruction: Instruction) -> list[Instruction]:
        """Note what it does with an array or a table, and return what remains of it."""
        now, then = self._body.inputs[self.counter], self._body.outputs[self.counter]
        has_gradient = 0 in (instruction.flows or ())
        _require(not instruction.computation.effects)
        match instruction.op_type, instruction.inputs, instruction.outputs:
            case "read_from_array", (array, index), (item,) if index == now:
                _require(self._name(array) not in self.reads)
                self.reads[self._name(array)] = Read(item, has_gradient, self._table_of(item))
                return []
            case "write_to_array", (item, index, array), (new,) if index in (now, then):
                _require(self._body.outputs.get(self._name(array)) == new)
                self.writes[self._name(array)] = Write(item, has_gradient, int(index == then))
                return []
            case "shrink_rnn_memory", (x, table, index), _ if index == now:
                self.tables[table] = self._name(table)
                changes: Any = {"inputs": (x, table), "objects": frozenset()}
                return [dataclasses.replace(instruction, computation=Shrink(), **changes)]
        _require(not instruction.host)
        return [instruction]

    def _table_of(self, item: int) -> int | None:
        readers = [each for each in self._body.routine.instructions if item in each.inputs]
        is_shrunk = [each.op_type for each in readers] == ["shrink_rnn_memory"]
        return readers[0].inputs[1] if is_shrunk else None
