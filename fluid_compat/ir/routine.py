"""Instructions in the order that they run, with what follows from their dataflow."""

from __future__ import annotations

import collections
from collections.abc import Collection, Sequence

from ..ops.base.computation import Forward
from .instruction import Instruction


def _grouped_by_side(instructions: list[Instruction]) -> list[Instruction]:
    """The same work, ordered so that it passes between host and device as seldom as it can.

    Each runs as late as it may, so that updates land in the last span, which alone donates.
    """
    earliest_reader: dict[int, int] = {}
    rounds, next_effect = [], 0
    for instruction in reversed(instructions):
        # Rounds count back from the end. The device has the even ones, and the host the odd.
        latest = max((earliest_reader.get(value, 0) for value in instruction.writes), default=0)
        if instruction.computation.effects:
            latest = max(latest, next_effect)
        rounds.append(latest + (latest % 2 != instruction.host))
        next_effect = rounds[-1] if instruction.computation.effects else next_effect
        for value in instruction.reads:
            earliest_reader[value] = max(earliest_reader.get(value, 0), rounds[-1])
    return [each for _, each in sorted(zip(rounds[::-1], instructions), key=lambda pair: -pair[0])]


def junctions(instructions: Sequence[Instruction]) -> set[int]:
    """The values at which the graph forks, and the sums at which its gradient joins again."""
    forwards = [each for each in instructions if each.forward is None]
    readers = collections.Counter(value for each in forwards for value in set(each.inputs))
    sums = {value for each in forwards if each.op_type == "sum" for value in each.outputs}
    return sums | {value for value, count in readers.items() if count > 1}


class Routine:
    """Instructions, less those that no result needs."""

    def __init__(self, instructions: Sequence[Instruction], results: Collection[int]) -> None:
        self.results = frozenset(results)
        self.instructions: list[Instruction] = []
        needed = set(results)
        for instruction in reversed(instructions):
            if instruction.computation.effects or not needed.isdisjoint(instruction.writes):
                self.instructions.append(instruction)
                needed.update(instruction.reads)
        self.instructions.reverse()
        if any(instruction.host for instruction in self.instructions):
            self.instructions = _grouped_by_side(self.instructions)
        self.needed = needed
        self.last_use = {v: at for at, each in enumerate(self.instructions) for v in each.reads}
        self.junctions = junctions(self.instructions)
        self.random = any(each.computation.random for each in self.instructions)
        # Instructions whose outputs an op needs as numbers, so that they run in NumPy if they can.
        self.folds: set[Instruction] = set()
        self.wanted_as_numbers = self._find_folds()
        # The first gradient of each instruction. When both are traced together, they share a pass.
        self.gradient_at = {
            each.forward: at
            for at, each in reversed(list(enumerate(self.instructions)))
            if each.forward is not None
        }

    def _find_folds(self) -> set[int]:
        wanted: set[int] = set()
        for instruction in reversed(self.instructions):
            computation, inputs = instruction.computation, instruction.inputs
            wanted.update(inputs[position] for position in computation.static_positions())
            if not isinstance(computation, Forward) or wanted.isdisjoint(instruction.outputs):
                continue
            if not (computation.random or instruction.host or computation.effects):
                self.folds.add(instruction)
                shapes = computation.positions(computation.definition.shape_only)
                wanted.update(value for at, value in enumerate(inputs) if at not in shapes)
        return wanted

    def outlives(self, value: int, position: int) -> bool:
        """Whether a value is needed at this position or after it."""
        return value in self.results or self.last_use.get(value, -1) >= position
