"""Running a routine: compiled segments where it can, and op by op between them."""

from __future__ import annotations

import collections
import os
from collections.abc import Collection, Hashable, Mapping

import jax
import numpy as np

from ..ops.base.rows import NeedsHost
from ..ops.base.settings import paddle_numerics
from ..values import Array, Value
from .evaluation import Env, Evaluator, specialise
from .routine import Instruction, Routine
from .segment import Segment, Span, StoppedAt
from .tensor import LoDTensor

TIERS = ("auto", "op", "whole")
# A span this short compiles about as fast whole as in pieces.
SHORT_SPAN = 200
# A longer one is compiled whole for its first shapes, and for any others that come this often.
SIGHTINGS = 3
MOST_SEGMENTS = 128


def tier() -> str:
    chosen = os.environ.get("FLUID_COMPAT_TIER") or "auto"
    if chosen not in TIERS:
        raise ValueError(f"FLUID_COMPAT_TIER must be one of {', '.join(TIERS)}, not {chosen!r}")
    return chosen


def layout(value: Value) -> Hashable:
    """All about a value that compiled code depends on."""
    if type(value) is np.ndarray or isinstance(value, jax.Array):
        return value.shape, value.dtype
    leaves, structure = jax.tree.flatten(value)
    return structure, *((np.shape(leaf), getattr(leaf, "dtype", None)) for leaf in leaves)


class Runner:
    """Runs one routine, and keeps what it compiles.

    `state` is the values that come from a Scope; the caller sums up their layout in one token.
    `updates` maps those that the routine replaces to their replacements.
    """

    def __init__(
        self, routine: Routine, state: Collection[int] = (), updates: Mapping[int, int] = {}
    ) -> None:
        self.routine, self.state, self.updates, self.tier = routine, state, updates, tier()
        self._spans: dict[int, Span] = {}
        self._started: set[int] = set()
        self._sightings: collections.Counter[Hashable] = collections.Counter()
        self._segments: collections.OrderedDict[Hashable, Segment] = collections.OrderedDict()

    def run(
        self, env: Env, key: Array, token: Hashable = None, tensors: Mapping[int, LoDTensor] = {}
    ) -> Collection[int]:
        """Add the results to `env`. Returns those that are in their `tensors` already."""
        position, count = 0, len(self.routine.instructions)
        stored: Collection[int] = ()
        while position < count:
            segment = self._segment(position, env, key, token)
            if segment is None:
                position = self._op_by_op(position, env, key)
            else:
                segment.run(env, key, tensors)
                position, stored = segment.span.stop, segment.updated
                if position < count:
                    self._release(env, segment.span.inputs, position)
        return stored

    def _span(self, start: int) -> Span:
        if start not in self._spans:
            instructions = self.routine.instructions
            hosts = (at for at in range(start, len(instructions)) if instructions[at].host)
            self._spans[start] = Span(
                self.routine, start, next(hosts, len(instructions)), self.state
            )
        return self._spans[start]

    def _segment(self, start: int, env: Env, key: Array, token: Hashable) -> Segment | None:
        """The compiled code from here on, or None to go op by op."""
        span = self._span(start)
        if self.tier == "op" or span.stop == start:
            return None
        specialise(self.routine.instructions[start], env)
        signature = (start, span.stop, token, *[layout(env[value]) for value in span.varying])
        segment = self._segments.get(signature)
        if segment is not None:
            self._segments.move_to_end(signature)
            return segment
        if not self._worth_compiling(span, signature):
            return None
        last = span.stop == len(self.routine.instructions)
        try:
            # Only the last segment may donate: an earlier one's work could still be undone.
            segment = Segment(span, env, key, self.updates if last else {})
        except StoppedAt as stopped:
            self._spans[start] = Span(self.routine, start, stopped.position, self.state)
            return self._segment(start, env, key, token)
        self._started.add(start)
        self._segments[signature] = segment
        if len(self._segments) > MOST_SEGMENTS + len(self._spans):
            self._segments.popitem(last=False)
        return segment

    def _worth_compiling(self, span: Span, signature: Hashable) -> bool:
        short = span.stop - span.start <= SHORT_SPAN
        if self.tier == "whole" or short or span.start not in self._started:
            return True
        if len(self._sightings) > 64 * MOST_SEGMENTS:
            self._sightings.clear()
        self._sightings[signature] += 1
        return self._sightings[signature] >= SIGHTINGS

    def _op_by_op(self, start: int, env: Env, key: Array) -> int:
        """Run the span's instructions one at a time, or the one that no span can hold."""
        stop = max(self._span(start).stop, start + 1)
        evaluator = Evaluator(env, key)
        with paddle_numerics():
            for position in range(start, stop):
                instruction = self.routine.instructions[position]
                self._run_alone(instruction, evaluator)
                evaluator.raise_failures()
                self._release(env, instruction.reads + instruction.writes, position + 1)
        return stop

    def _release(self, env: Env, values: Collection[int], position: int) -> None:
        for value in values:
            if not self.routine.outlives(value, position):
                env.pop(value, None)

    def _run_alone(self, instruction: Instruction, evaluator: Evaluator) -> None:
        if not instruction.exact and not instruction.host:
            try:
                return evaluator.run(instruction)
            except NeedsHost:
                instruction.exact = True
        if instruction.computation.takes_known:
            evaluator.drive(instruction, keep_tape=instruction.handle in self.routine.needed)
        else:
            evaluator.run_exact(instruction)
