"""What both runs do around the script."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import os
import random
import sys
import threading
import weakref
from typing import Any, Callable, Iterable, NoReturn

import numpy as np

FILE_OPS = frozenset({"load", "load_combine", "save", "save_combine"})


def only_moves_files(op_types: Iterable[str]) -> bool:
    """Paddle saves and loads by running a program, and we do not. Neither side counts such runs."""
    return set(op_types) <= FILE_OPS | {"feed", "fetch"}


class RunCounts:
    """How often each program has run, by its content and by the object that held it.

    A copy has the same content. An export adds an op, and leaves the object the same.
    """

    def __init__(self) -> None:
        self._of_content: dict[int, int] = {}
        self._of_object: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def of(self, program: Any, content: int) -> int:
        return max(self._of_content.get(content, 0), self._of_object.get(program, 0))

    def add(self, program: Any, content: int) -> None:
        self._of_content[content] = self._of_content.get(content, 0) + 1
        self._of_object[program] = self._of_object.get(program, 0) + 1


def seed() -> None:
    """Both runs then shuffle alike, unless the script makes a generator of its own."""
    random.seed(0)
    np.random.seed(0)


def _then(execute: Any, action: Callable[[], None], module: Any) -> None:
    execute(module)
    action()


def after_import(name: str, action: Callable[[], None]) -> None:
    """Act once the script has imported a module. Scripts set flags first, so we must not."""

    class Finder:
        def find_spec(self, wanted: str, path: Any = None, target: Any = None) -> Any:
            if wanted != name:
                return None
            spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
            if spec is not None:
                spec.loader.exec_module = functools.partial(_then, spec.loader.exec_module, action)
            return spec

    sys.meta_path.insert(0, Finder())


def wait_for_threads() -> None:
    """As Python does after a script's last line. A thread may have the training still to do."""
    threading._shutdown()  # type: ignore[attr-defined]  # only this also ends idle thread pools


def leave() -> NoReturn:
    """End now. The script could catch an exception, and its readers' threads may never end."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os._exit(0)


def exit_failure(stop: SystemExit) -> str | None:
    return None if stop.code in (None, 0) else f"it exited with {stop.code}"
