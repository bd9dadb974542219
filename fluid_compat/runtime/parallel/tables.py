"""Embedding tables that are sharded by rows over the workers.

A worker keeps its rows in the Scope under `name@SHARD`. Under `name` it keeps a `Table`, which
fetches rows from their owners, or a whole array that was set or loaded since the last step.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...errors import FluidError, located, user_origin
from ...values import Array
from ..scope import Scope, tensor_in
from ..tensor import LoDTensor
from .job import Job
from .meeting import digest
from .team import Team

SHARD = "@SHARD"
PIECE_BYTES = 16 << 20


def own_rows(team: Team, height: int) -> range:
    return range(height * team.index // team.workers, height * (team.index + 1) // team.workers)


def _pieces(shape: tuple[int, ...], dtype: np.dtype) -> Iterator[range]:
    step = max(PIECE_BYTES // (shape[1] * dtype.itemsize), 1)
    return (range(start, min(start + step, shape[0])) for start in range(0, shape[0], step))


class Table:
    """The whole of a sharded table, read like an array."""

    ndim = 2

    def __init__(self, job: Job, name: str, height: int, shard: LoDTensor) -> None:
        self._job, self._name, self.shard = job, name, shard
        self.shape, self.dtype = (height, shard.value.shape[1]), shard.value.dtype

    def __getitem__(self, ids: np.ndarray) -> np.ndarray:
        if self._job.has_ended:
            message = f"{self._name!r} is sharded over the workers; read it before the job ends"
            raise FluidError(located(message, user_origin()))
        return self._job.meetings.read_rows(self._name, ids)

    def pieces(self) -> Iterator[np.ndarray]:
        """All the rows in order, a few at a time."""
        return (self[np.arange(p.start, p.stop)] for p in _pieces(self.shape, self.dtype))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.concatenate(list(self.pieces()), dtype=dtype)


@jax.jit
def _rows_or_zeros(shard: Array, positions: Array) -> Array:
    return jnp.asarray(shard).at[positions].get(mode="fill", fill_value=0)


def _held_rows(tensor: LoDTensor, own: range, ids: np.ndarray) -> Array:
    table, is_own = tensor.value, (ids >= own.start) & (ids < own.stop)
    if isinstance(table, Table):
        table, ids = table.shard.value, ids - own.start
    if isinstance(table, np.ndarray):
        rows = np.zeros((len(ids), table.shape[1]), table.dtype)
        rows[is_own] = table[ids[is_own]]
        return rows
    with jax.enable_x64(True):
        return _rows_or_zeros(table, np.where(is_own, ids, len(table)))


def publish(job: Job, scope: Scope, name: str, height: int) -> None:
    """Let the Scope's shard stand for the table, here and for the other workers."""
    tensor_in(scope, name).store(Table(job, name, height, tensor_in(scope, name + SHARD)))
    serve_from(job, scope, name, height)


def serve_from(job: Job, scope: Scope, name: str, height: int) -> None:
    tensor, own = tensor_in(scope, name), own_rows(job.team, height)
    job.meetings.sources[digest(name)] = functools.partial(_held_rows, tensor, own)


def _dealt_by_first(job: Job, whole: Any, shape: tuple[int, ...], own: range) -> np.ndarray:
    """This worker's rows of the table that worker 0 has."""
    mine = np.empty((len(own), shape[1]), whole.dtype)
    for piece in _pieces(shape, whole.dtype):
        if job.team.index == 0:
            sent = np.asarray(whole[piece.start : piece.stop])
        else:
            sent = np.zeros((len(piece), shape[1]), whole.dtype)
        rows = job.meetings.group.one("broadcast", sent)
        start, stop = max(own.start, piece.start), min(own.stop, piece.stop)
        if start < stop:
            mine[start - own.start : stop - own.start] = rows[start - piece.start :][: stop - start]
    return mine


def shard_whole_tables(job: Job, scope: Scope, tables: Mapping[str, int]) -> None:
    """Keep only this worker's rows of the tables that were set or loaded. All workers call it."""
    values = [tensor_in(scope, name).value for name in tables]
    flags = [
        [value is not None and not isinstance(value, Table), value is None] for value in values
    ]
    whole, absent = job.meetings.group.gather(np.array(flags, np.int32)).T.astype(bool)
    for (name, height), value, is_whole, is_absent in zip(tables.items(), values, whole, absent):
        own = own_rows(job.team, height)
        if is_absent.any():
            message = (
                f"table {name!r} has no value on worker {is_absent.argmax()}. "
                "First run the start-up program."
            )
            raise FluidError(located(message, user_origin()))
        if len(value.shape) != 2 or value.shape[0] != height:
            message = f"table {name!r} has {height} rows, but was given {list(value.shape)}"
            raise FluidError(located(message, user_origin()))
        if is_whole[0] and not is_whole.all():
            rows = _dealt_by_first(job, value, value.shape, own)
        elif is_whole[job.team.index]:
            rows = np.array(value[own.start : own.stop])
        else:
            continue
        tensor_in(scope, name + SHARD).store(rows)
        publish(job, scope, name, height)
