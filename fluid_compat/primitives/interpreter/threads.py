"""How many threads BLAS gets while the interpreter runs."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import threadpoolctl

_limiting = threading.Lock()


@functools.cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def half_of_the_threads() -> Iterator[None]:
    """BLAS's threads spin between products, on cores that XLA needs to compile and to run.

    The limit is the whole process's, so only the first of several callers sets and restores it.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        threads = min((each.num_threads for each in _blas().lib_controllers), default=1)
        with _blas().limit(limits=max(threads // 2, 1)):
            yield
    finally:
        _limiting.release()
