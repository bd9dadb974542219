"""Turning a lowered span into a segment: now, from the disk cache, or once it has been earned."""

from __future__ import annotations

import concurrent.futures
import dataclasses
import functools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from ..devices import current_device
from . import cuda, disk_cache, explain
from .memory import return_freed_memory
from .places import is_on_cpu
from .segment import Segment, Wiring
from .span import Span

LONG_COMPILE_SECONDS = 1.0
KEEPS_BARRIERS = "xla_disable_hlo_passes"
# Steps run as fast at this level of LLVM as at the default, and compile sooner.
CPU_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 1}
if jax.__version_info__ < (0, 12):
    # This XLA would remove our barriers before it fuses, which is when they matter.
    CPU_OPTIONS[KEEPS_BARRIERS] = "cse_barrier_expander"


def deterministic_options() -> dict[str, Any]:
    """What FLAGS_cudnn_deterministic asks of the current device: no atomics, and no autotuning."""
    applies = cuda.is_deterministic and current_device().platform == "gpu"
    return {"xla_gpu_deterministic_ops": True} if applies else {}


def xla_options() -> dict[str, Any]:
    """XLA's options for the current device, less those that the user has set."""
    options = CPU_OPTIONS if is_on_cpu() else deterministic_options()
    return {name: v for name, v in options.items() if name not in os.environ.get("XLA_FLAGS", "")}


def compile_with(lowered: Any, options: dict[str, Any]) -> Any:
    try:
        return lowered.compile(options)
    except jax.errors.JaxRuntimeError as error:
        if "opt-barrier" not in str(error):
            raise
    # A small loop becomes one kernel, which cannot hold a barrier.
    return lowered.compile({name: v for name, v in options.items() if name != KEEPS_BARRIERS})


@functools.cache
def _background(process: int) -> concurrent.futures.Executor:
    """One thread per process: a forked child does not inherit its parent's."""
    return concurrent.futures.ThreadPoolExecutor(1, "fluid-compat-compile")


@dataclasses.dataclass(eq=False)
class Candidate:
    """A segment that could be compiled. `lost` is the time that doing without it has cost."""

    span: Span
    entry: Path | None
    why: str
    manner: str = ""
    lost: float = 0.0
    job: concurrent.futures.Future[Segment] | None = None
    options: dict[str, Any] = dataclasses.field(default_factory=xla_options)
    device: Any = dataclasses.field(default_factory=current_device)

    def from_disk(self) -> Segment | None:
        start, span = time.perf_counter(), self.span
        segment = disk_cache.load(self.entry, span) if self.entry and self.entry.exists() else None
        if segment is not None:
            seconds = time.perf_counter() - start
            span.compile_seconds = span.compile_seconds or 20 * seconds
            explain.happened(
                span, f"loaded{self.manner} from the cache in {seconds:.2f} s", self.why
            )
        return segment

    def compiled(self, wiring: Wiring, lowered: Any) -> Segment:
        start = time.perf_counter()
        with jax.enable_x64(True):
            segment = Segment(self.span, wiring, compile_with(lowered, self.options))
        self.span.compile_seconds = seconds = time.perf_counter() - start
        explain.happened(self.span, f"compiled{self.manner} in {seconds:.2f} s", self.why)
        if self.entry is not None and seconds >= disk_cache.SHORTEST_COMPILE_SECONDS:
            disk_cache.save(self.entry, segment, self.device)
        if seconds >= LONG_COMPILE_SECONDS:
            return_freed_memory()
        return segment

    def once_earned(self, lower: Callable[[], tuple[Wiring, Any]]) -> Segment | None:
        """Compile in the background once as much time has been lost as that takes."""
        if self.job is None and self.lost >= (self.span.compile_seconds or 0):
            self.job = _background(os.getpid()).submit(self.compiled, *lower())
        return self.job.result() if self.job is not None and self.job.done() else None
