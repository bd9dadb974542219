"""Timing rivals in turns, so that a busy spell falls on all alike."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

ROUNDS, TURN_SECONDS = 5, 0.05


def medians(calls: Sequence[Callable[[], Any]]) -> list[float]:
    """Each call's median seconds. A call must wait for its own work."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, found in zip(calls, times):
            call()
            end = time.perf_counter() + TURN_SECONDS
            while (start := time.perf_counter()) < end:
                call()
                found.append(time.perf_counter() - start)
    return list(map(statistics.median, times))
