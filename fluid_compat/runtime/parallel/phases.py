"""A step in phases: each place's own work, what the places do together, and the workers' exchange.

This runs any program on any number of devices. Each phase is an ordinary routine, so places on one
device share its compiled code. One environment holds all values: where the places' differ, place
`n`'s has the number `value + n * stride`.
"""

from __future__ import annotations

import dataclasses
import enum
import itertools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import jax

from ...ir import Instruction, Routine
from ...ops.base.randomness import next_key
from ..checking import settle
from ..evaluation import Env
from ..runner import Runner
from ..shapes.policy import Mode
from ..tensor import LoDTensor
from .collectives import Collective, Gathered
from .sharding import Lookup

# Up to this many instructions on all places, one call for them all saves more than it costs.
MOST_AS_ONE = 200


class Side(enum.IntEnum):
    """Where an instruction runs. Phases come in this order, round after round."""

    EACH, ONCE, WORKERS = range(3)


def side_of(instruction: Instruction) -> Side:
    what = instruction.computation
    if isinstance(what, Collective):
        return Side.WORKERS if what.among_workers else Side.ONCE
    return Side.WORKERS if isinstance(what, Lookup) else Side.EACH


def differing(
    instructions: Sequence[Instruction], seeds: Collection[int], updates: Mapping[int, int]
) -> set[int]:
    """The values that may differ between places: all that follow from `seeds` or from chance.

    A state differs too if its update does, as batch norm's statistics do.
    """
    found = set(seeds)
    while True:
        for each in instructions:
            what = each.computation
            if isinstance(what, Collective):
                differs = what.kind == "scatter" and not what.among_workers
            else:
                differs = what.random or what.effects or not found.isdisjoint(each.reads)
            if differs:
                found.update(each.writes)
        more = {old for old, new in updates.items() if new in found} - found
        if not more:
            return found
        found |= more


def _last_phase(instructions: Sequence[Instruction], differs: Collection[int]) -> set[Instruction]:
    """What can wait until the end and run once: the updates. Only that phase donates."""
    needed_early: set[int] = set()
    last = set()
    for each in reversed(instructions):
        side = side_of(each)
        can_wait = side is Side.ONCE or (side is Side.EACH and not each.computation.effects)
        if can_wait and not any(value in needed_early or value in differs for value in each.writes):
            last.add(each)
        if each not in last or side is Side.ONCE:
            needed_early.update(each.reads)
    return last


def _scheduled(instructions: Sequence[Instruction]) -> dict[int, list[Instruction]]:
    """The instructions by the number of their phase, each as early as its inputs allow."""
    ready: dict[int, int] = {}
    phases: dict[int, list[Instruction]] = {}
    latest_effect = 0
    for each in instructions:
        side = side_of(each)
        is_ordered = side is Side.EACH and each.computation.effects
        earliest = max((ready.get(value, 0) for value in each.reads), default=0)
        earliest = max(earliest, latest_effect) if is_ordered else earliest
        phase = earliest + (side - earliest) % len(Side)
        latest_effect = phase if is_ordered else latest_effect
        # The exchanges of one phase run at once, so none can use another's result.
        ready.update(dict.fromkeys(each.writes, phase + (side is Side.WORKERS)))
        phases.setdefault(phase, []).append(each)
    return dict(sorted(phases.items()))


@dataclasses.dataclass
class Phase:
    side: Side
    instructions: list[Instruction]
    inputs: list[int]
    outputs: list[int]
    runners: dict[Any, Runner]


class Phases:
    """`differs` is the values that differ between the places, which run on `devices`.

    Each worker applies the same update to its own copy of the weights. They must round alike, so
    `among_workers` the update is never interpreted.
    """

    def __init__(
        self,
        routine: Routine,
        devices: Sequence[Any],
        state: Collection[int],
        updates: Mapping[int, int],
        differs: set[int],
        among_workers: bool,
    ) -> None:
        self.devices, instructions = devices, routine.instructions
        self.stride = 1 + max([0, *routine.needed, *(v for i in instructions for v in i.writes)])
        last = _last_phase(instructions, differs)
        early = [each for each in instructions if each not in last]
        # The values that have a number for each place.
        self.own = differs.union(*(each.writes for each in early if side_of(each) is Side.EACH))
        groups = [(Side(number % len(Side)), held) for number, held in _scheduled(early).items()]
        groups.append((Side.ONCE, [each for each in instructions if each in last]))
        shared = {value for value in state if value not in differs}
        needed = {number for value in routine.results for number in self.numbers(value)}
        results, updates = needed, {old: new for old, new in updates.items() if old in shared}
        self.phases: list[Phase] = []
        for side, held in reversed(groups):
            held = [self._gathered(each) for each in held] if side is Side.ONCE else held
            made = {value for each in held for value in each.writes}
            inputs = sorted({value for each in held for value in each.reads} - made)
            donated = {} if self.phases else updates
            mode = Mode.COMPILED if among_workers and side is Side.ONCE else None
            homes = {Side.EACH: devices, Side.ONCE: devices[:1], Side.WORKERS: ()}[side]
            runners = {
                d: Runner(Routine(held, needed), shared, donated, True, mode) for d in set(homes)
            }
            self.phases.insert(0, Phase(side, held, inputs, sorted(made & needed), runners))
            needed = needed | {n for value in inputs for n in (value, value % self.stride)}
        self.as_one: Runner | None = None
        self.is_one_trace = not any(i.host or side_of(i) is Side.WORKERS for i in instructions)
        is_short = len(instructions) * len(devices) <= MOST_AS_ONE
        if self.is_one_trace and is_short and len(set(devices)) == 1:
            self.as_one = Runner(Routine(self._written_out(), results), shared, updates)

    def _written_out(self) -> list[Instruction]:
        """All the phases in a row, with a copy of an instruction for each place that runs it."""
        copies: dict[tuple[Instruction | None, int], Instruction] = {}
        for phase in self.phases:
            places = range(len(self.devices) if phase.side is Side.EACH else 1)
            for place, each in itertools.product(places, phase.instructions):
                copies[each, place] = dataclasses.replace(
                    each,
                    inputs=tuple(self.numbers(value)[place] for value in each.inputs),
                    outputs=tuple(self.numbers(value)[place] for value in each.outputs),
                    saved=each.saved and self.numbers(each.saved)[place],
                    forward=copies.get((each.forward, place)),
                    stream=each.stream + (place << 20),
                )
        return list(copies.values())

    def numbers(self, value: int) -> list[int]:
        """The value's number on each place."""
        step = self.stride if value in self.own else 0
        return [value + place * step for place in range(len(self.devices))]

    def _gathered(self, each: Instruction) -> Instruction:
        if not isinstance(each.computation, Collective):
            return each
        return dataclasses.replace(
            each,
            computation=Gathered(each.computation),
            inputs=tuple(self.numbers(each.inputs[0])),
            outputs=tuple(dict.fromkeys(self.numbers(each.outputs[0]))),
            input_names=[each.input_names[0]] * len(self.devices),
        )

    def run(
        self,
        env: Env,
        token: Hashable,
        tensors: Mapping[int, LoDTensor],
        exchange: Callable[[Sequence[Instruction], Env], None],
    ) -> Collection[int]:
        """Add the results to `env`. Returns those that are in their `tensors` already."""
        stored: Collection[int] = ()
        first, is_spread = self.devices[0], len(set(self.devices)) > 1
        for phase in self.phases:
            if phase.side is Side.WORKERS:
                settle()
                exchange(phase.instructions, env)
            elif phase.side is Side.ONCE:
                if is_spread:
                    env.update((value, _moved(env[value], first)) for value in phase.inputs)
                stored = _run(phase.runners[first], env, token, tensors)
            else:
                for place in range(len(self.devices)):
                    self._run_on(place, phase, env, token, is_spread)
        return stored

    def _run_on(self, place: int, phase: Phase, env: Env, token: Hashable, move: bool) -> None:
        device, offset = self.devices[place], place * self.stride
        mine = {v: env[v + offset if v in self.own else v] for v in phase.inputs}
        if move:
            mine = {number: _moved(value, device) for number, value in mine.items()}
            with jax.default_device(device):
                _run(phase.runners[device], mine, token)
        else:
            _run(phase.runners[device], mine, token)
        env.update((value + offset, mine[value]) for value in phase.outputs)


def _run(runner: Runner, env: Env, token: Hashable, tensors: Any = {}) -> Collection[int]:
    return runner.run(env, next_key() if runner.routine.random else None, token, tensors)


def _moved(value: Any, device: Any) -> Any:
    def move(leaf: Any) -> Any:
        return jax.device_put(leaf, device) if isinstance(leaf, jax.Array) else leaf

    return jax.tree.map(move, value)
