"""Forks, signals and process groups, which Unix has and Windows lacks."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable

# What `kill` and a closed terminal send.
ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def can_fork() -> bool:
    return hasattr(os, "fork")


def at_fork(**handlers: Callable[[], object]) -> None:
    """As `os.register_at_fork`."""
    if can_fork():
        os.register_at_fork(**handlers)


def end_group(process: subprocess.Popen, force: bool = True) -> None:
    """End a process that leads its own group, and whatever it has started."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
    elif process.poll() is None:
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
        process.kill()
