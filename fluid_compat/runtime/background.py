"""Compiling in the background, one job at a time."""

from __future__ import annotations

import atexit
import concurrent.futures
import os
import threading
from collections.abc import Callable
from typing import Any

_turn, _is_open, _process = threading.Lock(), True, os.getpid()


def start(job: concurrent.futures.Future[Any], work: Callable[[], Any]) -> None:
    """Give the job the result of `work`, or its error, which the step that takes it raises."""

    def run() -> None:
        with _turn:
            try:
                if _is_open:
                    job.set_result(work())
                else:
                    job.cancel()
            except Exception as error:
                job.set_exception(error)

    threading.Thread(target=run, name="fluid-compat-compile", daemon=True).start()


@atexit.register
def _close() -> None:
    """Python must not be torn down under XLA, so the running job finishes. Others are dropped."""
    global _is_open
    _is_open = False
    if os.getpid() == _process:  # a forked child has the lock, but not its holder
        with _turn:
            pass
