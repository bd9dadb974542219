"""The reverse pass: instructions that compute the gradients of other instructions."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..ops import lookup
from ..ops.base.computation import Forward
from ..ops.base.gradient import Gradient
from .instruction import Instruction
from .routine import Routine


class Reverse:
    """Takes `seeds` for the outputs, and gives `gradients` for the inputs. All are values by name.

    If it `accumulates`, it also takes the inputs' running `totals`, and adds to those.
    """

    def __init__(
        self,
        forward: Sequence[Instruction],
        inputs: Mapping[Any, int],
        outputs: Mapping[Any, int],
        numbers: Iterator[int],
        accumulates: bool = True,
    ) -> None:
        self._forward, self._numbers, self.instructions = forward, numbers, list[Instruction]()
        self._terms: dict[int, list[int]] = collections.defaultdict(list)
        self._objects: set[int] = set()
        varying = self._varying(set(inputs.values()))
        self.seeds = {name: next(numbers) for name, value in outputs.items() if value in varying}
        for name, seed in self.seeds.items():
            self._terms[outputs[name]].append(seed)
        for instruction in reversed(forward):
            self._differentiate(instruction, varying)
        reached = [name for name, value in inputs.items() if value in self._terms]
        self.totals = {name: next(numbers) for name in reached if accumulates}
        for name, total in self.totals.items():
            self._terms[inputs[name]].insert(0, total)
        self.gradients = {name: self._sum(inputs[name]) for name in reached}

    @functools.cached_property
    def routine(self) -> Routine:
        return Routine(self.instructions, self.gradients.values())

    @property
    def reads(self) -> set[int]:
        """The values that the forward instructions must keep for it."""
        return self.routine.needed & {value for each in self._forward for value in each.writes}

    def _varying(self, inputs: set[int]) -> set[int]:
        """The values that an input's gradient can come through."""
        reached = set(inputs)
        for instruction in self._forward:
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
            self.instructions.append(
                Instruction(add, tuple(terms), (total,), "sum", objects=objects)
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
        self.instructions.append(instruction.gradient(gradient, seeds, found, next(self._numbers)))
        for at, value in zip(wanted, found):
            self._terms[instruction.inputs[at]].append(value)
