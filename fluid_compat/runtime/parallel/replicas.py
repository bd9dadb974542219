"""A program on its places and workers: the entry to data parallelism."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np

from ... import bugs
from ...devices import chosen_device
from ...errors import FeedError, located, user_origin
from ...graph import Program
from .. import cuda
from ..places import CUDAPlace, Place, devices_of, require_xla
from ..recent import Recent
from ..scope import Scope, tensor_in
from ..sharing import in_turn
from ..step import MOST_STEPS, run_program
from ..tensor import LoDTensor
from . import gradients, job, sharding, tables
from .batches import Feed, split
from .collectives import KINDS
from .gradients import Scaling
from .idling import IdleStep
from .meeting import Purpose
from .step import Copies, ParallelStep
from .team import Mark, Team, current_team, mark_of
from .workers import Weights, is_sharded


class Survey:
    """What a program has that concerns others. It is kept until the program is next edited."""

    def __init__(self, program: Program) -> None:
        ops = [op for block in program.blocks for op in block.ops]
        self.mark, self.trains = mark_of(program), gradients.trains(program)
        self.has_collectives = any(op.type in KINDS for op in ops)
        read = {name for op in ops if not op.type.startswith("save") for name in op.input_arg_names}
        lasting = (var for var in program.global_block().vars.values() if var.persistable)
        self.matrices = [var.name for var in lasting if len(var.shape) == 2 and var.name in read]
        self.steps: Recent[ParallelStep] = Recent(MOST_STEPS)
        self.weights = Weights(program.global_block(), self.mark) if self.mark else None

    @staticmethod
    def of(program: Program) -> Survey:
        if Survey not in program.derived:
            program.derived[Survey] = Survey(program)
        return program.derived[Survey]

    def sharded(self) -> list[str]:
        """The tables that it reads from the workers. It may be a clone older than the job."""
        return sorted(filter(is_sharded, self.matrices)) if job.running() else []


def involves_others(program: Program) -> bool:
    """Whether a plain `Executor.run` of it must go through `Replicas`."""
    survey = Survey.of(program)
    return bool(survey.mark or survey.has_collectives or survey.sharded())


@dataclasses.dataclass(eq=False)
class Replicas:
    """Places, how they train, and the state of which each has its own `copies`."""

    places: tuple[Place, ...]
    scaling: Scaling = Scaling.CoeffNumDevice
    sync_batch_norm: bool = False
    copies: dict[str, Copies] = dataclasses.field(default_factory=dict)

    def run(
        self,
        program: Program,
        scope: Scope,
        feeds: Sequence[Feed],
        fetches: Sequence[str],
        as_numpy: bool,
    ) -> list[list[Any]]:
        """Run it once, with one feed for each place that takes part. Each fetch is a list."""
        survey = Survey.of(program)
        self._check(survey, feeds)
        mark, is_alone = survey.mark, len(self.places) == 1 and not involves_others(program)
        if is_alone and self.scaling is not Scaling.Customized:
            results = run_program(program, scope, self.places[0], feeds[0], fetches, as_numpy)
            return [[result] for result in results]
        require_xla("a program cannot run on several places or workers")
        if mark is None or not (survey.trains or mark.is_startup or mark.team.is_server):
            return self._run_step(program, scope, feeds, fetches, as_numpy)
        assert survey.weights is not None
        if mark.team.is_server:
            job.serve(mark.team, _values_in(program, scope))
            return []
        joined = job.join(mark.team)
        if mark.mode.is_asynchronous and not (mark.is_startup and joined.has_started_up):
            last = None if mark.is_startup else feeds
            joined.meetings.idle_step = IdleStep(self.run, mark.main or program, scope, last)
        if mark.is_startup:
            _start_up(program, mark, scope, self.places[0], feeds[0])
            # Later, one worker may run it alone, as for a Scope to evaluate in.
            if mark.tables or not joined.has_started_up:
                survey.weights.agree(joined, scope, Purpose.BARRIER)
            joined.has_started_up = True
            return [[_copy_of(scope, name, as_numpy)] for name in fetches]
        survey.weights.agree(joined, scope, Purpose.STEP)
        try:
            return self._run_step(program, scope, feeds, fetches, as_numpy)
        finally:
            survey.weights.note(joined, scope)

    def split(self, program: Program, feed: Feed) -> Sequence[Feed]:
        """A feed for each place that gets a part of this one."""
        count = len(self.places)
        return [feed] if count == 1 else split(program.global_block(), feed, count)

    def _check(self, survey: Survey, feeds: Sequence[Feed]) -> None:
        places, fed = len(self.places), len(feeds)
        if not 0 < fed <= places or (fed < places and survey.trains):
            advice = " Drop the last, short batch, or use fewer places." if fed < places else ""
            message = f"the program runs on {places} place(s), but the feed is for {fed}.{advice}"
            raise FeedError(located(message, user_origin()))
        if any(feed.keys() != feeds[0].keys() for feed in feeds):
            raise FeedError(located("every place's feed must have the same names", user_origin()))

    def _run_step(
        self,
        program: Program,
        scope: Scope,
        feeds: Sequence[Feed],
        fetches: Sequence[str],
        as_numpy: bool,
    ) -> list[list[Any]]:
        survey, first = Survey.of(program), feeds[0]
        mark, count = survey.mark, len(feeds)
        sharded = [*mark.tables] if mark and survey.trains else survey.sharded()
        if sharded and not survey.trains:  # another Scope may hold the table whole
            sharded = [name for name in sharded if scope.find_var(name + tables.SHARD)]
        local = [name for name in fetches if name not in sharded]
        variables = program.global_block().vars
        same = [
            name
            for name, value in first.items()
            if name in variables and variables[name].persistable
            if all(feed[name] is value for feed in feeds)
        ]
        settings = self.places[:count], self.scaling, self.sync_batch_norm, cuda.is_deterministic
        identity = settings, tuple(first), tuple(same), tuple(local), tuple(sharded)
        step = survey.steps.use(identity)
        if step is None or not step.shared_names.isdisjoint(self.copies):
            apart = {*first, *self.copies}.difference(same)
            step = self._step(program, count, tuple(first), local, apart, sharded)
            survey.steps.add(identity, step)
        is_there = step.on_first_device and chosen_device() is None
        with jax.enable_x64(True), nullcontext() if is_there else jax.default_device(step.device):
            results = in_turn(scope.guard, step.run_on_places, scope, feeds, self.copies, as_numpy)
        found = dict(zip(local, results))
        return [found.get(name) or [_copy_of(scope, name, as_numpy)] * count for name in fetches]

    def _step(
        self,
        program: Program,
        count: int,
        fed: Sequence[str],
        fetches: Sequence[str],
        apart: set[str],
        sharded: Sequence[str],
    ) -> ParallelStep:
        survey, twin = Survey.of(program), program.clone()
        mark = survey.mark or Mark(current_team() if survey.has_collectives else Team())
        if survey.has_collectives and mark.team.workers > 1:
            job.join(mark.team)  # before any device is chosen
        workers = survey.mark.team.workers if survey.mark else 1
        gradients.combine(twin, self.scaling, count, workers, mark.mode)
        sharding.use_shards(twin, sharded)
        devices = devices_of(self.places[:count])
        synced = self.sync_batch_norm or mark.sync_batch_norm
        with jax.default_device(devices[0]), bugs.on_cuda(isinstance(self.places[0], CUDAPlace)):
            return ParallelStep(twin, fed, fetches, devices, mark.team, apart, synced)


def _values_in(program: Program, scope: Scope) -> dict[str, Any]:
    found = {name: scope.find_var(name) for name in program.global_block().vars}
    return {name: var.tensor.value for name, var in found.items() if var and var.is_initialized()}


def _copy_of(scope: Scope, name: str, as_numpy: bool) -> Any:
    array = np.array(tensor_in(scope, name))
    return array if as_numpy else LoDTensor.holding(array)


def _start_up(program: Program, mark: Mark, scope: Scope, place: Place, feed: Feed) -> None:
    twin = program.clone()
    sharding.initialise_shards(twin, mark.tables, mark.team)
    run_program(twin, scope, place, feed, ())
    for name, height in mark.tables.items():
        if twin.global_block().has_var(name + tables.SHARD):
            tables.publish(job.join(mark.team), scope, name, height)
