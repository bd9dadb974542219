"""Deciding when a span is worth compiling, and keeping what has been compiled."""

from __future__ import annotations

import collections
import concurrent.futures
import dataclasses
import functools
import os
import time
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..values import Array, Ragged, Value
from . import disk_cache, explain
from .evaluation import Env
from .segment import Segment, Wiring, lower
from .span import Span

# A span this short compiles about as fast whole as in pieces.
SHORT_SPAN = 200
# The share of its time that a step is taken to save once it is compiled whole.
LIKELY_SAVING = 0.5
MOST_SEGMENTS = 64


def layout(value: Value) -> Hashable:
    """All about a value that compiled code depends on."""
    if type(value) is np.ndarray or isinstance(value, jax.Array):
        return value.shape, value.dtype
    leaves, structure = jax.tree.flatten(value)
    return structure, *((np.shape(leaf), getattr(leaf, "dtype", None)) for leaf in leaves)


@functools.cache
def _background(process: int) -> concurrent.futures.Executor:
    """One thread per process: a forked child does not inherit its parent's."""
    return concurrent.futures.ThreadPoolExecutor(1, "fluid-compat-compile")


def _compiled(span: Span, wiring: Wiring, lowered: Any, entry: Path | None, why: str) -> Segment:
    start = time.perf_counter()
    with jax.enable_x64(True):
        segment = Segment(span, wiring, lowered.compile())
    span.compile_seconds = seconds = time.perf_counter() - start
    explain.happened(span, f"compiled in {seconds:.2f} s", why)
    if entry is not None and seconds >= disk_cache.SHORTEST_COMPILE_SECONDS:
        disk_cache.save(entry, segment)
    return segment


@dataclasses.dataclass
class Waiting:
    """Shapes that run op by op for now."""

    entry: Path | None
    why: str
    runs: int = 0
    seconds: float = 0.0
    compiling: concurrent.futures.Future[Segment] | None = None

    def ran(self, seconds: float) -> None:
        # The first run compiled its ops, which says nothing about the next.
        self.seconds += seconds if self.runs else 0.0
        self.runs += 1


class Segments:
    """The segments of one routine, by signature. Those used longest ago make room for new ones."""

    def __init__(self, always_whole: bool) -> None:
        self._always_whole = always_whole
        self.known: collections.OrderedDict[Hashable, Segment | Waiting] = collections.OrderedDict()

    def find(
        self, signature: Hashable, span: Span, env: Env, key: Array, updates: Mapping[int, int]
    ) -> Segment | Waiting:
        found = self.known.get(signature)
        if found is None:
            found = self._first_sight(span, env, key, updates)
        elif isinstance(found, Waiting):
            found = self._seen_again(found, span, env, key, updates)
        self.known[signature] = found
        self.known.move_to_end(signature)
        if len(self.known) > MOST_SEGMENTS:
            self.known.popitem(last=False)
        return found

    def _first_sight(
        self, span: Span, env: Env, key: Array, updates: Mapping[int, int]
    ) -> Segment | Waiting:
        entry = disk_cache.entry_for(span, [layout(env[value]) for value in span.inputs], updates)
        why, start = explain.cause(span, env), time.perf_counter()
        segment = disk_cache.load(entry, span) if entry is not None and entry.exists() else None
        if segment is not None:
            seconds = time.perf_counter() - start
            span.compile_seconds = span.compile_seconds or 20 * seconds
            explain.happened(span, f"loaded from the cache in {seconds:.2f} s", why)
            return segment
        # Buckets are few, so a LoD batch is sure to come again.
        bucketed = any(isinstance(env[value], Ragged) for value in span.varying)
        cheap = len(span.instructions) <= SHORT_SPAN or span.compile_seconds is None
        if self._always_whole or bucketed or cheap:
            return _compiled(span, *lower(span, env, key, updates), entry, why)
        explain.happened(span, "running op by op", why)
        return Waiting(entry, why)

    def _seen_again(
        self, waiting: Waiting, span: Span, env: Env, key: Array, updates: Mapping[int, int]
    ) -> Segment | Waiting:
        """Compile once these shapes have lost as much time as that takes."""
        if waiting.compiling is not None:
            return waiting.compiling.result() if waiting.compiling.done() else waiting
        if waiting.seconds * LIKELY_SAVING >= (span.compile_seconds or 0):
            job = span, *lower(span, env, key, updates), waiting.entry, waiting.why
            waiting.compiling = _background(os.getpid()).submit(_compiled, *job)
        return waiting
