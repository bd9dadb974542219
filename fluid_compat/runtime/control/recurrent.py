"""recurrent: the op of StaticRNN, which runs its body on each slice of the first axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...graph import Operator
from ...graph.links import Signature
from ...ir import Lowering
from ...ops.base.checks import report
from ...ops.base.computation import on_host
from ...ops.base.rows import NeedsHost
from ...values import Array, Ragged, Value, data_of, layout
from ..evaluation import Tape, plain
from .body import Values, WithBody, first_failures, key_at, passing


def _rows(value: Value) -> np.ndarray:
    return data_of(on_host(plain(value)))


class Recurrent(WithBody):
    """Inside the body, a sequence's name stands for one slice of it, and so does an output's."""

    def __init__(self, op: Operator, signature: Signature, body: Lowering) -> None:
        self.sequences, self.starts = op.input("inputs"), op.input("initial_states")
        self.before, self.after = op.attrs.get("ex_states", []), op.attrs.get("states", [])
        self.reverse = op.attrs.get("reverse", False)
        super().__init__(op, signature, body, self.after)

    def _length(self, sequences: Values) -> int:
        lengths = {value.shape[0] for value in sequences.values()}
        if len(lengths) != 1:
            raise ValueError(f"its step inputs must have one length, not {sorted(lengths)}")
        return lengths.pop()

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        values = dict(zip(self.reads, inputs))
        sequences = {name: plain(values[name]) for name in self.sequences}
        if any(isinstance(value, Ragged) for value in sequences.values()):
            raise NeedsHost
        numbers = jnp.arange(self._length(sequences), dtype=np.int32)
        start = [plain(values[name]) for name in self.starts]

        def run(states: list[Value], slices: Values, number: Array) -> Any:
            given = {**values, **slices, **dict(zip(self.before, states))}
            results, flags = self.body.traced(given, key_at(key, number))
            return [results[n] for n in self.after], [results[n] for n in self.writes], flags

        first = {name: value[0] for name, value in sequences.items()}
        states, outputs, checks = jax.eval_shape(run, start, first, numbers[0])
        if layout(start) != layout(states) or any(isinstance(value, Ragged) for value in outputs):
            raise NeedsHost

        def step(carry: Any, sliced: Any) -> Any:
            states, outputs, flags = run(carry[0], *sliced)
            return (states, first_failures(carry[1], flags)), outputs

        carry = start, passing(checks)
        (_, flags), outputs = jax.lax.scan(step, carry, (sequences, numbers), reverse=self.reverse)
        for flag in flags:
            report(flag)
        return outputs

    def _order(self, length: int) -> list[int]:
        return list(range(length))[:: -1 if self.reverse else 1]

    def driven(self, inputs: Sequence[Value], key: Array, tape: Tape | None) -> list[Value]:
        values = dict(zip(self.reads, inputs))
        sequences = {name: _rows(values[name]) for name in self.sequences}
        states, steps = [plain(values[name]) for name in self.starts], {}
        for number in self._order(self._length(sequences)):
            slices = {name: rows[number] for name, rows in sequences.items()}
            given = {**values, **slices, **dict(zip(self.before, states))}
            steps[number] = self.body.run(given, key_at(key, number), tape)
            states = [steps[number][name] for name in self.after]
        return [np.stack([_rows(steps[n][name]) for n in sorted(steps)]) for name in self.writes]

    def driven_gradient(
        self, inputs: Sequence[Value], seeds: Mapping[int, Value], key: Array, tape: Tape
    ) -> dict[int, Value]:
        values = dict(zip(self.reads, inputs))
        slices = {name: np.zeros_like(_rows(values[name])) for name in self.sequences}
        given = {self.writes[position]: _rows(seed) for position, seed in seeds.items()}
        totals: dict[str, Value] = {}
        states: list[Value] = [None] * len(self.after)
        for number, run in reversed(list(zip(self._order(len(tape.runs)), tape.runs))):
            step_seeds = {name: rows[number] for name, rows in given.items()}
            for name, state in zip(self.after, states):
                if state is not None:
                    step_seeds[name] = _rows(state) + step_seeds.get(name, 0)
            totals = self.body.pull_back(run, step_seeds, totals, key_at(key, number))
            states = [totals.pop(name, None) for name in self.before]
            for name in slices.keys() & totals.keys():
                slices[name][number] = _rows(totals.pop(name))
        for name, gradient in [*slices.items(), *zip(self.starts, states)]:
            if gradient is not None:
                totals[name] = _rows(gradient) + (_rows(totals[name]) if name in totals else 0)
        return self.by_position(totals)
