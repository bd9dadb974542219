"""Sharing a Scope among threads and signal handlers, although steps donate its arrays.

Steps that write to the Scope take turns. Whatever only reads it borrows the arrays of one moment,
and a step copies a borrowed array before it donates it.
"""

from __future__ import annotations

import operator
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from ..systems import at_fork
from ..values import Value
from .signals import HeldSignals

if TYPE_CHECKING:
    from .tensor import LoDTensor

Take = Callable[..., list[Any]]
value_of = operator.attrgetter("value")
_guards: weakref.WeakSet[Guard] = weakref.WeakSet()


class Guard:
    """The locks of one Scope and its children."""

    def __init__(self) -> None:
        self.last_replaced: LoDTensor | None = None
        self.reset()
        _guards.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Guard, ()

    def reset(self) -> None:
        self.turn = threading.RLock()  # held for the whole of a step that writes
        self.swap = threading.RLock()  # held while arrays are replaced, or borrowed
        # A reader holds this while it waits for `swap`, so that a training loop lets it in.
        self.gate = threading.RLock()
        self.loans: dict[int, list[Value]] = {}
        self.writers = 0

    def replace(self, tensors: Sequence[LoDTensor], call: Callable[..., Any], *more: Any) -> Any:
        """`call(their arrays, *more)` may donate the arrays. Its first result replaces them."""
        with self.gate:
            pass
        with HeldSignals(), self.swap:
            old = list(map(value_of, tensors))
            if self.writers > 1:  # a signal handler or a py_func is training inside a step
                old = [value.copy() for value in old]
            elif self.loans:
                lent = {id(value) for loan in list(self.loans.values()) for value in loan}
                old = [value.copy() if id(value) in lent else value for value in old]
            results = call(old, *more)
            for tensor, value in zip(tensors, results[0]):
                tensor.value = value
            self.last_replaced = tensors[0] if tensors else None
        return results

    def store(self, changes: Iterable[tuple[LoDTensor, Value]]) -> None:
        """Give tensors new values, all at one moment."""
        with self.turn, HeldSignals(), self.swap:
            for tensor, value in changes:
                tensor.store(value)


NO_SCOPE = Guard()  # of every tensor that is in no Scope


class Loan:
    """Inside, the arrays that `take` gives stay valid."""

    __slots__ = ("_guard", "_lent")

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._lent: list[Value] = []

    def __enter__(self) -> Loan:
        self._guard.loans[id(self)] = self._lent
        return self

    def take(
        self, tensors: Collection[LoDTensor], read: Callable[..., Any] = value_of
    ) -> list[Any]:
        with self._guard.gate, self._guard.swap:
            while True:
                start = len(self._lent)
                self._lent.extend(map(value_of, tensors))  # one C call, so no handler can cut in
                if read is value_of:
                    return self._lent[start:]
                found = list(map(read, tensors))
                # A signal handler on this very thread may have trained meanwhile.
                if all(map(operator.is_, self._lent[start:], map(value_of, tensors))):
                    return found

    def __exit__(self, *_: Any) -> None:
        self._guard.loans.pop(id(self), None)


class Snapshot(dict):
    """Names to tensors that keep the values of one moment, for as long as this dict lives."""

    def __init__(self, guard: Guard, tensors: Mapping[str, LoDTensor]) -> None:
        loan = Loan(guard).__enter__()
        weakref.finalize(self, loan.__exit__)
        super().__init__(zip(tensors, loan.take(tensors.values(), operator.methodcaller("twin"))))


def take_in_turn(tensors: Collection[LoDTensor], read: Callable[..., Any] = value_of) -> list[Any]:
    """As `Loan.take`, for a step that has the turn to write: nothing else can donate."""
    return list(map(read, tensors))


def in_turn(guard: Guard, step: Callable[..., Any], *arguments: Any) -> Any:
    """Call a step that writes, once no other thread's is running."""
    with guard.turn:
        outer = guard.writers
        try:
            guard.writers = outer + 1
            return step(*arguments)
        finally:
            guard.writers = outer


_forking = threading.local()


def _before_fork() -> None:
    """The child must get whole Scopes, with arrays that are ready: it has no thread to fill one."""
    _forking.held = []
    for guard in (guard for guard in list(_guards) if guard is not NO_SCOPE):
        with guard.gate:
            guard.swap.acquire()
        _forking.held.append(guard.swap)
        if guard.last_replaced is not None:
            jax.block_until_ready(guard.last_replaced.value)


def _in_parent() -> None:
    for lock in _forking.held:
        lock.release()


def _in_child() -> None:
    for guard in _guards:
        guard.last_replaced = None
        guard.reset()


at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
