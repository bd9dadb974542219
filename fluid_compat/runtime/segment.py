"""A span, compiled as one XLA call for one set of shapes."""

from __future__ import annotations

import _signal  # the `signal` module's wrappers take longer than a small step
import dataclasses
import threading
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..ops.base.checks import Flag
from ..ops.base.settings import paddle_numerics
from ..values import Array, Value
from .evaluation import Env, Evaluator, Pinned, failure
from .routine import nested
from .span import Span, trace
from .tensor import LoDTensor


@dataclasses.dataclass
class Wiring:
    """The values that go in and out of the call, and what its checks mean.

    A `donated` state is replaced by its `updated` value, or keeps its contents if a check fails.
    A check is a message, and the position of its op among the span's nested instructions.
    """

    donated: list[int]
    updated: list[int]
    kept: list[int]
    others: list[int]
    checks: list[tuple[str, int]]


def _status(flags: list[Flag]) -> Array:
    """The number of the first failed check, from 1, and its culprit; or zeros."""
    status = jnp.zeros(2, np.int64)
    for number, flag in reversed(list(enumerate(flags, 1))):
        status = jnp.where(flag.passed, status, jnp.array([number, flag.culprit], np.int64))
    return status


def _alike(old: Value, new: Value) -> bool:
    both_arrays = isinstance(old, jax.Array) and isinstance(new, jax.ShapeDtypeStruct)
    return both_arrays and (old.shape, old.dtype) == (new.shape, new.dtype)


def lower(span: Span, env: Env, key: Array, updates: Mapping[int, int]) -> tuple[Wiring, Any]:
    """Trace a span, ready to compile. `updates` maps a state's old value to its new one."""
    checks: list[tuple[str, int]] = []

    @jax.jit
    def body(inputs: list[Value], key: Array) -> Any:
        evaluator = Evaluator(dict(zip(span.inputs, inputs)), key)
        trace(span.routine, evaluator, span.start, span.stop)
        positions = {each: at for at, each in enumerate(nested(span.instructions))}
        checks[:] = [(flag.message, positions[flag.source]) for flag in evaluator.flags]
        results = {value: evaluator.env[value] for value in span.outputs}
        status = _status(evaluator.flags) if evaluator.flags else None
        return results, status, Pinned(frozenset(evaluator.guarded))

    def step(state: list[Value], rest: list[Value], key: Array) -> Any:
        given = dict(zip(donated + kept, state + rest))
        results, status, guarded = body([given[value] for value in span.inputs], key)
        state = [
            results[new]
            if status is None or new in guarded.held
            else jnp.where(status[0] == 0, results[new], old)
            for old, new in zip(state, updated)
        ]
        return state, [results[value] for value in others], status

    key = key if span.random else None
    with paddle_numerics():
        shapes, _, _ = body.eval_shape([env[value] for value in span.inputs], key)
        donated = [v for v in span.inputs if _alike(env[v], shapes.get(updates.get(v, -1)))]
        updated = [updates[value] for value in donated]
        kept = sorted(set(span.inputs) - set(donated))
        others = sorted(set(span.outputs) - set(updated))
        arguments = [env[value] for value in donated], [env[value] for value in kept], key
        lowered = jax.jit(step, donate_argnums=0).lower(*arguments)
    return Wiring(donated, updated, kept, others, checks), lowered


class _Uninterrupted:
    """Holds Ctrl-C back while the Scope's buffers are donated and not yet replaced."""

    caught = False

    def __enter__(self) -> None:
        in_main = threading.current_thread() is threading.main_thread()
        # A handler that Python did not install could not be put back.
        self.previous = _signal.getsignal(_signal.SIGINT) if in_main else None
        if self.previous is not None:
            _signal.signal(_signal.SIGINT, self._note)

    def _note(self, *_: Any) -> None:
        self.caught = True

    def __exit__(self, *_: Any) -> None:
        if self.previous is not None:
            _signal.signal(_signal.SIGINT, self.previous)
        if self.caught:
            _signal.raise_signal(_signal.SIGINT)


@dataclasses.dataclass(eq=False)
class Segment:
    span: Span
    wiring: Wiring
    compiled: Any

    def run(self, env: Env, key: Array, tensors: Mapping[int, LoDTensor]) -> None:
        """Run it. Donated state goes straight back to `tensors`, which is keyed by old value."""
        wiring, key = self.wiring, key if self.span.random else None
        kept = [env[value] for value in wiring.kept]
        if wiring.donated:
            # Popped, so that each old array is freed as its tensor takes the new one.
            state = [env.pop(value) for value in wiring.donated]
            with _Uninterrupted():
                state, others, status = self.compiled(state, kept, key)
                for old, value in zip(wiring.donated, state):
                    tensors[old].value = value
            env.update(zip(wiring.updated, state))
        else:
            _, others, status = self.compiled([], kept, key)
        env.update(zip(wiring.others, others))
        if status is not None:
            number, culprit = np.asarray(status).tolist()
            if number:
                message, position = wiring.checks[number - 1]
                source = nested(self.span.instructions)[position]
                raise failure(Flag(False, culprit, message, source), culprit)
