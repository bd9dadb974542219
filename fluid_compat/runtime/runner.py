"""The executor: it cuts a routine into spans, and runs what lies between them on the host."""

from __future__ import annotations

import bisect
import functools
import threading
from collections.abc import Callable, Collection, Hashable, Mapping

from .. import settings
from ..ir import Instruction, Routine, pieces
from ..ops.base.randomness import is_seeded
from ..ops.base.rows import NeedsHost
from ..ops.base.settings import paddle_numerics
from ..values import Array, Ragged, Value
from . import cuda, explain
from .checking import EARLIER_STATUS, earlier_status, settle
from .evaluation import Env, Evaluator, StoppedAt, specialise
from .executable import Call
from .places import is_on_cpu
from .recent import Recent
from .shapes.inputs import Inputs, described
from .shapes.pattern import SMALLEST
from .shapes.policy import Mode, Policy
from .shapes.traces import Isolate
from .span import Span
from .tensor import LoDTensor
from .xla import deterministic_options

MOST_KINDS = 64
# While there are any, every program runs op by op. Each is given an instruction, the values, and
# a function that runs the instruction and adds its outputs to those values. Called with
# `driven=True`, that function runs a body from the host, so that its ops are observed too.
Observer = Callable[[Instruction, Env, Callable[..., None]], None]
observers: list[Observer] = []


def _mode(asked: Mode | None) -> Mode:
    """The ways of running round differently, so a run that must repeat cannot depend on timing."""
    if settings.tier() == "whole" or cuda.is_deterministic:
        return Mode.EXACT
    if asked or not is_on_cpu():
        return asked or Mode.COMPILED
    return Mode.REPEATABLE if is_seeded() else Mode.PROMPT


class Runner:
    """Runs one routine, and keeps its code.

    `state` is the values that come from a Scope; the caller sums up their layout in one token.
    `updates` maps those that the routine replaces to their replacements. `follows` says that other
    routines run before it in a step. `mode` overrides the usual one.
    One that is not `is_observed` is no part of a program, and never runs op by op.
    """

    def __init__(
        self,
        routine: Routine,
        state: Collection[int] = (),
        updates: Mapping[int, int] = {},
        follows: bool = False,
        mode: Mode | None = None,
        is_observed: bool = True,
    ) -> None:
        self.routine, self.state = routine, state
        self.updates = updates if pieces.donates(routine) else {}
        self._follows, self._mode = follows, mode
        self._observers = observers if is_observed else []
        self.is_op_by_op = is_observed and settings.tier() == "op"
        hosts = [at for at, each in enumerate(routine.instructions) if each.host]
        self._stops = sorted({*hosts, *pieces.cuts(routine), len(routine.instructions)})
        # By its first position. None where an instruction runs alone, from the host.
        self._spans: dict[int, tuple[Span, Recent[Policy]] | None] = dict.fromkeys(hosts)
        self._refused: set[Instruction] = set()
        self._choosing, self._last = threading.RLock(), threading.local()

    @property
    def whole(self) -> tuple[Span, Call] | None:
        """The call that did all of this thread's last run, if like layouts choose it again."""
        return self._last.whole

    def run(
        self, env: Env, key: Array, token: Hashable = None, tensors: Mapping[int, LoDTensor] = {}
    ) -> Collection[int]:
        """Add the results to `env`. Returns those that are in their `tensors` already."""
        position, count = 0, len(self.routine.instructions)
        stored: Collection[int] = ()
        self._last.whole = None
        while position < count:
            found = (
                None if self._observers or self.is_op_by_op else self._choose(position, env, token)
            )
            if found is None:
                self._run_alone(position, env, key)
                position += 1
                continue
            inputs, values, call = found
            span, code = inputs.span, call.executable
            stored, position = call.run(inputs, values, env, key, tensors), span.stop
            if position < count:
                self._release(env, span.inputs, position)
            elif (
                not (span.start or span.specialises or span.exact or code.rows)
                and code.capacity == {}
            ):
                self._last.whole = span, call
        return stored

    def _cut(self, start: int, stop: int, exact: bool = False) -> None:
        is_last = stop == len(self.routine.instructions)
        # Only the last span may donate: an earlier one's work could still be undone.
        updates = self.updates if is_last and not exact else {}
        guarded = bool(updates) and (start > 0 or self._follows)
        span = Span(self.routine, start, stop, self.state, updates, guarded, exact)
        self._spans[start] = span, Recent(MOST_KINDS)

    def _choose(
        self, start: int, env: Env, token: Hashable
    ) -> tuple[Inputs, list[Value], Call] | None:
        """The span that begins here, its inputs and its code; or None if there is no span."""
        instructions = self.routine.instructions
        if start not in self._spans:
            self._cut(start, stop := self._stops[bisect.bisect(self._stops, start)])
            if stop < len(instructions) and instructions[stop].host:
                explain.split(instructions[stop])
        if (found := self._spans[start]) is None:
            return None
        span, policies = found
        values = _inputs_of(span, env)
        kinds, sizes = described(span, values)
        kind = token, *kinds, *[size if size < SMALLEST else SMALLEST for size in sizes]
        try:
            with self._choosing:
                if (policy := policies.use(kind)) is None:
                    policy = Policy(Inputs(span, values), _mode(self._mode), not policies)
                    policies.add(kind, policy)
                return policy.inputs, values, policy.choose(tuple(sizes))
        except Isolate as refuser:
            self._cut(start, max(refuser.position, start + 1))
            self._stops = sorted({*self._stops, refuser.position + 1})
        except StoppedAt as stopped:
            if stopped.position > start:
                explain.split(instructions[stopped.position])
                self._cut(start, stopped.position)
            elif span.exact or instructions[start].computation.has_body:
                self._spans[start] = None
                self._refused.add(instructions[start])
            else:
                self._cut(start, start + 1, exact=True)
        return self._choose(start, env, token)

    def _run_alone(self, position: int, env: Env, key: Array) -> None:
        instruction = self.routine.instructions[position]
        if not instruction.only_routes:
            settle()
        evaluator = Evaluator(self.routine, env, key, deterministic_options())
        run = functools.partial(self._evaluate, instruction, evaluator)
        for observer in self._observers:
            run = functools.partial(_observed, observer, instruction, env, run)
        run()
        self._release(env, instruction.reads + instruction.writes, position + 1)

    def _evaluate(
        self, instruction: Instruction, evaluator: Evaluator, driven: bool = False
    ) -> None:
        has_body, env = instruction.computation.has_body, evaluator.env
        if not (instruction.host or instruction in self._refused or (driven and has_body)):
            env.update(
                {v: env[v].padded() for v in instruction.inputs if isinstance(env[v], Ragged)}
            )
            try:
                with paddle_numerics():
                    evaluator.run(instruction)
                return evaluator.raise_failures()
            except NeedsHost:
                self._refused.add(instruction)
        if has_body:
            evaluator.drive(instruction, keep_tape=instruction.saved in self.routine.needed)
        elif instruction.host:
            evaluator.run_exact(instruction)
        else:
            with paddle_numerics():
                evaluator.run_exact(instruction)
        evaluator.raise_failures()

    def _release(self, env: Env, values: Collection[int], position: int) -> None:
        for value in values:
            if not self.routine.outlives(value, position):
                env.pop(value, None)


def _observed(
    observer: Observer, instruction: Instruction, env: Env, run: Callable[..., None], **how: bool
) -> None:
    observer(instruction, env, functools.partial(run, **how))


def _inputs_of(span: Span, env: Env) -> list[Value]:
    if span.specialises or span.exact:
        settle()  # a size must not come from a failed op
    if span.specialises:
        specialise(span.instructions[0], env)
    if span.guarded:
        env[EARLIER_STATUS] = earlier_status()
    values = [env[value] for value in span.inputs]
    if span.exact:
        return [value.trimmed() if isinstance(value, Ragged) else value for value in values]
    return values
