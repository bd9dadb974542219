"""Collectives among the processes of one machine, with no network port.

JAX's own listen at the machine's name. A loopback job uses these where that name is no loopback
address. Every process sends its values to the first, which sends back each one's results.
"""

from __future__ import annotations

import multiprocessing.connection
import os
import socket
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ...values import Value, layout
from .collectives import AXIS, Collective, Together
from .group import JOINING_SECONDS, Group
from .meeting import digest

Connection = multiprocessing.connection.Connection


def _is_own_user(link: socket.socket) -> bool:
    credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    return struct.unpack("3i", credentials)[1] == os.geteuid()


def _accept(address: str, count: int) -> list[Connection]:
    """The other processes, in their order."""
    joined: dict[int, Connection] = {}
    with socket.create_server(address, family=socket.AF_UNIX, backlog=count) as server:  # type: ignore[arg-type]
        server.settimeout(JOINING_SECONDS)
        while len(joined) < count:
            with server.accept()[0] as link:
                if _is_own_user(link):
                    connection = Connection(link.detach())
                    joined[connection.recv()] = connection
    return [joined[process] for process in sorted(joined)]


def _connect(address: str, process: int) -> Connection:
    deadline = time.monotonic() + JOINING_SECONDS
    with socket.socket(socket.AF_UNIX) as link:
        while link.connect_ex(address):
            if time.monotonic() > deadline:
                raise TimeoutError("the job's first process does not answer")
            time.sleep(0.02)
        if not _is_own_user(link):
            raise PermissionError("another user's process has taken the job's socket")
        connection = Connection(link.detach())
    connection.send(process)
    return connection


class LocalGroup(Group):
    """`job` tells this job's sockets from another's. They are in Linux's abstract namespace."""

    def __init__(
        self, processes: Sequence[int], job: str, on_break: Callable[[Exception], Any]
    ) -> None:
        super().__init__(processes, "cpu", on_break)
        name = digest((job, list(processes)))
        address, me = f"\0fluid-compat-{name}", jax.process_index("cpu")
        self._is_first = me == processes[0]
        self._links = (
            _accept(address, len(processes) - 1) if self._is_first else [_connect(address, me)]
        )

    def run(self, collectives: Sequence[Collective], values: Sequence[Value]) -> list[Value]:
        own = jax.device_get(list(values))
        try:
            if not self._is_first:
                self._links[0].send(own)
                return self._links[0].recv()
            parts = [own, *(link.recv() for link in self._links)]
            first, *rest = self._results(Together(tuple(collectives)), parts)
            for link, results in zip(self._links, rest):
                link.send(results)
        except (EOFError, ConnectionError) as error:
            self._on_break(error)
        return first

    def _results(self, function: Together, parts: list[list[Value]]) -> list[list[Value]]:
        key = function, layout(parts[0])
        together = self._compiled.use(key) or self._compiled.add(
            key, jax.jit(jax.vmap(function, axis_name=AXIS))
        )
        with jax.enable_x64(True), jax.default_device(self.device):
            stacked = jax.device_get(together(jax.tree.map(lambda *each: np.stack(each), *parts)))
        return [jax.tree.map(lambda x, at=at: x[at], stacked) for at in range(len(parts))]
