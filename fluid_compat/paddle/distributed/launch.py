"""Start a collective job's workers on this machine: one for each GPU, or as many as asked."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from ._processes import Member, free_ports, nodes_of, parser_for, run, visible_gpus

FIRST_PORT = 6170


def _gpus(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[int]:
    """Each worker's GPU, as a position among the visible ones."""
    if options.selected_gpus is None:
        count = options.nproc_per_node
        if count is not None and count < 1:
            parser.error("--nproc_per_node must be 1 or more")
        present = visible_gpus()
        # Workers that outnumber the GPUs share them in turn.
        return [at % present if present else at for at in range(count or present or 1)]
    chosen = [gpu.strip() for gpu in options.selected_gpus.split(",")]
    if options.nproc_per_node not in (None, len(chosen)):
        parser.error("--nproc_per_node must be the number of --selected_gpus")
    visible = [gpu.strip() for gpu in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]
    if not all(gpu in visible if any(visible) else gpu.isdecimal() for gpu in chosen):
        parser.error("--selected_gpus takes numbers of GPUs in CUDA_VISIBLE_DEVICES, such as 0,1")
    return [visible.index(gpu) if any(visible) else int(gpu) for gpu in chosen]


def plan(arguments: Sequence[str] | None = None) -> tuple[list[Member], argparse.Namespace]:
    """This machine's workers, and the options."""
    parser = parser_for(__doc__, log_dir=None)
    add = parser.add_argument
    add("--selected_gpus", "--gpus", help="start a worker for each of these, such as 0,1")
    add("--nproc_per_node", type=int, help="start this many workers")
    add("--started_port", type=int, help="the first worker's port on each machine")
    add("--use_paddlecloud", action="store_true", help="read PADDLE_TRAINERS and POD_IP")
    add("--log_level", help="accepted, and without effect")
    options = parser.parse_args(arguments)
    if options.use_paddlecloud:
        options.cluster_node_ips = os.environ.get("PADDLE_TRAINERS", options.cluster_node_ips)
        options.node_ip = os.environ.get("POD_IP", options.node_ip)
    (nodes, node), gpus = nodes_of(parser, options), _gpus(parser, options)
    if options.started_port is None and len(nodes) == 1:
        ports = free_ports(len(gpus))
    else:
        ports = [(options.started_port or FIRST_PORT) + at for at in range(len(gpus))]
    endpoints = [f"{address}:{port}" for address in nodes for port in ports]
    members = []
    for at, gpu in enumerate(gpus):
        index = node * len(gpus) + at
        variables = {
            "FLAGS_selected_gpus": str(gpu),
            "PADDLE_TRAINER_ID": str(index),
            "PADDLE_CURRENT_ENDPOINT": endpoints[index],
            "PADDLE_TRAINERS_NUM": str(len(endpoints)),
            "PADDLE_TRAINER_ENDPOINTS": ",".join(endpoints),
        }
        members.append(Member(f"worker {index} ({endpoints[index]})", f"workerlog.{at}", variables))
    return members, options


if __name__ == "__main__":
    sys.exit(run(*plan()))
