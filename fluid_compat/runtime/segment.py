"""A span, compiled as one XLA call for one set of shapes."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .. import bugs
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

MOST_NOTICES = 62  # the bits of an int64


@dataclasses.dataclass
class Wiring:
    """The values that go in and out of the call, and what its checks mean.

    A `donated` state is replaced by its `updated` value, or keeps its contents if a check fails.
    A check is a message, and the position of its op among the span's nested instructions.
    A notice is the name of a bug of Paddle's, and such a position.
    `lods` maps an output to the input whose LoD it has.
    """

    donated: list[int]
    updated: list[int]
    kept: list[int]
    others: list[int]
    checks: list[tuple[str, int]]
    notices: list[tuple[str, int]]
    lods: dict[int, int]


def status_of(flags: list[Flag], notices: Sequence[Array] = ()) -> Array:
    """The first failed check's number, from 1, its culprit, and a bit for each true notice."""
    status = jnp.zeros(2, np.int64)
    for number, flag in reversed(list(enumerate(flags, 1))):
        status = jnp.where(flag.passed, status, jnp.array([number, flag.culprit], np.int64))
    bits = sum(jnp.where(differs, np.int64(1 << at), 0) for at, differs in enumerate(notices))
    return computed_once(jnp.append(status, bits))


def _alike(old: Value, new: Value) -> bool:
    both_arrays = all(isinstance(value, jax.Array | jax.ShapeDtypeStruct) for value in (old, new))
    return both_arrays and (old.shape, old.dtype) == (new.shape, new.dtype)


class Body(NamedTuple):
    """A jitted function of the values `inputs` and a key. Tracing it fills in the two lists."""

    function: Any
    inputs: list[int]
    checks: list[tuple[str, int]]
    notices: list[tuple[str, int]]


def body_of(span: Span) -> Body:
    checks: list[tuple[str, int]] = []
    notices: list[tuple[str, int]] = []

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
        noticed = evaluator.notices[:MOST_NOTICES]
        notices[:] = [(bug, positions[source]) for bug, source, _ in noticed]
        status = status_of(evaluator.flags, [n[2] for n in noticed]) if checks or noticed else None
        return results, status, Pinned(frozenset(evaluator.guarded))

    return Body(body, span.inputs, checks, notices)


def lower(
    span: Span, env: Env, key: Array, updates: Mapping[int, int], of: Body | None = None
) -> tuple[Wiring, Any]:
    """Trace a span, ready to compile. `updates` maps a state's old value to its new one."""
    body, inputs, checks, notices = of or body_of(span)

    def step(state: list[Value], rest: list[Value], key: Array) -> Any:
        given = dict(zip(donated + kept, state + rest))
        results, status, guarded = body([given[value] for value in inputs], key)
        state = [
            results[new]
            if not checks or new in guarded.held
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
    return Wiring(donated, updated, kept, others, checks, notices, lods), lowered


@dataclasses.dataclass(eq=False)
class Segment:
    span: Span
    wiring: Wiring
    compiled: Any
    _told: int = 0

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
            when_ready(status, functools.partial(self.read_status, status), is_status=True)
        env.update(zip(wiring.updated, [tensor.value for tensor in donated]))

    def call(self, donated: list[LoDTensor], kept: list[Value], key: Array) -> tuple[Any, Any]:
        """Update the `donated` tensors. Returns the other outputs, and the status if it has one."""
        key = key if self.span.random else None
        if donated:
            _, others, status = donated[0].guard.replace(donated, self.compiled, kept, key)
        else:
            _, others, status = self.compiled([], kept, key)
        return others, status

    def read_status(self, status: Array) -> None:
        """Tell of the bugs that the call has noticed, and raise if it has failed."""
        number, culprit, noticed = np.asarray(status).tolist()
        if noticed & ~self._told:
            self._told |= noticed
            for at, (bug, position) in enumerate(self.wiring.notices):
                if noticed >> at & 1:
                    bugs.met(bug, nested(self.span.instructions)[position].origin)
        if number:
            message, position = self.wiring.checks[number - 1]
            source = nested(self.span.instructions)[position]
            raise failure(Flag(False, culprit, message, source), culprit)
