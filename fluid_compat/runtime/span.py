"""A run of instructions that can be traced together."""

from __future__ import annotations

from collections.abc import Collection

import jax

from ..ops.base.rows import NeedsHost
from ..values import Ragged, Value
from .checking import EARLIER_STATUS
from .evaluation import Evaluator
from .routine import Routine


class StoppedAt(NeedsHost):
    """Tracing could not go past the instruction at `position`."""

    def __init__(self, position: int) -> None:
        self.position = position


def computed_once(value: Value) -> Value:
    """Keep XLA from copying the work behind a value into each of its readers.

    Along a residual stream it would copy every earlier layer, and from a global norm every
    gradient, so that compiling and running take time quadratic in the depth. Images are left
    alone: this would hold them to the user's layout between convolutions.
    """
    if isinstance(value, Ragged):
        return value.with_data(computed_once(value.data))
    worth_it = isinstance(value, jax.core.Tracer) and value.ndim < 4
    return jax.lax.optimization_barrier(value) if worth_it else value


def trace(
    routine: Routine, evaluator: Evaluator, start: int, stop: int, in_body: bool = False
) -> None:
    """Run instructions inside a trace. A body gets no barriers, which a small loop cannot hold."""
    for position in range(start, stop):
        instruction = routine.instructions[position]
        gradient_at = routine.gradient_at.get(instruction, stop)
        try:
            if instruction.host:
                raise NeedsHost
            gradient = routine.instructions[gradient_at] if gradient_at < stop else None
            evaluator.run(instruction, gradient)
        except NeedsHost:
            raise StoppedAt(position) from None
        for value in instruction.outputs:
            if value in routine.junctions and not in_body:
                evaluator.env[value] = computed_once(evaluator.env[value])


class Span:
    """The instructions from `start` to `stop`, and the values that cross their borders.

    One that is `guarded` updates state after other calls, and must not if any of them has failed.
    """

    def __init__(
        self, routine: Routine, start: int, stop: int, state: Collection[int], guarded: bool = False
    ) -> None:
        self.guarded = guarded
        self.routine, self.start, self.stop = routine, start, stop
        self.instructions = instructions = routine.instructions[start:stop]
        made = {value for instruction in instructions for value in instruction.writes}
        read = dict.fromkeys(value for instruction in instructions for value in instruction.reads)
        # The first instruction is specialised on the host, where all values are at hand.
        first = [each for each in instructions[:1] if each.computation.needs_values]
        handle = [each.handle for each in first if each.handle is not None]
        self.inputs = [value for value in read if value not in made] + handle
        self.inputs += [EARLIER_STATUS] * guarded
        self.varying = [value for value in self.inputs if value not in state]
        self.outputs = sorted(value for value in made if routine.outlives(value, stop))
        self.random = any(instruction.computation.random for instruction in instructions)
        self.specialises = bool(first)
        # How long it took to compile the last time, or None before the first.
        self.compile_seconds: float | None = None
