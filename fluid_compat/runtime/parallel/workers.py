"""What a step does with the other workers: agreeing on the weights, and exchanging values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...errors import FluidError, located, user_origin
from ...graph import Block, Parameter
from ...ir import Instruction
from ...ops.base.computation import on_host
from ...values import Ragged, SelectedRows, Value, resize_rows
from ..evaluation import blamed_on, plain
from ..scope import Scope, tensor_in
from .collectives import Collective
from .idling import is_idle, nothing_like
from .job import Job, join, running
from .meeting import SLOTS, Purpose, capacity, digest
from .tables import Table, serve_from, shard_whole_tables
from .team import Mark, Team

LARGEST_BROADCAST = 64 << 20


class Weights:
    """A program's persistable variables, of which every worker must have worker 0's."""

    def __init__(self, block: Block, mark: Mark) -> None:
        used = {name for op in block.ops for name in op.input_arg_names + op.output_arg_names}
        lasting = {
            name: var for name, var in block.vars.items() if var.persistable and name in used
        }
        self.tables = {name: height for name, height in mark.tables.items() if name in lasting}
        self.names = sorted(lasting.keys() - mark.apart - mark.tables.keys())
        # The rest, such as a metric's counts, are each worker's own after the first step.
        self._trained = {
            name
            for name, var in lasting.items()
            if isinstance(var, Parameter) or getattr(var, "belong_to_optimizer", False)
        }
        self._subject = digest((self.names, self.tables))

    def _is_new(self, job: Job, name: str, value: Value) -> bool:
        return name not in job.agreed or (name in self._trained and value is not job.agreed[name])

    def agree(self, job: Job, scope: Scope, purpose: Purpose) -> None:
        """Meet the others, and take worker 0's value of whatever any of them has set or loaded."""
        for name in job.from_server.keys() & {*self.names, *self.tables}:
            tensor_in(scope, name).store(job.from_server.pop(name))
        for name, height in self.tables.items():
            serve_from(job, scope, name, height)
        values = [tensor_in(scope, name).value for name in self.names]
        new = [self._is_new(job, name, value) for name, value in zip(self.names, values)]
        whole = any(not isinstance(tensor_in(scope, name).value, Table) for name in self.tables)
        any_new, any_whole = job.meetings.meet(purpose, self._subject, [any(new), whole]).max(0)
        if any_new:
            held = [isinstance(value, np.ndarray | jax.Array) for value in values]
            flags = job.meetings.group.gather(np.array([new, held], np.int32))
            chosen = np.flatnonzero(flags[:, 0].any(0) & flags[:, 1].all(0))
            _broadcast(job, scope, [self.names[at] for at in chosen])
        if any_whole:
            shard_whole_tables(job, scope, self.tables)

    def note(self, job: Job, scope: Scope) -> None:
        """After a step, which changes every worker's weights alike."""
        job.agreed.update((name, tensor_in(scope, name).value) for name in self.names)


def _broadcast(job: Job, scope: Scope, names: Sequence[str]) -> None:
    tensors = [tensor_in(scope, name) for name in names]
    layouts = [(tensor.value.shape, str(tensor.value.dtype)) for tensor in tensors]
    job.meetings.meet(Purpose.EXCHANGE, digest(layouts))
    while tensors:
        sizes = np.cumsum([tensor.value.nbytes for tensor in tensors])
        count = max(int(np.searchsorted(sizes, LARGEST_BROADCAST)), 1)
        batch, tensors = tensors[:count], tensors[count:]
        sent = [np.asarray(tensor.value) for tensor in batch]
        received = job.meetings.group.run([Collective("broadcast")] * count, sent)
        for tensor, value in zip(batch, received):
            tensor.value = np.array(value)
            tensor._changed()


@jax.jit(static_argnums=1)
def _padded(value: SelectedRows, count: int) -> SelectedRows:
    rows = jnp.pad(value.rows, (0, count - len(value.rows)), constant_values=value.height)
    return SelectedRows(rows.astype(np.int64), resize_rows(value.values, count), value.height)


def exchange(
    job: Job, instructions: Sequence[Instruction], inputs: Sequence[Value], device: Any
) -> list[Value]:
    """Run these collectives among the workers, in one call."""
    collectives: list[Any] = [each.computation for each in instructions]
    values, sizes = [], [0] * SLOTS
    for at, (each, collective, value) in enumerate(zip(instructions, collectives, inputs)):
        with blamed_on(each, [value]):
            values.append(
                collective.operand(on_host(value) if isinstance(value, Ragged) else plain(value))
            )
            values[-1] = nothing_like(values[-1]) if is_idle.get() else values[-1]
            collective.require_fit(job.team.workers, values[-1])
        if isinstance(values[-1], SelectedRows):
            sizes[at % SLOTS] = max(sizes[at % SLOTS], len(values[-1].rows))
    layouts = [(c, type(v) is SelectedRows, v.shape, v.dtype) for c, v in zip(collectives, values)]
    most = job.meetings.meet(Purpose.EXCHANGE, digest(layouts), sizes).max(0)
    values = [
        _padded(value, capacity(most[at % SLOTS])) if isinstance(value, SelectedRows) else value
        for at, value in enumerate(values)
    ]
    return jax.device_put(job.workers_on(device.platform).run(collectives, values), device)


def gather(team: Team, value: np.ndarray) -> np.ndarray:
    """Every worker's array, stacked."""
    if team.is_server:
        raise FluidError(located("only workers can exchange values", user_origin()))
    if team.workers == 1:
        return value[None]
    meetings = join(team).meetings
    meetings.meet(Purpose.BARRIER, digest((value.shape, value.dtype)))
    return meetings.group.gather(value)


def saved_once(what: Any, save: Callable[[], Any]) -> None:
    """Call `save`, unless this is a worker and worker 0 has just saved the same."""
    job = running()
    if job is None or job.team.is_server or not job.is_here:
        save()
    elif job.team.index == 0:
        save()
        job.meetings.note_saved(what)
    elif not job.meetings.first_has_saved(what):
        save()


def is_sharded(name: str) -> bool:
    """Whether this process's job shards a table of this name."""
    job = running()
    return job is not None and not job.team.is_server and digest(name) in job.meetings.sources
