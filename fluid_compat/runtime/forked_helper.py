"""`python -m fluid_compat.runtime.forked_helper FD`: runs the steps of a forked child."""

from __future__ import annotations

import contextlib
import functools
import pickle
import signal
import sys
from typing import Any

from ..errors import FluidError
from ..ops import python
from ..ops.base.randomness import reseed
from ..values import Value
from .forked import Connection, exact_value, send
from .scope import Scope
from .step import run_program


def _call_back(connection: Connection, number: int, values: list[Value]) -> list[Value]:
    send(connection, "call", number, values)
    error, results = connection.recv()
    if error is not None:
        raise error
    return results


def _step(connection: Connection, held: dict[int, Any]) -> None:
    dropped, number, new_program, scope_number, changed, key, *call, callables = connection.recv()
    for each in dropped:
        held.pop(each, None)
    if new_program is not None:
        held[number] = pickle.loads(new_program)
    program, scope = held[number], held.setdefault(scope_number, Scope())
    for name, value in changed.items():
        scope.var(name).tensor.store(value)
    for at in range(len(python.CALLABLES), callables):
        python.CALLABLES.append(functools.partial(_call_back, connection, at))
    reseed(int.from_bytes(key.tobytes()))
    try:
        results = run_program(program, scope, *call)
    except (FluidError, ValueError, TypeError) as error:
        return send(connection, "done", error, None, {})
    written = {name for block in program.blocks for op in block.ops for name in op.output_arg_names}
    lasting = (var.name for var in program.list_vars() if var.persistable)
    found = {name: scope.find_var(name) for name in lasting if name in written or name in call[1]}
    state = {name: exact_value(var.tensor) for name, var in found.items() if var}
    return send(connection, "done", None, results, state)


if __name__ == "__main__":
    # Signals to the process group are for the child to handle. It may still want to run a step.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    link, objects = Connection(int(sys.argv[1])), dict[int, Any]()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            _step(link, objects)
