"""Transpilers for jobs without servers."""

from __future__ import annotations

from collections.abc import Sequence

from ....errors import located, user_origin
from ....graph import Program, default_main_program, default_startup_program
from ....runtime.parallel.gradients import kept_apart, trains
from ....runtime.parallel.sharding import tables_of
from ....runtime.parallel.team import Mark, Mode, Team, declare
from ..._refusing import refuse

__all__ = ["GradAllReduce", "LocalSGD"]


def enlist(
    team: Team, mode: Mode, main: Program, startup: Program | None, sync_batch_norm: bool = False
) -> Mark:
    """Make the programs part of the team's job. A job of one process leaves them as they are."""
    if not isinstance(main, Program) or not isinstance(startup, Program | None):
        raise TypeError(located("a transpiler takes Programs", user_origin()))
    updates = any(op.input("Grad") for op in main.global_block().ops)
    if team.workers > 1 and updates and not trains(main):
        refuse("a job that trains on fluid.gradients", "use minimize or append_backward")
    declare(team)
    tables = {} if mode is Mode.LOCAL_SGD else tables_of(main, team)  # each updates its own
    mark = Mark(team, mode, tables, kept_apart(main.global_block()), sync_batch_norm)
    if team.processes > 1:
        mark.put_on(main)
        if startup is not None:
            mark.put_on(startup, is_startup=True, main=main)
    return mark


class Collective:
    """The base class. NCCL's rings are XLA's concern here."""

    _mode = Mode.COLLECTIVE

    def __init__(self, nrings: int = 2) -> None:
        self.nrings = nrings

    def transpile(
        self,
        startup_program: Program | None,
        main_program: Program | None,
        rank: int,
        endpoints: str | Sequence[str],
        current_endpoint: str,
        wait_port: bool,
    ) -> None:
        """Make these the programs of worker `rank`."""
        self.main_program = main_program or default_main_program()
        self.startup_program = startup_program or default_startup_program()
        team = Team.of_workers(rank, endpoints)
        enlist(team, self._mode, self.main_program, self.startup_program)


class GradAllReduce(Collective):
    """The workers average their gradients."""


class LocalSGD(Collective):
    """Each worker updates its own parameters, and then they average those."""

    _mode = Mode.LOCAL_SGD
