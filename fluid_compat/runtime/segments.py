"""Deciding how a span runs on each set of shapes, and keeping what has been compiled."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Hashable, Mapping

import jax

from ..values import Array, Ragged, Value, layout
from . import disk_cache, explain
from .checking import when_ready
from .compiling import Candidate
from .evaluation import Env
from .padding.family import Family, Padded, kinship
from .recent import Recent
from .segment import Segment, lower
from .span import Span

# A span this short compiles about as fast whole as in pieces.
SHORT_SPAN = 200
# The share of its time that a step is taken to save once it no longer runs op by op.
LIKELY_SAVING = 0.5
MOST_SEGMENTS = 64


@dataclasses.dataclass
class Waiting:
    """Shapes without a segment of their own. They run `padded`, or else op by op."""

    exact: Candidate
    padded: Padded | None = None
    has_run: bool = False

    def ran(self, seconds: float) -> None:
        if self.padded is not None:
            self.exact.lost += self.padded.ran(seconds)
        elif self.has_run:  # the first run compiled its ops, which says nothing about the next
            self.exact.lost += seconds * LIKELY_SAVING
        self.has_run = True

    def launched(self, start: float, outputs: list[Value]) -> None:
        """Note the time that a call has taken since `start`, without waiting for it here."""
        arrays: list[Array] = [
            leaf for leaf in jax.tree.leaves(outputs) if isinstance(leaf, jax.Array)
        ]

        def finished() -> None:
            jax.block_until_ready(unready)
            self.ran(time.perf_counter() - start)

        if unready := [array for array in arrays if not array.is_ready()]:
            when_ready(unready[0], finished)
        else:
            self.ran(time.perf_counter() - start)


class Segments:
    """The segments of one span, by signature. Those used longest ago make room for new ones."""

    def __init__(self, span: Span, updates: Mapping[int, int], always_whole: bool) -> None:
        self.span, self.updates, self._always_whole = span, updates, always_whole
        self.known: Recent[Segment | Waiting] = Recent(MOST_SEGMENTS)
        self._families: Recent[Family] = Recent(MOST_SEGMENTS)

    def find(self, token: Hashable, env: Env, key: Array) -> Segment | Waiting:
        """`token` stands for the layout of the inputs that do not vary."""
        signature = (token, *[layout(env[value]) for value in self.span.varying])
        found = self.known.use(signature)
        if found is None:
            found = self.known.add(signature, self._first_sight(token, env, key))
        elif isinstance(found, Waiting):
            segment = found.exact.once_earned(lambda: lower(self.span, env, key, self.updates))
            if segment is not None:
                return self.known.add(signature, segment)
            found.padded = self._family(token, env).padded(env, key, found.exact.why, found.padded)
        return found

    def _family(self, token: Hashable, env: Env) -> Family:
        kin = token, kinship(self.span, env)
        return self._families.use(kin) or self._families.add(kin, Family(self.span, self.updates))

    def _first_sight(self, token: Hashable, env: Env, key: Array) -> Segment | Waiting:
        span, family = self.span, self._family(token, env)
        layouts = [layout(env[value]) for value in span.inputs]
        entry = disk_cache.entry_for(span, layouts, self.updates)
        exact = Candidate(span, entry, explain.cause(span, env))
        family.note(env)
        if segment := exact.from_disk():
            explain.kernels(span, env, key)
            return segment
        if not self._always_whole and (padded := family.padded(env, key, exact.why)):
            return Waiting(exact, padded)
        # Buckets are few, so a LoD batch is sure to come again.
        bucketed = any(isinstance(env[value], Ragged) for value in span.varying)
        cheap = len(span.instructions) <= SHORT_SPAN or span.compile_seconds is None
        if self._always_whole or bucketed or cheap:
            return exact.compiled(*lower(span, env, key, self.updates))
        explain.happened(span, "running op by op", exact.why)
        return Waiting(exact)
