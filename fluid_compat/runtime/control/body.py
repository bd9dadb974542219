"""A sub-block as a function, which can be traced, run from the host, and differentiated."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ...devices import chosen_device
from ...graph import Operator
from ...graph.links import Signature, flat
from ...ir import Lowering, Reverse, Routine
from ...ops.base.checks import Flag
from ...ops.base.computation import Computation
from ...ops.base.gradient import zeros_like
from ...ops.base.randomness import derive_key
from ...values import Array, Value
from ..evaluation import Env, Evaluator, Tape, plain
from ..runner import Runner

Values = Mapping[str, Value]


class Body:
    """Maps the values of names before the block to those of `outputs` after it."""

    def __init__(self, lowering: Lowering, outputs: Sequence[str]) -> None:
        self.lowering = lowering
        self.outputs = {name: lowering.value(name) for name in outputs}
        self.inputs = lowering.inputs
        self.routine = Routine(lowering.instructions, self.outputs.values())
        self._runner = Runner(self.routine)
        # Jitted, so that finding its shapes and then using it traces it once.
        self.traced = jax.jit(self._trace)

    def environment(self, values: Values) -> Env:
        return {number: values.get(name) for name, number in self.inputs.items()}

    def _results(self, env: Env) -> dict[str, Value]:
        return {name: plain(env[number]) for name, number in self.outputs.items()}

    def _trace(self, values: Values, key: Array) -> tuple[dict[str, Value], list[Flag]]:
        evaluator = Evaluator(self.routine, self.environment(values), key)
        evaluator.trace(in_body=True)
        return self._results(evaluator.env), evaluator.flags

    @functools.cached_property
    def _reverse(self) -> Reverse:
        return Reverse(self.routine.instructions, self.inputs, self.outputs, self.lowering.numbers)

    @functools.cached_property
    def _reverse_runner(self) -> Runner:
        return Runner(self._reverse.routine)

    @functools.cached_property
    def _taping_runner(self) -> Runner:
        return Runner(
            Routine(self.routine.instructions, self.routine.results | self._reverse.reads)
        )

    def run(self, values: Values, key: Array, tape: Tape | None) -> dict[str, Value]:
        """Run it from the host. Its values go on the tape, if there is one."""
        env = self.environment(values)
        if tape is None:
            self._runner.run(env, key, chosen_device())
        else:
            given = dict(env)
            self._taping_runner.run(env, key, chosen_device())
            tape.runs.append(given | env)
        return self._results(env)

    def pull_back(self, run: Env, seeds: Values, totals: Values, key: Array) -> dict[str, Value]:
        """The gradient of each input in one taped run, added to its total so far."""
        reverse, env = self._reverse, dict(run)
        for name, number in reverse.seeds.items():
            env[number] = _or_zeros(seeds.get(name), run[self.outputs[name]])
        for name, number in reverse.totals.items():
            env[number] = _or_zeros(totals.get(name), run[self.inputs[name]])
        self._reverse_runner.run(env, key, chosen_device())
        return {name: env[number] for name, number in reverse.gradients.items()}


def _or_zeros(gradient: Value, like: Value) -> Value:
    return zeros_like(plain(like)) if gradient is None else gradient


class WithBody(Computation):
    """An op with a sub-block. Its inputs and outputs go by name."""

    has_body = True

    def __init__(
        self, op: Operator, signature: Signature, body: Lowering, results: Sequence[str] = ()
    ) -> None:
        self.name = op.type
        self.reads, self.writes = flat(signature.inputs), flat(signature.outputs)
        self.body = Body(body, [*self.writes, *results])
        instructions = self.body.routine.instructions
        self.random = self.body.routine.random
        self.host = any(instruction.host for instruction in instructions)
        self.effects = any(instruction.computation.effects for instruction in instructions)
        outer = [op.block._var_recursive(name) for name in self.writes]
        self._may_lack = {var.name for var in outer if not var.persistable and not var.is_data}

    def fingerprint(self) -> Any:
        settings = {k: v for k, v in vars(self).items() if isinstance(v, str | bool | list)}
        return settings, self.body.inputs, self.body.outputs, len(self.body.routine.instructions)

    def positions(self, names: Collection[str]) -> list[int]:
        return [position for position, name in enumerate(self.reads) if name in names]

    def optional_positions(self) -> Sequence[int]:
        return self.positions(self._may_lack)

    def static_positions(self) -> Sequence[int]:
        wanted = self.body.routine.wanted_as_numbers
        return self.positions([name for name, n in self.body.inputs.items() if n in wanted])

    def by_position(self, gradients: Values) -> dict[int, Value]:
        return {at: gradients[name] for at, name in enumerate(self.reads) if name in gradients}


def blank(like: Value) -> Value:
    """Zeros, in place of a value that no op has written yet."""
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), like)


def passing(flags: Sequence[Flag]) -> list[Flag]:
    """The flags of a body that did not run."""
    return [Flag(jnp.asarray(True), blank(f.culprit), f.message, f.source) for f in flags]


def key_at(key: Array, step: Array) -> Array:
    return None if key is None else derive_key(key, step)


def first_failures(earlier: Sequence[Flag], later: Sequence[Flag]) -> list[Flag]:
    return [
        Flag(a.passed & b.passed, jnp.where(a.passed, b.culprit, a.culprit), a.message, a.source)
        for a, b in zip(earlier, later)
    ]
