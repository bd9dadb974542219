"""Start this machine's servers and workers of a parameter-server script."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from ...errors import FluidError
from ...runtime.parallel.team import endpoints_in
from ._processes import Member, free_ports, nodes_of, parser_for, run, visible_gpus
from .launch import FIRST_PORT


def _gpu_names() -> list[str]:
    """Each usable GPU, as CUDA_VISIBLE_DEVICES spells it."""
    count, listed = visible_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [name.strip() for name in listed.split(",")] if listed else list(map(str, range(count)))
    return names[:count]


def plan(arguments: Sequence[str] | None = None) -> tuple[list[Member], argparse.Namespace]:
    """This machine's processes, and the options."""
    parser = parser_for(__doc__, log_dir="logs")
    add = parser.add_argument
    add("--worker_num", type=int, default=2, help="the workers on each machine")
    add("--server_num", type=int, default=2, help="the servers on each machine")
    add("--start_port", type=int, help="the first server's port on each machine")
    add("--endpoints", help="all the servers' addresses, in place of the two options above")
    options = parser.parse_args(arguments)
    nodes, node = nodes_of(parser, options)
    if min(options.worker_num, options.server_num) < 1:
        parser.error("a job needs a worker and a server")
    if options.start_port is None and len(nodes) == 1:
        ports = free_ports(options.server_num)
    else:
        ports = [(options.start_port or FIRST_PORT) + at for at in range(options.server_num)]
    try:
        servers = endpoints_in(options.endpoints or [f"{n}:{p}" for n in nodes for p in ports])
    except FluidError as error:
        parser.error(str(error))
    shared = {
        "PADDLE_PSERVERS_IP_PORT_LIST": ",".join(servers),
        "PADDLE_TRAINERS_NUM": str(options.worker_num * len(nodes)),
        "POD_IP": nodes[node],
    }
    members, gpus = [], _gpu_names()
    for index, (host, _, port) in enumerate(server.rpartition(":") for server in servers):
        if host == nodes[node] or len(nodes) == 1:
            shared |= {"PADDLE_PORT": port, "POD_IP": host}
            name = f"server {index} ({servers[index]})"
            own = {"TRAINING_ROLE": "PSERVER"} | ({"JAX_PLATFORMS": "cpu"} if gpus else {})
            members.append(Member(name, f"serverlog.{index}", shared | own))
    for at in range(options.worker_num):
        index = node * options.worker_num + at
        own = {"TRAINING_ROLE": "TRAINER", "PADDLE_TRAINER_ID": str(index)}
        if gpus:  # These scripts ask for CUDAPlace(0), so that is made each worker's own.
            own |= {"CUDA_VISIBLE_DEVICES": gpus[at % len(gpus)], "FLAGS_selected_gpus": "0"}
        members.append(Member(f"worker {index}", f"workerlog.{at}", shared | own))
    return members, options


if __name__ == "__main__":
    sys.exit(run(*plan()))
