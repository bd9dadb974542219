"""Who takes part in a job, and how a program is marked as belonging to one."""

from __future__ import annotations

import dataclasses
import enum
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any

from ...errors import FluidError, located, user_origin
from ...graph import Program

LOOPBACK = "127.0.0.1"


def _fault(message: str) -> FluidError:
    return FluidError(located(message, user_origin()))


def endpoints_in(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """Addresses from a list, or from one string with commas. One without a host is on loopback."""
    found = []
    for endpoint in given.split(",") if isinstance(given, str) else given or ():
        host, colon, port = str(endpoint).strip().rpartition(":")
        if not (host or colon or port):
            continue
        if not (colon and port.isdecimal() and 0 < int(port) < 2**16):
            raise _fault(f"an endpoint is host:port, such as {LOOPBACK}:6170, not {endpoint!r}")
        found.append(f"{host or LOOPBACK}:{port}")
    return tuple(found)


def number_in_environment(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip()
    if text and not text.isdecimal():
        raise _fault(f"{name} must be a whole number, not {text!r}")
    return int(text) if text else default


@dataclasses.dataclass(frozen=True)
class Team:
    """A job, and this process's `index` among its workers, or else among its servers.

    As JAX numbers the processes, the servers come first. Process 0 runs JAX's coordinator.
    """

    index: int = 0
    workers: int = 1
    endpoints: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()
    is_server: bool = False

    def __post_init__(self) -> None:
        role, count = ("server", len(self.servers)) if self.is_server else ("worker", self.workers)
        if not 0 <= self.index < count:
            raise _fault(f"this process is {role} {self.index}, but the job has {count} {role}(s)")

    @classmethod
    def of_workers(cls, index: int, endpoints: str | Iterable[str] | None) -> Team:
        found = endpoints_in(endpoints)
        return cls(int(index), len(found) or 1, found)

    @classmethod
    def from_environment(cls) -> Team:
        """The collective job that the launcher's variables describe."""
        index = number_in_environment("PADDLE_TRAINER_ID", 0)
        return cls.of_workers(index, os.environ.get("PADDLE_TRAINER_ENDPOINTS"))

    @property
    def processes(self) -> int:
        return len(self.servers) + self.workers

    @property
    def process(self) -> int:
        return self.index + (0 if self.is_server else len(self.servers))

    @property
    def coordinator(self) -> str:
        return (self.servers or self.endpoints)[0]

    def name_of(self, process: int) -> str:
        if process < len(self.servers):
            return f"server {process} ({self.servers[process]})"
        worker = process - len(self.servers)
        return f"worker {worker}" + (f" ({self.endpoints[worker]})" if self.endpoints else "")


class Mode(enum.Enum):
    """What workers exchange, and when."""

    # Gradients as they are made; the loss's gradient is divided by the number of workers.
    COLLECTIVE = enum.auto()
    # The mean of the gradients, after `set_gradient_clip` has clipped each worker's.
    SERVER = enum.auto()
    # As SERVER, but a worker may have more batches than another.
    GEO = enum.auto()
    # As GEO, with the sum: an asynchronous server applies each worker's gradient in full.
    ASYNC = enum.auto()
    # The mean of the parameters, after each worker's own update.
    LOCAL_SGD = enum.auto()

    @property
    def is_asynchronous(self) -> bool:
        return self in (Mode.GEO, Mode.ASYNC)


@dataclasses.dataclass(frozen=True, eq=False)
class Mark:
    """Kept with a transpiled program and its clones.

    `tables` has the rows of each sharded variable, and each worker has its own of those `apart`.
    """

    team: Team
    mode: Mode = Mode.COLLECTIVE
    tables: Mapping[str, int] = dataclasses.field(default_factory=dict)
    apart: Set[str] = frozenset()
    sync_batch_norm: bool = False
    is_startup: bool = False
    main: Program | None = None  # on a start-up program: the program that it starts

    def put_on(self, program: Program, **changes: Any) -> None:
        program.extras["job"] = dataclasses.replace(self, **changes)
        program.edited()


def mark_of(program: Program) -> Mark | None:
    return program.extras.get("job")


# The job that `fleet.init` or a transpiler last described. Users' own collective ops run in it.
declared: list[Team] = []


def declare(team: Team) -> None:
    declared[:] = [team]


def current_team() -> Team:
    return declared[0] if declared else Team.from_environment()
