"""A program, lowered for one set of feeds and fetches."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence

from ..graph import Program
from ..graph.support import require_supported
from ..ops.base.computation import Forward
from ..values import VarType
from .instruction import InNumPy, Instruction, rewritten
from .lowering import ControlFlow, Lowering
from .routine import Routine


class Plan:
    """A routine, and the names of the values that go in and out of it.

    `state` is the inputs that are not fed, and `writes` the results that go to persistable
    variables; `is_kept` can narrow those. `updates` maps a state to the value that replaces it.
    """

    def __init__(
        self,
        program: Program,
        feeds: Sequence[str],
        fetches: Sequence[str],
        control_flow: ControlFlow,
        checks_reads: bool = False,
        is_kept: Callable[[str], bool] = lambda name: True,
    ) -> None:
        require_supported(program)
        self.block = block = program.global_block()
        self.lowering = lowering = Lowering(block, control_flow, checks_reads)
        known = [name for name in feeds if name in block.vars]
        self.feeds = {n: lowering.inputs.setdefault(n, next(lowering.numbers)) for n in known}
        self.fetches = [lowering.read(name) for name in fetches]
        stored = {
            name: value
            for name, value in (self.feeds | lowering.written).items()
            if name in block.vars and block.vars[name].persistable and is_kept(name)
        }
        self.writes = {value: name for name, value in stored.items()}
        self.routine = Routine(lowering.instructions, [*self.fetches, *self.writes])
        needed = self.routine.needed
        self.state = {v: n for n, v in lowering.inputs.items() if v in needed and n not in feeds}
        self.updates = {old: stored[name] for old, name in self.state.items() if name in stored}
        self.optional = self._optional_inputs()

    def _optional_inputs(self) -> set[int]:
        """The state that may have no value, as ops only pass it through or add to it."""
        required = set(self.fetches)
        for instruction in self.routine.instructions:
            optional = instruction.computation.optional_positions()
            required.update(v for at, v in enumerate(instruction.inputs) if at not in optional)
        arrays = {n for n, var in self.block.vars.items() if var.type == VarType.LOD_TENSOR_ARRAY}
        return {v for v, name in self.state.items() if v not in required or name in arrays}

    def with_host_work(self) -> Routine:
        """The routine, with initializers and the counters of host-driven loops left to NumPy."""
        instructions = self.routine.instructions
        moved = _counters(instructions)
        if set(self.lowering.inputs.values()) <= set(self.fetches):
            moved |= _initialisers(instructions, self.writes)

        def change(each: Instruction) -> Instruction:
            if each not in moved:
                return each
            return dataclasses.replace(each, computation=InNumPy.like(each.computation))

        return (
            Routine(rewritten(instructions, change), self.routine.results)
            if moved
            else self.routine
        )


def _initialisers(instructions: Sequence[Instruction], stored: Collection[int]) -> set[Instruction]:
    return {
        each
        for each in instructions
        if isinstance(each.computation, Forward) and "xp" in each.computation.definition.injected
        if not each.inputs and any(value in stored for value in each.outputs)
    }


def _counters(instructions: Sequence[Instruction]) -> set[Instruction]:
    """The first counter and condition of each loop that the host drives.

    The host would otherwise wait for the device to learn that 0 is below a length that it knows.
    """
    on_host = {value for each in instructions if each.host for value in each.outputs}
    counting, found = set(), set()
    for each in instructions:
        if each.op_type in ("fill_constant", "less_than") and on_host.issuperset(each.inputs):
            counting.add(each)
            on_host.update(each.outputs)
    for_host: set[int] = set()
    for_device: set[int] = set()
    for each in reversed(instructions):
        is_wanted = for_host.issuperset(each.outputs) and for_device.isdisjoint(each.outputs)
        if each in counting and is_wanted:
            found.add(each)
        (for_host if each.only_routes or each in found else for_device).update(each.inputs)
    return found
