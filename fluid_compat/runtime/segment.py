"""A run of instructions, compiled as one XLA call."""

from __future__ import annotations

import signal
import threading
from collections.abc import Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..ops.base.checks import Flag
from ..ops.base.rows import NeedsHost
from ..ops.base.settings import paddle_numerics
from ..values import Array, Value
from .evaluation import Env, Evaluator, Pinned, failure
from .routine import Routine
from .tensor import LoDTensor


class StoppedAt(NeedsHost):
    """Tracing could not go past the instruction at `position`."""

    def __init__(self, position: int) -> None:
        self.position = position


def trace(routine: Routine, evaluator: Evaluator, start: int, stop: int) -> None:
    """Run instructions inside a trace."""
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


class Span:
    """The instructions from `start` to `stop`, and the values that cross their borders."""

    def __init__(self, routine: Routine, start: int, stop: int, state: Collection[int]) -> None:
        self.routine, self.start, self.stop = routine, start, stop
        instructions = routine.instructions[start:stop]
        made = {value for instruction in instructions for value in instruction.writes}
        read = dict.fromkeys(value for instruction in instructions for value in instruction.reads)
        # The first instruction is specialised on the host, where all values are at hand.
        first = [each for each in instructions[:1] if each.computation.needs_values]
        handle = [each.handle for each in first if each.handle is not None]
        self.inputs = [value for value in read if value not in made] + handle
        self.varying = [value for value in self.inputs if value not in state]
        self.outputs = sorted(value for value in made if routine.outlives(value, stop))
        self.random = any(instruction.computation.random for instruction in instructions)


def _status(flags: list[Flag]) -> Array:
    """The number of the first failed check, from 1, and its culprit; or zeros."""
    status = jnp.zeros(2, np.int64)
    for number, flag in reversed(list(enumerate(flags, 1))):
        status = jnp.where(flag.passed, status, jnp.array([number, flag.culprit], np.int64))
    return status


class _Uninterrupted:
    """Holds Ctrl-C back while the Scope's buffers are donated and not yet replaced."""

    def __enter__(self) -> None:
        self.caught = False
        in_main = threading.current_thread() is threading.main_thread()
        self.previous = signal.signal(signal.SIGINT, self._note) if in_main else None

    def _note(self, *_: Any) -> None:
        self.caught = True

    def __exit__(self, *_: Any) -> None:
        if self.previous is not None:
            signal.signal(signal.SIGINT, self.previous)
        if self.caught:
            signal.raise_signal(signal.SIGINT)


class Segment:
    """A span, compiled for one set of shapes.

    `updates` maps a state's old value to its new one. Such a state is donated, and keeps its old
    contents when a check fails.
    """

    def __init__(self, span: Span, env: Env, key: Array, updates: Mapping[int, int]) -> None:
        self.span, self.flags = span, list[Flag]()
        body = jax.jit(self._body)
        key = key if span.random else None
        with paddle_numerics():
            results, _, _ = body.eval_shape([env[value] for value in span.inputs], key)
            found = dict(zip(span.outputs, results))
            self.donated = [v for v in span.inputs if _alike(env[v], found.get(updates.get(v, -1)))]
            self.updated = [updates[value] for value in self.donated]
            donated, updated = set(self.donated), set(self.updated)
            self.kept = [value for value in span.inputs if value not in donated]
            self.others = [value for value in span.outputs if value not in updated]

            def step(state: list[Value], kept: list[Value], key: Array) -> Any:
                given = dict(zip(self.donated + self.kept, state + kept))
                results, status, guarded = body([given[value] for value in span.inputs], key)
                found = dict(zip(span.outputs, results))
                state = [
                    found[new]
                    if status is None or new in guarded.held
                    else jnp.where(status[0] == 0, found[new], old)
                    for old, new in zip(state, self.updated)
                ]
                return state, [found[value] for value in self.others], status

            arguments = [env[v] for v in self.donated], [env[v] for v in self.kept], key
            self.compiled = jax.jit(step, donate_argnums=0).lower(*arguments).compile()

    def _body(self, inputs: list[Value], key: Array) -> Any:
        span = self.span
        evaluator = Evaluator(dict(zip(span.inputs, inputs)), key)
        trace(span.routine, evaluator, span.start, span.stop)
        self.flags = [Flag(None, None, flag.message, flag.source) for flag in evaluator.flags]
        status = _status(evaluator.flags) if evaluator.flags else None
        results = [evaluator.env[value] for value in span.outputs]
        return results, status, Pinned(frozenset(evaluator.guarded))

    def run(self, env: Env, key: Array, tensors: Mapping[int, LoDTensor]) -> None:
        """Run it. Donated state goes straight back to `tensors`, which is keyed by old value."""
        kept, key = [env[value] for value in self.kept], key if self.span.random else None
        if self.donated:
            state = [env[value] for value in self.donated]
            with _Uninterrupted():
                state, others, status = self.compiled(state, kept, key)
                for old, value in zip(self.donated, state):
                    tensors[old].value = value
            env.update(zip(self.updated, state))
        else:
            state, others, status = self.compiled([], kept, key)
        env.update(zip(self.others, others))
        if status is not None:
            number, culprit = np.asarray(status)
            if number:
                raise failure(self.flags[number - 1], culprit)


def _alike(old: Value, new: Value) -> bool:
    both_arrays = isinstance(old, jax.Array) and isinstance(new, jax.ShapeDtypeStruct)
    return both_arrays and (old.shape, old.dtype) == (new.shape, new.dtype)
