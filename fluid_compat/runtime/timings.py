"""Timing each op, for `fluid.profiler`."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax

from ..errors import Origin
from ..ir import Instruction
from ..values import layout
from .evaluation import Env

MOST_EVENTS = 1_000_000


class Event(NamedTuple):
    op_type: str
    origin: Origin | None
    start: float
    seconds: float
    thread: int


class Timings:
    """An observer of the Runner. `totals` has the calls, sum, least and most per op and line."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.totals: dict[tuple[str, Origin | None], tuple[int, float, float, float]] = {}
        self._warm: set[Hashable] = set()

    def __call__(self, instruction: Instruction, env: Env, run: Callable[[], None]) -> None:
        if not instruction.host and not instruction.computation.has_body:
            shapes = (instruction.computation, *(layout(env[v]) for v in instruction.inputs))
            if shapes not in self._warm:  # the first call compiles, so it is not the one to time
                self._warm.add(shapes)
                run()
                jax.block_until_ready([env[value] for value in instruction.outputs])
        start = time.perf_counter()
        run()
        jax.block_until_ready([env[value] for value in instruction.outputs])
        seconds, line = time.perf_counter() - start, (instruction.op_type, instruction.origin)
        calls, total, least, most = self.totals.get(line, (0, 0.0, seconds, seconds))
        self.totals[line] = calls + 1, total + seconds, min(least, seconds), max(most, seconds)
        if len(self.events) < MOST_EVENTS:
            self.events.append(Event(*line, start, seconds, threading.get_native_id()))

    def trace(self) -> dict[str, Any]:
        """The events in the Trace Event format, which Perfetto opens."""
        events = [
            {
                "name": event.op_type,
                "ph": "X",
                "ts": event.start * 1e6,
                "dur": event.seconds * 1e6,
                "pid": os.getpid(),
                "tid": event.thread,
                "args": event.origin._asdict() if event.origin else {},
            }
            for event in self.events
        ]
        return {"traceEvents": events}
