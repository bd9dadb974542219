"""The backward pass of a body that the host drives, as instructions over its taped values."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping

from ...ops import lookup
from ...ops.base.computation import Forward
from ...ops.base.gradient import Gradient
from ..routine import Instruction, Routine
from ..runner import Runner


class Reverse:
    """Takes `seeds` for the outputs and running `totals` for the inputs, and gives `gradients`."""

    def __init__(
        self,
        forward: Routine,
        inputs: Mapping[str, int],
        outputs: Mapping[str, int],
        numbers: Iterator[int],
    ) -> None:
        self._numbers, self._instructions = numbers, list[Instruction]()
        self._terms: dict[int, list[int]] = collections.defaultdict(list)
        self._objects: set[int] = set()
        varying = self._varying(forward, set(inputs.values()))
        self.seeds = {name: next(numbers) for name, value in outputs.items() if value in varying}
        for name, seed in self.seeds.items():
            self._terms[outputs[name]].append(seed)
        for instruction in reversed(forward.instructions):
            self._differentiate(instruction, varying)
        self.totals = {name: next(numbers) for name, v in inputs.items() if v in self._terms}
        for name, total in self.totals.items():
            self._terms[inputs[name]].insert(0, total)
        self.gradients = {name: self._sum(inputs[name]) for name in self.totals}
        routine = Routine(self._instructions, self.gradients.values())
        self.runner = Runner(routine)
        made = {value for each in forward.instructions for value in each.writes}
        self.reads = routine.needed & made

    def _varying(self, forward: Routine, inputs: set[int]) -> set[int]:
        """The values that an input's gradient can come through."""
        reached = set(inputs)
        for instruction in forward.instructions:
            if any(instruction.inputs[at] in reached for at in instruction.flows or ()):
                reached.update(instruction.outputs)
            self._objects.update(instruction.objects)
        return reached

    def _sum(self, value: int) -> int:
        terms = self._terms[value]
        if len(terms) > 1:
            definition = lookup("sum")
            assert definition is not None
            add, total = Forward.of(definition, {}, [len(terms)], [1]), next(self._numbers)
            objects = frozenset([total] if value in self._objects else [])
            self._instructions.append(
                Instruction(add, tuple(terms), (total,), "sum", None, (), 0, objects=objects)
            )
            terms[:] = [total]
        return terms[0]

    def _differentiate(self, instruction: Instruction, varying: set[int]) -> None:
        seeded = tuple(at for at, value in enumerate(instruction.outputs) if value in self._terms)
        wanted = tuple(at for at in instruction.flows or () if instruction.inputs[at] in varying)
        if not seeded or not wanted:
            return
        seeds = [self._sum(instruction.outputs[at]) for at in seeded]
        found = [next(self._numbers) for _ in wanted]
        gradient = Gradient(instruction.computation, seeded, wanted)
        self._instructions.append(instruction.gradient(gradient, seeds, found, next(self._numbers)))
        for at, value in zip(wanted, found):
            self._terms[instruction.inputs[at]].append(value)
