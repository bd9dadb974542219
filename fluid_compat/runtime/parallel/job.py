"""This process's part in a job on `jax.distributed`: joining it, serving it and leaving it."""

from __future__ import annotations

import atexit
import io
import ipaddress
import multiprocessing.util
import os
import socket
import sys
import threading
from collections.abc import Mapping
from typing import Any, NoReturn

import jax
import jax.extend.backend
import numpy as np

from ...dispatch import ASYNCHRONOUS
from ...errors import FluidError, located, user_origin, warn_once
from .. import cuda, places
from .group import JOINING_SECONDS, Group
from .local_group import LocalGroup
from .meeting import Meetings, digest
from .team import Team
from .watch import HEARTBEAT_SECONDS, Watch, quit_now

# How long a worker that has failed waits to tell the others. After that they find it dead.
FAREWELL_SECONDS = 10


def _is_loopback(host: str) -> bool:
    found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    return all(ipaddress.ip_address(each[4][0]).is_loopback for each in found)


def _check_addresses(team: Team) -> bool:
    """Whether the job is on loopback. JAX would crash or wait on a bad address, not naming it."""
    host, _, port = team.coordinator.rpartition(":")
    try:
        if team.process == 0:
            family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
            socket.create_server((host.strip("[]"), int(port)), family=family).close()
        return _is_loopback(host)
    except OSError as error:
        raise _cannot_start(team, str(error)) from None


def _cannot_start(team: Team, reason: str) -> FluidError:
    message = f"the job cannot start at {team.coordinator} from {socket.gethostname()}: {reason}"
    return FluidError(located(message, user_origin()))


def _can_use_gloo(team: Team, is_local: bool) -> bool:
    """JAX's CPU collectives listen at the machine's name, and no public setting changes that."""
    try:
        name_is_local = _is_loopback(socket.gethostname())
    except OSError as error:
        if not (is_local and sys.platform == "linux"):
            raise _cannot_start(team, str(error)) from None
        return False
    if is_local and not name_is_local and sys.platform != "linux":
        reason = "it would listen on the network. Make the machine's name resolve to 127.0.0.1"
        raise _cannot_start(team, reason)
    if name_is_local and not is_local:
        warn_once(
            f"This machine's name, {socket.gethostname()}, is a loopback address, so only "
            "processes on this machine can reach its part of the job."
        )
    return name_is_local or not is_local


def _connect(team: Team) -> bool:
    """Join, and return whether JAX's own CPU collectives are in use."""
    if jax.distributed.is_initialized():
        message = "jax.distributed is already initialised; leave that to fleet or the transpiler"
        raise FluidError(located(message, user_origin()))
    is_local = _check_addresses(team)
    if not (uses_gloo := _can_use_gloo(team, is_local)):
        jax.config.update("jax_cpu_collectives_implementation", None)
    if is_local:  # NCCL would choose another interface
        os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    if any(name in os.environ for name in ("grpc_proxy", "http_proxy", "https_proxy")):
        # gRPC would reach the coordinator through it.
        os.environ.setdefault("no_grpc_proxy", team.coordinator.rpartition(":")[0])
    # Scripts make an Executor before they describe the job, but JAX must join before any device.
    jax.extend.backend.clear_backends()
    places.forget_devices()
    if team.servers:
        # CUDA would wait for every process of the job to start it, and servers have no GPU.
        cuda.set_client_options(num_nodes=1, node_id=0)
    # With the first, SIGTERM would not end a worker. The second leaves a death for Watch to report.
    jax.config.update("jax_enable_preemption_service", False)
    jax.config.update("jax_enable_recoverability", True)
    # A call that waits for another worker must not hold the thread that handles signals.
    jax.config.update(ASYNCHRONOUS, True)
    jax.distributed.initialize(
        team.coordinator,
        team.processes,
        team.process,
        local_device_ids=places.selected_gpus(),
        cluster_detection_method="deactivate",
        initialization_timeout=JOINING_SECONDS,
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        coordinator_bind_address=team.coordinator,
    )
    return uses_gloo


class Job:
    """A job that this process has joined. `loaded` is what a server has read from a checkpoint."""

    def __init__(self, team: Team, loaded: Mapping[str, np.ndarray]) -> None:
        self._uses_gloo = _connect(team)
        self.team, self.has_ended = team, False
        self._owner = os.getpid(), threading.get_ident()
        self._failed = False
        self._deadline = threading.Timer(FAREWELL_SECONDS, quit_now)
        self._deadline.daemon = True
        if team.process:  # if the leader is killed, JAX ends this process before we can name it
            me, leader = team.name_of(team.process), team.name_of(0)
            print(f"fluid-compat: {me} has joined; the leader task is {leader}.", file=sys.stderr)
        self._watch = Watch(team)
        self._groups: dict[str, Group] = {}
        self._everyone = self._group(range(team.processes), "cpu")
        # The workers take these in place of what their start-up program gives.
        self.from_server = self._handed_over(loaded)
        # The values that this worker had when the workers were last known to agree.
        self.agreed: dict[str, Any] = {}
        self.has_started_up = False
        if not team.is_server:
            self.meetings = Meetings(team, self.workers_on("cpu"))
            self._leave_at_exit()

    def _group(self, processes: range, platform: str) -> Group:
        if platform == "cpu" and not self._uses_gloo:
            return LocalGroup(processes, self.team.coordinator, self._broken)
        return Group(processes, platform, self._broken)

    def workers_on(self, platform: str) -> Group:
        """The workers' GPUs if they can exchange directly, or else their CPUs."""
        if platform not in self._groups:
            processes = range(len(self.team.servers), self.team.processes)
            is_direct = platform == "cpu" or self._has_own_gpu()
            group = self._group(processes, platform) if is_direct else None
            self._groups[platform] = group or self.workers_on("cpu")
        return self._groups[platform]

    def _has_own_gpu(self) -> bool:
        """Whether NCCL can join the workers. It refuses two that share a GPU."""
        if self.team.servers:
            return False
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        mine = digest((socket.gethostname(), visible, places.gpus()[0].local_hardware_id))
        return len(np.unique(self.workers_on("cpu").gather(np.array([mine])))) == self.team.workers

    def _fail(self) -> None:
        """Here and not in `leave`, since Python may start no thread as it exits."""
        if not self._failed and not self.has_ended:
            self._failed = True
            self._deadline.start()

    def _broken(self, error: Exception) -> NoReturn:
        self._watch.await_verdict()
        self._fail()
        raise FluidError(located(f"the workers' exchange failed: {error}", user_origin()))

    def _handed_over(self, loaded: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        packed = io.BytesIO()
        if loaded and self.team.process == 0:
            np.savez(packed, list(loaded), *loaded.values())
        size = self._everyone.one("broadcast", np.array([packed.tell()]))[0]
        if not size:
            return {}
        sent = np.frombuffer(packed.getvalue().ljust(size), np.uint8)
        names, *arrays = np.load(io.BytesIO(self._everyone.one("broadcast", sent).data)).values()
        return dict(zip(names.tolist(), arrays))

    def _leave_at_exit(self) -> None:
        outer = sys.excepthook

        def note_failure(*details: Any) -> None:
            outer(*details)
            if not hasattr(sys, "ps1"):  # at a prompt, an exception ends nothing
                self._fail()

        sys.excepthook = note_failure
        atexit.register(self.leave)
        # A `multiprocessing` child runs these, and no `atexit` handlers.
        multiprocessing.util.Finalize(None, self.leave, exitpriority=0)

    @property
    def is_here(self) -> bool:
        """Whether the caller is the thread that joined, and not a helper or a forked reader."""
        return self._owner == (os.getpid(), threading.get_ident())

    def leave(self) -> None:
        """Wait until every worker leaves, and end the job. Until then, rows are still served."""
        if self.has_ended or self._owner[0] != os.getpid():
            return
        try:
            self.meetings.leave(self._failed)  # it may take steps of the job meanwhile
        finally:
            self.has_ended = True
        self._deadline.cancel()
        self.end()

    def end(self) -> list[int]:
        """Wait for every process to get here, and disconnect. Returns those that have failed."""
        failures = self._everyone.gather(np.array([self._failed], np.int32))
        self._watch.catch_up(self._everyone.one("max", np.array([self._watch.stop()]))[0])
        if self.team.process == 0:
            self._watch.outlive_the_others()
        jax.distributed.shutdown()
        self.has_ended = True
        return np.flatnonzero(failures).tolist()


_joined: list[Job] = []


def running() -> Job | None:
    """The job that this process is in now."""
    return _joined[0] if _joined and not _joined[0].has_ended else None


def join(team: Team, loaded: Mapping[str, np.ndarray] = {}) -> Job:
    """The team's job. The first call waits for all its processes."""
    if not _joined:
        _joined.append(Job(team, loaded))
    job = _joined[0]
    facts = [(t.coordinator, t.processes, t.process) for t in (team, job.team)]
    if job.has_ended or facts[0] != facts[1]:
        message = "this process has ended its job, or is in another; it can take part in only one"
        raise FluidError(located(message, user_origin()))
    return job


def serve(team: Team, loaded: Mapping[str, np.ndarray]) -> None:
    """All that a parameter server does: hand over what it has loaded, and wait for the end."""
    if failures := join(team, loaded).end():
        names = " and ".join(map(team.name_of, failures))
        raise FluidError(f"the job has ended, because {names} failed")


def finish_pass() -> None:
    """In an asynchronous job, apply the others' gradients until they too are out of batches."""
    job = running()
    if job is not None and not job.team.is_server and job.meetings.idle_step:
        job.meetings.outlast_steps()


def release_servers(team: Team | None = None) -> None:
    """Leave a job that has servers, as `Executor.close` does. A `team` is joined if need be."""
    job = join(team) if team and team.servers and not team.is_server and not _joined else running()
    if job is not None and job.team.servers:
        job.leave()
