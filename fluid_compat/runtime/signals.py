"""Keeping Python's signal handlers from running while a Scope is between two states."""

from __future__ import annotations

import _signal  # the `signal` module's wrappers take longer than a small step
import contextlib
import itertools
import threading
from typing import Any

_SIGNALS = sorted(_signal.valid_signals())
_handler_of = _signal.getsignal


class HeldSignals:
    """Inside, each signal that has a Python handler waits. The handlers run on the way out."""

    __slots__ = ("_caught", "_handlers", "_is_holding")

    def __enter__(self) -> None:
        self._caught: dict[int, Any] = {}
        self._handlers: dict[int, Any] = {}
        self._is_holding = False
        if threading.current_thread() is threading.main_thread():
            for number in itertools.compress(_SIGNALS, map(callable, map(_handler_of, _SIGNALS))):
                self._handlers[number] = _handler_of(number)
                _signal.signal(number, self._handle)
        self._is_holding = True

    def _handle(self, number: int, frame: Any) -> None:
        if self._is_holding:
            self._caught[number] = frame
        else:  # it came while the handlers were being swapped, and may well raise
            self._restore()
            self._handlers[number](number, frame)

    def _restore(self) -> None:
        for number, handler in self._handlers.items():
            if _handler_of(number) == self._handle:
                _signal.signal(number, handler)

    def __exit__(self, *_: Any) -> None:
        self._is_holding = False
        self._restore()
        if self._caught:
            with contextlib.ExitStack() as handlers:  # one that raises must not drop the rest
                for number, frame in reversed(self._caught.items()):
                    handlers.callback(self._handlers[number], number, frame)
