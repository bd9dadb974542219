"""Running programs in a forked child, where XLA cannot: its threads stayed with the parent.

The child starts a fresh Python as its helper, and has each step run there. The child's Scope stays
the true one: it sends the values that have changed, and gets back what the step wrote.
"""

from __future__ import annotations

import functools
import io
import itertools
import multiprocessing.connection
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from ..errors import OpError
from ..graph import Program
from ..ops import lookup, python
from ..ops.base.randomness import next_key
from ..values import Ragged, Value
from .places import Place, refusal_after_fork
from .scope import Scope, tensor_in
from .sharing import in_turn
from .tensor import LoDTensor, readable

Connection = multiprocessing.connection.Connection


class _Pickler(pickle.Pickler):
    """Arrays go as NumPy's."""

    def reducer_override(self, value: Any) -> Any:
        return (np.asarray, (readable(value),)) if isinstance(value, jax.Array) else NotImplemented


def send(connection: Connection, *message: Any) -> None:
    data = io.BytesIO()
    _Pickler(data, pickle.HIGHEST_PROTOCOL).dump(message)
    connection.send_bytes(data.getbuffer())


def exact_value(tensor: LoDTensor) -> Value:
    return Ragged.from_lod(tensor.value, tensor._lod) if tensor._lod else tensor.value


def _portable(program: Program) -> bytes:
    """The program, without the readers and schedules that stay in this process."""
    twin = program.clone()
    twin.extras.pop("before_run", None)
    for block in twin.blocks:
        for var in block.vars.values():
            var.extras = {name: each for name, each in var.extras.items() if name != "reader"}
        for op in block.ops:
            known = lookup(op.type)
            if known and not known.function.__module__.startswith("fluid_compat."):
                raise refusal_after_fork(f"your own op {op.type} cannot run")
    return pickle.dumps(twin)


class Helper:
    """This process's helper. It ends when the connection closes."""

    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        command = [sys.executable, "-P", "-m", f"{__package__}.forked_helper", str(theirs.fileno())]
        paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | paths,
            )
        self._lock, self._numbers = threading.RLock(), itertools.count()
        # By Scope: its number, and the value and LoD of each name as the helper has them.
        self._scopes: weakref.WeakKeyDictionary[Scope, Any] = weakref.WeakKeyDictionary()
        self._dropped: list[int] = []
        self.is_broken = False

    def _number_for(self, owner: Any) -> int:
        number = next(self._numbers)
        weakref.finalize(owner, self._dropped.append, number)
        return number

    def run(self, program: Program, scope: Scope, *call: Any) -> list[Any]:
        with self._lock:
            new_program = None
            if self not in program.derived:
                new_program = _portable(program)
                names = list(program.global_block().vars)
                program.derived[self] = self._number_for(program), names
            number, names = program.derived[self]
            if scope not in self._scopes:
                self._scopes[scope] = self._number_for(scope), {}
            scope_number, known = self._scopes[scope]
            changed = {}
            for name in names:
                found = scope.find_var(name)
                tensor = found.tensor if found else LoDTensor()
                value, lod = known.get(name, (None, []))
                if tensor.value is not value or tensor._lod != lod:
                    changed[name], known[name] = exact_value(tensor), (tensor.value, tensor._lod)
            dropped, self._dropped[:] = list(self._dropped), []
            request = dropped, number, new_program, scope_number, changed, next_key(), *call
            error, results, written = self._ask(request)
            tensors = {name: tensor_in(scope, name) for name in written}
            scope.guard.store(zip(tensors.values(), written.values()))
            known.update((name, (each.value, each._lod)) for name, each in tensors.items())
        if error is not None:
            raise error
        return results

    def _ask(self, request: tuple[Any, ...]) -> Any:
        """The helper's answer. Meanwhile it may ask for a py_func, which only this process has."""
        try:
            send(self._connection, *request)
            while (reply := self._connection.recv())[0] == "call":
                answer: tuple[Any, Any]
                try:
                    answer = None, python.CALLABLES[reply[1]](reply[2])
                except Exception as error:  # the user's function may raise anything
                    answer = OpError(f"{type(error).__name__}: {error}"), None
                send(self._connection, *answer)
        except BaseException as error:  # as on Ctrl-C: the two are now out of step
            self.is_broken = True
            self._process.kill()
            self._process.wait()
            if isinstance(error, EOFError | ConnectionError):
                raise refusal_after_fork("the helper that runs programs has ended") from None
            raise
        return reply[1:]


@functools.cache
def _helper(process: int) -> Helper:
    return Helper()


def run_program(
    program: Program,
    scope: Scope,
    place: Place,
    feed: Mapping[str, Any],
    fetches: Sequence[str],
    as_numpy: bool,
) -> list[Any]:
    if _helper(os.getpid()).is_broken:
        _helper.cache_clear()
    call = place, dict(feed), list(fetches), as_numpy, len(python.CALLABLES)
    return in_turn(scope.guard, _helper(os.getpid()).run, program, scope, *call)
