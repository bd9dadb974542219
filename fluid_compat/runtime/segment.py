"""A span, compiled as one XLA call for one set of shapes."""

from __future__ import annotations

import _signal  # the `signal` module's wrappers take longer than a small step
import dataclasses
import functools
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..ops.base.checks import Flag
from ..ops.base.settings import paddle_numerics
from ..values import Array, Value
from .checking import EARLIER_STATUS, when_ready
from .evaluation import Env, Evaluator, Pinned, failure
from .forwarding import shared_lods
from .memory import reuse_scratch
from .routine import nested
from .span import Span, computed_once, trace
from .tensor import LoDTensor


@dataclasses.dataclass
class Wiring:
    """The values that go in and out of the call, and what its checks mean.

    A `donated` state is replaced by its `updated` value, or keeps its contents if a check fails.
    A check is a message, and the position of its op among the span's nested instructions.
    `lods` maps an output to the input whose LoD it has.
    """

    donated: list[int]
    updated: list[int]
    kept: list[int]
    others: list[int]
    checks: list[tuple[str, int]]
    lods: dict[int, int]


def status_of(flags: list[Flag]) -> Array:
    """The number of the first failed check, from 1, and its culprit; or zeros."""
    status = jnp.zeros(2, np.int64)
    for number, flag in reversed(list(enumerate(flags, 1))):
        status = jnp.where(flag.passed, status, jnp.array([number, flag.culprit], np.int64))
    return computed_once(status)


def _alike(old: Value, new: Value) -> bool:
    both_arrays = all(isinstance(value, jax.Array | jax.ShapeDtypeStruct) for value in (old, new))
    return both_arrays and (old.shape, old.dtype) == (new.shape, new.dtype)


class Body(NamedTuple):
    """A jitted function of the values `inputs` and a key. Tracing it fills in `checks`."""

    function: Any
    inputs: list[int]
    checks: list[tuple[str, int]]


def body_of(span: Span) -> Body:
    checks: list[tuple[str, int]] = []

    @jax.jit
    def body(inputs: list[Value], key: Array) -> Any:
        evaluator = Evaluator(dict(zip(span.inputs, inputs)), key)
        if (earlier := evaluator.env.get(EARLIER_STATUS)) is not None:
            message, first = "an earlier op failed", span.instructions[0]
            evaluator.flags.append(Flag(earlier[0] == 0, earlier[1], message, first))
        trace(span.routine, evaluator, span.start, span.stop)
        positions = {each: at for at, each in enumerate(nested(span.instructions))}
        checks[:] = [(flag.message, positions[flag.source]) for flag in evaluator.flags]
        results = {value: evaluator.env[value] for value in span.outputs}
        status = status_of(evaluator.flags) if evaluator.flags else None
        return results, status, Pinned(frozenset(evaluator.guarded))

    return Body(body, span.inputs, checks)


def lower(
    span: Span, env: Env, key: Array, updates: Mapping[int, int], of: Body | None = None
) -> tuple[Wiring, Any]:
    """Trace a span, ready to compile. `updates` maps a state's old value to its new one."""
    body, inputs, checks = of or body_of(span)

    def step(state: list[Value], rest: list[Value], key: Array) -> Any:
        given = dict(zip(donated + kept, state + rest))
        results, status, guarded = body([given[value] for value in inputs], key)
        state = [
            results[new]
            if status is None or new in guarded.held
            else jnp.where(status[0] == 0, results[new], old)
            for old, new in zip(state, updated)
        ]
        return state, [results[value] for value in others], status

    key = key if span.random else None
    with paddle_numerics():
        traced = body.trace([env[value] for value in inputs], key)
        shapes = traced.out_info[0]
        donated = [v for v in inputs if _alike(env[v], shapes.get(updates.get(v, -1)))]
        updated = [updates[value] for value in donated]
        kept = sorted(set(inputs) - set(donated))
        others = sorted(set(span.outputs) - set(updated))
        arguments = [env[value] for value in donated], [env[value] for value in kept], key
        lowered = jax.jit(step, donate_argnums=0).lower(*arguments)
    lods = shared_lods(traced, {value: env[value] for value in inputs})
    return Wiring(donated, updated, kept, others, checks, lods), lowered


class Uninterrupted:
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

    def __post_init__(self) -> None:
        reuse_scratch(self.compiled)

    def run(self, env: Env, key: Array, tensors: Mapping[int, LoDTensor]) -> None:
        """Add its outputs to `env`. `tensors` holds the state, and is keyed by old value."""
        wiring = self.wiring
        kept, donated = [env[value] for value in wiring.kept], []
        for value in wiring.donated:
            del env[value]  # so that each old array is freed as its tensor takes the new one
            donated.append(tensors[value])
        others, status = self.call(donated, kept, key)
        env.update(zip(wiring.others, others))
        env.update((out, env[like].with_data(env[out].data)) for out, like in wiring.lods.items())
        if status is not None:
            when_ready(status, functools.partial(self.raise_failure, status), is_status=True)
        env.update(zip(wiring.updated, [tensor.value for tensor in donated]))

    def call(self, donated: list[LoDTensor], kept: list[Value], key: Array) -> tuple[Any, Any]:
        """Update the `donated` tensors. Returns the other outputs, and the status if it has one."""
        key = key if self.span.random else None
        if donated:
            with Uninterrupted():
                state, others, status = self.compiled([t.value for t in donated], kept, key)
                for tensor, value in zip(donated, state):
                    tensor.value = value
        else:
            _, others, status = self.compiled([], kept, key)
        return others, status

    def raise_failure(self, status: Array) -> None:
        number, culprit = np.asarray(status).tolist()
        if number:
            message, position = self.wiring.checks[number - 1]
            source = nested(self.span.instructions)[position]
            raise failure(Flag(False, culprit, message, source), culprit)
