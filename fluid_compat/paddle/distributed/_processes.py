"""Starting a job's processes on this machine, and ending them all when one fails."""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import dataclasses
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...runtime import cuda
from ...runtime.parallel.team import LOOPBACK
from ...systems import ENDING_SIGNALS, end_group

# After a failure, how long the others may take to say why they stop; then, to obey SIGTERM.
GRACE_SECONDS = 5
LOG_TAIL_BYTES = 2000
PR_SET_PDEATHSIG = 1


@dataclasses.dataclass
class Member:
    """A process to start. `log` is its file's name in the folder of logs."""

    name: str
    log: str
    variables: dict[str, str]


def parser_for(description: str, log_dir: str | None) -> argparse.ArgumentParser:
    """The options that both launchers have."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    add = parser.add_argument
    add("--cluster_node_ips", "--ips", default=LOOPBACK, help="all machines, joined by commas")
    add("--node_ip", help="this machine, as it is written in --cluster_node_ips")
    add("--log_dir", default=log_dir, help="a folder for each process's output")
    add("--print_config", default="True", help="whether to list the processes as they start")
    add("training_script", help="the script that each process runs")
    add("training_script_args", nargs=argparse.REMAINDER, help="its arguments")
    return parser


def nodes_of(parser: argparse.ArgumentParser, options: argparse.Namespace) -> tuple[list[str], int]:
    """The machines' addresses, and the position of this one."""
    nodes = [node.strip() for node in options.cluster_node_ips.split(",")]
    node = options.node_ip or (nodes[0] if len(nodes) == 1 else None)
    if node not in nodes:
        parser.error(f"--node_ip must say which of {','.join(nodes)} this machine is")
    return nodes, nodes.index(node)


def visible_gpus() -> int:
    """Counted in another process, so that the launcher holds none of them."""
    if not cuda.is_wanted():
        return 0
    # If CUDA cannot start, each worker that asks for a GPU says why.
    code = (
        "from fluid_compat.runtime import cuda, places; cuda.allocate_as('auto_growth', 0);"
        "print(0 if cuda.start() else len(places.gpus()))"
    )
    return int(subprocess.check_output([sys.executable, "-c", code]).split()[-1])


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in held:
            each.bind((LOOPBACK, 0))
        return [each.getsockname()[1] for each in held]


def _say(text: str) -> None:
    print(f"fluid-compat launch: {text}", file=sys.stderr, flush=True)


def _dying_with_parent() -> Callable[[], Any] | None:
    """On Linux, what makes a child end even when the launcher is killed outright."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _start(member: Member, command: Sequence[str], logs: Path | None) -> subprocess.Popen:
    with (logs / member.log).open("ab") if logs else contextlib.nullcontext() as output:
        return subprocess.Popen(
            [sys.executable, "-u", "-m", "fluid_compat", "run", *command],
            env=os.environ | member.variables,
            stdout=output,
            stderr=output,
            start_new_session=True,  # so that its readers' processes can be ended with it
            preexec_fn=_dying_with_parent(),
        )


def _wait(until: Callable[[list[int | None]], bool], children: Any, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not until([child.poll() for child in children]) and time.monotonic() < deadline:
        time.sleep(0.1)


def _all_ended(codes: list[int | None]) -> bool:
    return None not in codes


def _end(children: Sequence[subprocess.Popen]) -> None:
    for force in (False, True):
        for child in children:
            end_group(child, force)
        _wait(_all_ended, children, GRACE_SECONDS)


def _report(member: Member, code: int, logs: Path | None) -> None:
    how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
    _say(f"{member.name} {how}.")
    if logs:
        with (logs / member.log).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LOG_TAIL_BYTES, 0))
            _say(f"{file.name} ends:\n{file.read().decode(errors='replace')}")


def _interrupted(number: int, frame: Any) -> None:
    raise SystemExit(128 + number)


def run(members: Sequence[Member], options: argparse.Namespace) -> int:
    """Run the script as each member, and return the exit status of the first that fails, or 0."""
    if not os.path.exists(options.training_script):
        _say(f"cannot open {options.training_script!r}: no such file")
        return 2
    logs = Path(options.log_dir) if options.log_dir else None
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
    stops = (signal.SIGINT, *ENDING_SIGNALS)
    outer = {number: signal.signal(number, _interrupted) for number in stops}
    children: list[subprocess.Popen] = []
    try:
        for member in members:
            command = [options.training_script, *options.training_script_args]
            children.append(_start(member, command, logs))
            if options.print_config.lower() not in ("false", "0", ""):
                _say(f"{member.name} is process {children[-1].pid}.")
        _wait(lambda codes: any(codes) or _all_ended(codes), children, float("inf"))
        first = [child for child in children if child.returncode]
        _wait(_all_ended, children, GRACE_SECONDS)
        failed = [(m, child) for m, child in zip(members, children) if child.returncode]
        for member, child in sorted(failed, key=lambda pair: pair[1] not in first):
            _report(member, child.returncode, logs)
        code = first[0].returncode if first else 0
        return code if code >= 0 else 128 - code
    finally:
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        _end(children)
        for number, handler in outer.items():
            signal.signal(number, handler)
