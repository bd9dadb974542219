"""Running a routine: compiled segments where it can, and op by op between them."""

from __future__ import annotations

import functools
import os
import threading
import time
from collections.abc import Callable, Collection, Hashable, Mapping

from ..ops.base.rows import NeedsHost
from ..ops.base.settings import paddle_numerics
from ..values import Array
from . import explain
from .checking import EARLIER_STATUS, earlier_status, settle
from .compiling import deterministic_options
from .evaluation import Env, Evaluator, specialise
from .routine import Instruction, Routine
from .segment import Segment
from .segments import Segments, Waiting
from .span import Span, StoppedAt
from .tensor import LoDTensor

TIERS = ("auto", "op", "whole")
# While there are any, every program runs op by op. Each is given an instruction, the values, and
# a function that runs the instruction and adds its outputs to those values.
Observer = Callable[[Instruction, Env, Callable[[], None]], None]
observers: list[Observer] = []


def tier() -> str:
    chosen = os.environ.get("FLUID_COMPAT_TIER") or "auto"
    if chosen not in TIERS:
        raise ValueError(f"FLUID_COMPAT_TIER must be one of {', '.join(TIERS)}, not {chosen!r}")
    # Which tier a new shape gets depends on timing, and the tiers round differently.
    return "whole" if chosen == "auto" and deterministic_options() else chosen


class Runner:
    """Runs one routine, and keeps what it compiles.

    `state` is the values that come from a Scope; the caller sums up their layout in one token.
    `updates` maps those that the routine replaces to their replacements. `follows` says that other
    routines run before it in a step.
    """

    def __init__(
        self,
        routine: Routine,
        state: Collection[int] = (),
        updates: Mapping[int, int] = {},
        follows: bool = False,
    ) -> None:
        self._follows = follows
        self.routine, self.state, self.updates, self.tier = routine, state, updates, tier()
        self._spans: dict[int, Span] = {}
        self._segments: dict[Span, Segments] = {}
        self._last = threading.local()

    @property
    def whole(self) -> Segment | None:
        """The segment that did all of this thread's last run, if like layouts choose it again."""
        return self._last.whole

    def run(
        self, env: Env, key: Array, token: Hashable = None, tensors: Mapping[int, LoDTensor] = {}
    ) -> Collection[int]:
        """Add the results to `env`. Returns those that are in their `tensors` already."""
        position, count = 0, len(self.routine.instructions)
        stored: Collection[int] = ()
        self._last.whole = None
        while position < count:
            found = self._segment(position, env, key, token)
            start = time.perf_counter()
            if isinstance(found, Segment):
                segment = found
                segment.run(env, key, tensors)
                if len(segment.span.instructions) == count and not segment.span.specialises:
                    self._last.whole = segment
            elif found is not None and found.padded is not None:
                segment = found.padded.segment
                found.padded.run(env, key, tensors)
                found.launched(start, [env[value] for value in segment.span.outputs[-1:]])
            else:
                position = self._op_by_op(position, env, key)
                if found is not None:
                    found.ran(time.perf_counter() - start)
                continue
            position, stored = segment.span.stop, segment.wiring.updated
            if position < count:
                self._release(env, segment.span.inputs, position)
        return stored

    def _span(self, start: int) -> Span:
        span = self._spans.get(start)
        if span is None:
            count = len(self.routine.instructions)
            hosts = (at for at in range(start, count) if self.routine.instructions[at].host)
            span = self._cut(start, next(hosts, count))
        return span

    def _cut(self, start: int, stop: int) -> Span:
        if start < stop < len(self.routine.instructions):
            explain.split(self.routine.instructions[stop])
        # Only the last segment may donate: an earlier one's work could still be undone.
        updates = self.updates if stop == len(self.routine.instructions) else {}
        guarded = bool(updates) and (start > 0 or self._follows)
        self._spans[start] = span = Span(self.routine, start, stop, self.state, guarded)
        self._segments[span] = Segments(span, updates, self.tier == "whole")
        return span

    def _segment(
        self, start: int, env: Env, key: Array, token: Hashable
    ) -> Segment | Waiting | None:
        """The compiled code from here on, if there is any."""
        span = self._span(start)
        if span.stop == start or observers or self.tier == "op":
            return None
        if span.specialises:
            settle()  # a size must not come from a failed op
            specialise(span.instructions[0], env)
        if span.guarded:
            env[EARLIER_STATUS] = earlier_status()
        try:
            return self._segments[span].find(token, env, key)
        except StoppedAt as stopped:
            self._segments.pop(span, None)
            self._cut(start, stopped.position)
            return self._segment(start, env, key, token)

    def _op_by_op(self, start: int, env: Env, key: Array) -> int:
        """Run the span's instructions one at a time, or the one that no span can hold."""
        stop = max(self._span(start).stop, start + 1)
        evaluator = Evaluator(env, key, deterministic_options())
        for position in range(start, stop):
            instruction = self.routine.instructions[position]
            if not instruction.only_routes:
                settle()
            run = functools.partial(self._run_alone, instruction, evaluator)
            for observer in observers:
                run = functools.partial(observer, instruction, env, run)
            run()
            self._release(env, instruction.reads + instruction.writes, position + 1)
        return stop

    def _run_alone(self, instruction: Instruction, evaluator: Evaluator) -> None:
        if not instruction.exact and not instruction.host:
            try:
                with paddle_numerics():
                    evaluator.run(instruction)
                return evaluator.raise_failures()
            except NeedsHost:
                instruction.exact = True
        if instruction.computation.takes_known:
            evaluator.drive(instruction, keep_tape=instruction.handle in self.routine.needed)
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
