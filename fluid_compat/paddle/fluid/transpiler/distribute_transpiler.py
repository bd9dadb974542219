"""`DistributeTranspiler`. Its parameter-server mode runs as synchronous data parallelism."""

from __future__ import annotations

import dataclasses
from typing import Any

from ....errors import located, user_origin
from ....graph import Program, default_main_program, default_startup_program
from ....runtime.parallel.team import Mark, Mode, Team, endpoints_in
from ..._refusing import refuse
from ..io.selection import get_program_persistable_vars
from .collective import enlist
from .ps_dispatcher import RoundRobin

__all__ = ["DistributeTranspiler", "DistributeTranspilerConfig"]

COLLECTIVE_MODES = {"grad_allreduce": Mode.COLLECTIVE, "local_sgd": Mode.LOCAL_SGD}


class DistributedMode:
    """How a script asks its workers to wait for each other."""

    SYNC, ASYNC, HALF_ASYNC, GEO = range(4)


class DistributeTranspilerConfig:
    """The kind of job. What it says about servers' slices and NCCL's rings changes no result."""

    mode = "pserver"
    collective_mode: str | None = None
    sync_mode = True
    half_async = completely_not_async = geo_sgd_mode = enable_dc_asgd = False
    geo_sgd_need_push_nums = 100
    slice_var_up = True
    split_method: Any = None
    min_block_size = 8192
    runtime_split_send_recv = print_log = use_hierarchical_allreduce = False
    wait_port = True
    nccl_comm_num = 1
    hierarchical_allreduce_inter_nranks = 0


class ServerRuntimeConfig:
    """The threads of Paddle's servers, which change no result."""


def collective_mode(name: str | None) -> Mode:
    if name not in COLLECTIVE_MODES:
        refuse(f"collective_mode={name!r}", f"choose {' or '.join(COLLECTIVE_MODES)}")
    return COLLECTIVE_MODES[name]


class DistributeTranspiler:
    """Makes a program one worker's part of a job, and makes the servers' programs."""

    def __init__(self, config: DistributeTranspilerConfig | None = None) -> None:
        self.config = config or DistributeTranspilerConfig()
        self.config.split_method = self.config.split_method or RoundRobin
        self._mark: Mark | None = None

    def transpile(
        self,
        trainer_id: int,
        program: Program | None = None,
        pservers: str = "127.0.0.1:6174",
        trainers: Any = 1,
        sync_mode: bool = True,
        startup_program: Program | None = None,
        current_endpoint: str = "127.0.0.1:6174",
    ) -> None:
        """`trainers` is a count where there are servers, and otherwise the workers' endpoints."""
        self.origin_program = program or default_main_program()
        self.startup_program = startup_program or default_startup_program()
        self.trainer_id, config = trainer_id, self.config
        if config.mode in ("nccl2", "collective"):
            is_nccl = config.mode == "nccl2"
            mode = Mode.COLLECTIVE if is_nccl else collective_mode(config.collective_mode)
            team = Team.of_workers(trainer_id, trainers)
            self._mark = enlist(team, mode, self.origin_program, self.startup_program)
        elif config.mode == "pserver":
            self._with_servers(endpoints_in(pservers), int(trainers), sync_mode)
        else:
            message = f"the mode is 'pserver', 'nccl2' or 'collective', not {config.mode!r}"
            raise ValueError(located(message, user_origin()))

    def _with_servers(self, servers: tuple[str, ...], workers: int, sync_mode: bool) -> None:
        if not servers:
            raise ValueError(located("pservers names no endpoint", user_origin()))
        config = self.config
        is_async = not (sync_mode and config.sync_mode) or config.geo_sgd_mode or config.half_async
        mode = Mode.GEO if config.geo_sgd_mode else Mode.ASYNC
        mode = mode if is_async and not config.completely_not_async else Mode.SERVER
        self.pserver_endpoints, self.trainer_num = list(servers), workers
        # A server may pass any trainer_id, so only get_trainer_program checks it.
        team = Team(int(self.trainer_id) % max(workers, 1), workers, (), servers)
        self._mark = enlist(team, mode, self.origin_program, None)

    def _transpiled(self) -> Mark:
        if self._mark is None:
            raise ValueError(located("call transpile first", user_origin()))
        return self._mark

    def get_trainer_program(self, wait_port: bool = True) -> Program:
        """The worker's program. Its start-up program now waits for the job's other processes."""
        mark = self._transpiled()
        team = dataclasses.replace(mark.team, index=int(self.trainer_id))
        enlist(team, mark.mode, self.origin_program, self.startup_program)
        return self.origin_program

    def get_pserver_program(self, endpoint: str) -> Program:
        """A program that waits until the job ends. Workers start from what is loaded into it."""
        mark, (endpoint,) = self._transpiled(), endpoints_in([endpoint])
        if endpoint not in mark.team.servers:
            message = f"{endpoint} is not among the servers, {list(mark.team.servers)}"
            raise ValueError(located(message, user_origin()))
        program = self.origin_program.clone()
        program.blocks[1:], block = [], program.global_block()
        block.ops, block.vars = [], {var.name: var for var in get_program_persistable_vars(program)}
        index = mark.team.servers.index(endpoint)
        mark.put_on(program, team=dataclasses.replace(mark.team, index=index, is_server=True))
        return program

    def get_startup_program(
        self,
        endpoint: str,
        pserver_program: Program | None = None,
        startup_program: Program | None = None,
    ) -> Program:
        """A server's start-up program. It is empty, since the workers hold the parameters."""
        return Program()

    def get_pserver_programs(self, endpoint: str) -> tuple[Program, Program]:
        """A server's main and start-up programs."""
        return self.get_pserver_program(endpoint), self.get_startup_program(endpoint)
