"""while: a scan if its count is known, else a while_loop, else the host runs it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...graph import Operator
from ...graph.links import Signature
from ...ir import Lowering, Routine
from ...ops.base.checks import report
from ...ops.base.computation import Forward, Known
from ...ops.base.rows import NeedsHost
from ...values import Array, Value, layout
from ..checking import settle
from ..evaluation import Tape, folded, plain
from .body import Values, WithBody, blank, first_failures, key_at, passing
from .cell import NoCell
from .conditional import truth
from .stacking import Stacking

LONGEST_COUNT = 20_000


class While(WithBody):
    def __init__(self, op: Operator, signature: Signature, body: Lowering) -> None:
        (self.condition,) = op.input("Condition")
        super().__init__(op, signature, body, [self.condition])
        self.carried = list(self.body.outputs)
        self.differentiated = any(other.type == "while_grad" for other in op.block.ops)
        # The part of the body that the condition depends on, in this pass or through earlier ones.
        self.counters = {self.condition}
        while True:
            results = [self.body.outputs[name] for name in self.counters if name in self.carried]
            self.counting = Routine(self.body.routine.instructions, results)
            reads = {name for name, n in self.body.inputs.items() if n in self.counting.needed}
            if reads <= self.counters:
                break
            self.counters |= reads
        try:
            self._stacking = Stacking(self.body, self.condition, op.origin) if self.host else None
        except NoCell:
            self._stacking = None

    def static_positions(self) -> Sequence[int]:
        counters = self.positions(self.counters) if self.differentiated else []
        return [*super().static_positions(), *counters]

    def _count(self, values: Values) -> int | None:
        """How many times the body will run, if constants alone decide that."""
        state = {name: values.get(name) for name in self.counters}
        for count in range(LONGEST_COUNT):
            if not isinstance(state[self.condition], Known):
                return None
            if not truth(state[self.condition]):
                return count
            env = self.body.environment(state)
            for instruction in self.counting.instructions:
                op, inputs = instruction.computation, [env[n] for n in instruction.inputs]
                simple = isinstance(op, Forward) and not (op.random or op.needs_values)
                outputs = folded(op, inputs) if simple else None
                if outputs is None:
                    return None
                env.update(zip(instruction.outputs, outputs))
            state.update({n: env[self.body.outputs[n]] for n in self.carried if n in state})
        return None

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        values = dict(zip(self.reads, inputs))
        count = self._count(values) if self.differentiated else None
        if self.differentiated and count is None:
            raise NeedsHost  # a while_loop has no gradient, and a scan needs its count
        start = {name: plain(values[name]) for name in self.carried}
        try:
            new, checks = self.body.traced.eval_shape(values | start, key)
        except ValueError:
            raise NeedsHost from None  # a fault in the body counts only if the body runs
        start = {name: blank(new[name]) if old is None else old for name, old in start.items()}
        if layout(start) != layout(new):
            raise NeedsHost

        def step(state: Any) -> Any:
            number, carried, flags = state
            carried, found = self.body.traced(values | carried, key_at(key, number))
            return number + 1, carried, first_failures(flags, found)

        state = jnp.zeros((), np.int32), start, passing(checks)
        if count is None:
            state = jax.lax.while_loop(lambda state: truth(state[1][self.condition]), step, state)
        else:
            state, _ = jax.lax.scan(lambda state, _: (step(state), None), state, length=count)
        for flag in state[2]:
            report(flag)
        return [state[1][name] for name in self.writes]

    def _start(self, inputs: Sequence[Value]) -> dict[str, Value]:
        values = dict(zip(self.reads, inputs))
        # A counter that stayed Known would be compiled into the body, once for each of its values.
        return values | {name: plain(values[name]) for name in self.carried}

    def _step_by_step(self, values: dict[str, Value], key: Array, tape: Tape | None) -> None:
        for number in itertools.count():
            settle()  # after a failed check, the loop might never end
            if not truth(values[self.condition]):
                break
            values.update(self.body.run(values, key_at(key, number), tape))

    def driven(self, inputs: Sequence[Value], key: Array, tape: Tape | None) -> list[Value]:
        values = self._start(inputs)
        found = self._stacking and truth(values[self.condition]) and self._stacking.run(values, key)
        if found:
            values.update(found[0])
            if tape is not None:
                tape.swept = found[1]
        else:
            self._step_by_step(values, key, tape)
        return [values[name] for name in self.writes]

    def driven_gradient(
        self, inputs: Sequence[Value], seeds: Mapping[int, Value], key: Array, tape: Tape
    ) -> dict[int, Value]:
        gradients = {self.writes[position]: seed for position, seed in seeds.items()}
        if self._stacking and tape.swept:
            values = self._start(inputs)
            if (found := self._stacking.pull_back(values, gradients, tape.swept, key)) is not None:
                return self.by_position(found)
            self._step_by_step(values, key, tape := Tape([]))
        for number, run in reversed(list(enumerate(tape.runs))):
            totals = {name: g for name, g in gradients.items() if name not in self.carried}
            gradients = self.body.pull_back(run, gradients, totals, key_at(key, number))
        return self.by_position(gradients)
