"""A block as a list of instructions over numbered values, each written once."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Collection, Sequence

from ..errors import Origin
from ..ops.base.computation import Computation, Forward
from ..ops.base.gradient import Gradient


class InNumPy(Forward):
    """An op that is not worth compiling: a start-up program's initializer, or a loop's counter."""

    host = True


@dataclasses.dataclass(eq=False)
class Instruction:
    computation: Computation
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    op_type: str
    origin: Origin | None
    input_names: Sequence[str]
    # Tells this op's random numbers from the others'. A gradient has its forward op's.
    salt: int
    # For a gradient, the instruction that it differentiates.
    forward: Instruction | None = None
    # The value that holds the specialised computation, which a gradient must use too; or the
    # tape of a body that the host drove.
    handle: int | None = None
    # Whether an op needs this one's outputs as numbers, so that it runs in NumPy if it can.
    fold: bool = False
    # Whether it has been seen to need exact rows.
    exact: bool = False
    # Its tensor arrays and rank tables. With any, it runs on the host, on its inputs as they are.
    objects: frozenset[int] = frozenset()
    # Inside a body, the inputs that a gradient flows back to.
    flows: tuple[int, ...] | None = None
    # The bugs of Paddle's to tell the user of, if the op notices them.
    watched: tuple[str, ...] = ()

    @property
    def host(self) -> bool:
        return bool(self.objects) or self.computation.host

    @property
    def only_routes(self) -> bool:
        """Whether it only passes tensors on, or counts, so that it need not wait for a device."""
        what = self.computation
        return not what.effects and (bool(self.objects) or isinstance(what, InNumPy))

    def gradient(
        self, gradient: Gradient, seeds: Sequence[int], outputs: Sequence[int], handle: int
    ) -> Instruction:
        """Its gradient, which sees the values that it saw, even if their names were reused."""
        return dataclasses.replace(
            self,
            computation=gradient,
            inputs=(*self.inputs, *self.outputs[: gradient.reads_outputs], *seeds),
            outputs=tuple(outputs),
            op_type=gradient.name,
            forward=self,
            handle=None if self.handle is None else handle,
            fold=False,
            flows=None,
            watched=(),
        )

    @property
    def reads(self) -> tuple[int, ...]:
        if self.forward is None or self.forward.handle is None:
            return self.inputs
        return (*self.inputs, self.forward.handle)

    @property
    def writes(self) -> tuple[int, ...]:
        return self.outputs if self.handle is None else (*self.outputs, self.handle)


def nested(instructions: Sequence[Instruction]) -> list[Instruction]:
    """These instructions, each followed by those of its body."""
    found = []
    for instruction in instructions:
        computation = instruction.computation
        while isinstance(computation, Gradient):
            computation = computation.of
        body = getattr(computation, "body", None)
        found += [instruction, *(nested(body.routine.instructions) if body else ())]
    return found


def _grouped_by_side(instructions: list[Instruction]) -> list[Instruction]:
    """The same work, ordered so that it passes between host and device as seldom as it can.

    Each runs as late as it may, so that updates land in the last segment, which alone donates.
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


def count_on_host(instructions: Sequence[Instruction]) -> None:
    """Move the first counter and condition of a loop that the host runs into NumPy.

    The host would otherwise wait for the device to learn that 0 is below a length that it knows.
    """
    on_host = {value for each in instructions if each.host for value in each.outputs}
    counting = set()
    for each in instructions:
        if each.op_type in ("fill_constant", "less_than") and on_host.issuperset(each.inputs):
            counting.add(each)
            on_host.update(each.outputs)
    for_host: set[int] = set()
    for_device: set[int] = set()
    for each in reversed(instructions):
        is_wanted = for_host.issuperset(each.outputs) and for_device.isdisjoint(each.outputs)
        if each in counting and is_wanted:
            each.computation = InNumPy.like(each.computation)
        (for_host if each.only_routes else for_device).update(each.inputs)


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
        self.wanted_as_numbers = self._mark_folds()
        # The first gradient of each instruction. When both are traced together, they share a pass.
        self.gradient_at = {
            each.forward: at
            for at, each in reversed(list(enumerate(self.instructions)))
            if each.forward is not None
        }

    def _mark_folds(self) -> set[int]:
        wanted: set[int] = set()
        for instruction in reversed(self.instructions):
            computation, inputs = instruction.computation, instruction.inputs
            wanted.update(inputs[position] for position in computation.static_positions())
            if not isinstance(computation, Forward) or wanted.isdisjoint(instruction.outputs):
                continue
            if not (computation.random or instruction.host or computation.effects):
                instruction.fold = True
                shapes = computation.positions(computation.definition.shape_only)
                wanted.update(value for at, value in enumerate(inputs) if at not in shapes)
        return wanted

    def outlives(self, value: int, position: int) -> bool:
        """Whether a value is needed at this position or after it."""
        return value in self.results or self.last_use.get(value, -1) >= position
