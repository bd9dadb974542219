"""Time per op and per line of the user's code. While it is on, programs run op by op."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from typing import Any

from ...runtime.runner import observers
from ...runtime.timings import Timings

__all__ = ["cuda_profiler", "profiler", "reset_profiler", "start_profiler", "stop_profiler"]

DEFAULT_PATH = "/tmp/profile"
_COLUMNS = ("calls", "total", "min", "max", "ave")


def _running() -> Timings | None:
    return next((observer for observer in observers if isinstance(observer, Timings)), None)


def _require(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def start_profiler(state: str, tracer_option: str = "Default") -> None:
    """Start timing each op, on whichever device it runs."""
    _require("state", state, ("CPU", "GPU", "All"))
    _require("tracer_option", tracer_option, ("Default", "OpDetail", "AllOpDetail"))
    if _running() is None:
        observers.append(Timings())


def reset_profiler() -> None:
    """Forget the times so far."""
    timings = _running()
    if timings is not None:
        timings.events.clear()
        timings.totals.clear()


def _report(timings: Timings, sorted_key: str | None) -> str:
    rows = [
        (op_type, (calls, *(1e3 * t for t in (total, least, most, total / calls))), origin)
        for (op_type, origin), (calls, total, least, most) in timings.totals.items()
    ]
    if sorted_key in _COLUMNS:
        rows.sort(key=lambda row: -row[1][_COLUMNS.index(sorted_key)])
    lines = [
        f"{'op (times in ms)':34}" + "".join(f"{column:>11}" for column in _COLUMNS) + "  line"
    ]
    for op_type, (calls, *times), origin in rows:
        line = f"{origin.file}:{origin.line}" if origin else ""
        lines.append(f"{op_type:34}{calls:11}" + "".join(f"{t:11.3f}" for t in times) + f"  {line}")
    return "\n".join(lines)


def stop_profiler(sorted_key: str | None = None, profile_path: Any = DEFAULT_PATH) -> None:
    """Print the times, and write a trace that ui.perfetto.dev opens."""
    _require("sorted_key", sorted_key, (None, "default", *_COLUMNS))
    timings = _running()
    if timings is None:
        return
    observers.remove(timings)
    print(_report(timings, sorted_key))
    if profile_path == DEFAULT_PATH and os.name == "nt":
        profile_path = os.path.join(tempfile.gettempdir(), "profile")
    with open(profile_path, "w", encoding="utf-8") as file:
        json.dump(timings.trace(), file)
    print(f"The trace is in {os.fspath(profile_path)}")


@contextlib.contextmanager
def profiler(
    state: str,
    sorted_key: str | None = None,
    profile_path: Any = DEFAULT_PATH,
    tracer_option: str = "Default",
) -> Iterator[None]:
    """Time the ops that run inside the block."""
    _require("sorted_key", sorted_key, (None, "default", *_COLUMNS))
    start_profiler(state, tracer_option)
    try:
        yield
    finally:
        stop_profiler(sorted_key, profile_path)


def cuda_profiler(output_file: Any, output_mode: str | None = None, config: Any = None) -> Any:
    """As `profiler`, with the trace in `output_file`. The other two were for nvprof."""
    return profiler("GPU", "total", output_file)
