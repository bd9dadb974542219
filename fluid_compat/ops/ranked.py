"""The ops of DynamicRNN, which turn sequences into time steps, longest sequence first.

A step's batch is padded to one capacity, so that the loop's body compiles once as it shrinks.
The host works out which row goes where, and the rows stay on the device. Only steps that have a
LoD, or a capacity that narrows, are cut on the host.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .. import devices
from ..values import (
    Array,
    Ragged,
    RankTable,
    Spec,
    Stack,
    TensorArray,
    Value,
    bucket,
    data_of,
    resize_rows,
)
from .arrays import COUNT, index_of, laid_out_as
from .base import check, gradient_of, op
from .base.computation import on_host

Levels = list[np.ndarray]


def _exact(value: Value) -> tuple[np.ndarray, Levels]:
    value = on_host(value)
    return data_of(value), list(value.offsets) if isinstance(value, Ragged) else []


def _levels(value: Value) -> Levels:
    return [np.array(level) for level in value.lod()] if isinstance(value, Ragged) else []


@jax.jit(static_argnums=2)
def _taken_on_device(data: Array, rows: Array, row_axes: int) -> Array:
    flat = data.reshape(-1, *data.shape[row_axes:])
    return flat.at[rows].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def _taken(data: Array, rows: np.ndarray, row_axes: int = 1) -> Array:
    """Rows of `data`, whose first `row_axes` count as one. Row -1 is zeros."""
    if devices.is_remote(data):
        return _taken_on_device(data, rows, row_axes)
    flat = np.asarray(data).reshape(math.prod(data.shape[:row_axes]), *data.shape[row_axes:])
    is_real = (rows >= 0) & (rows < len(flat))
    taken = np.zeros((*rows.shape, *flat.shape[1:]), flat.dtype)
    taken[is_real] = flat[rows[is_real]]
    return taken


def _as_steps(data: Array, table: RankTable, rows: Array | None) -> TensorArray:
    """The sequences' rows by step. `rows` is each step's count, if its batch is ragged."""
    steps, count = _taken(data, table.rows_by_step), int(table.lengths[0])
    return TensorArray(Stack(steps if rows is None else Ragged(steps, rows), count), count)


def _stack_in(array: TensorArray, table: RankTable) -> Value | None:
    """The array's Stack, if it has a row for each step and sequence of the table."""
    stacked = array.stack_of(int(table.lengths[0]))
    fits = stacked is not None and stacked.shape[:2] == table.rows_by_step.shape
    return stacked if fits and not getattr(stacked, "offsets", ()) else None


def _offsets(lengths: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    ends = _offsets(lengths)
    return np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])


def _select(levels: Levels, chosen: np.ndarray) -> tuple[np.ndarray, Levels]:
    """The rows and the offsets of some outermost sequences; with no levels, of some rows."""
    offsets = []
    for level in levels:
        lengths = level[chosen + 1] - level[chosen]
        offsets.append(_offsets(lengths))
        chosen = _ranges(level[chosen], lengths)
    return chosen, offsets


def _batch(rows: np.ndarray, offsets: Levels, capacity: int) -> Ragged:
    if not offsets:
        return Ragged(resize_rows(rows, capacity), np.asarray(len(rows), np.int32))
    value = Ragged.from_lod(rows, offsets).padded()  # type: ignore[arg-type]
    outer = resize_rows(offsets[0], capacity + 1, "edge")
    count = np.asarray(len(offsets[0]) - 1, np.int32)
    return dataclasses.replace(value, offsets=(outer, *value.offsets[1:]), sequences=count)


def _rows_spec(change: int) -> Any:
    return lambda x, *_: Spec((-1, *x.shape[1:]), x.dtype, max(x.lod_level + change, 0))


@op("lod_rank_table", infer=lambda *_, **__: (), ragged="X")
def lod_rank_table(x: Value, *, level: int = 0) -> RankTable:
    lod = x.lod() if isinstance(x, Ragged) else []
    if not 0 <= level < len(lod):
        raise ValueError(f"it needs LoD level {level}, but the input has {len(lod)} levels")
    lengths = np.diff(lod[level])
    order = np.argsort(-lengths, kind="stable")
    return RankTable(order, lengths[order], lod[:level], bucket(int(lengths.max(initial=0))))


@op("max_sequence_len", "RankTable", infer=lambda table: COUNT)
def max_sequence_len(table: RankTable) -> Array:
    return table.lengths[:1].astype(np.int64)


def _require_ranked(levels: Levels, table: RankTable) -> None:
    depth = len(table.outer)
    if len(levels) <= depth or not np.array_equal(
        np.diff(levels[depth])[table.order], table.lengths
    ):
        raise ValueError("all step inputs must have the same sequence lengths")


def _steps(levels: Levels, table: RankTable) -> list[tuple[np.ndarray, Levels]]:
    depth = len(table.outer)
    starts, inner = levels[depth][table.order], levels[depth + 1 :]
    return [_select(inner, starts[: table.active(t)] + t) for t in range(table.lengths[0])]


@op("lod_tensor_to_array", "X RankTable", infer=_rows_spec(-1), ragged="X")
def lod_tensor_to_array(x: Value, table: RankTable) -> TensorArray:
    _require_ranked(levels := _levels(x), table)
    if table.is_stackable and len(levels) == len(table.outer) + 1:
        return _as_steps(x.data, table, (table.rows_by_step >= 0).sum(1, np.int32))
    data, steps = _exact(x)[0], enumerate(_steps(levels, table))
    return TensorArray.of([_batch(data[rows], lod, table.capacity(t)) for t, (rows, lod) in steps])


@gradient_of("lod_tensor_to_array")
def _to_array_gradient(x: Value, table: RankTable, d_out: TensorArray) -> dict[str, Value]:
    if (stacked := _stack_in(d_out, table)) is not None:
        x = x.padded()
        return {"X": x.with_data(_taken(data_of(stacked), table.places_in_stack(x.shape[0]), 2))}
    gradient = np.zeros(x.shape, x.dtype)
    for step, (rows, _) in enumerate(_steps(_levels(x), table)):
        if step in d_out.items:
            gradient[rows] = np.asarray(data_of(d_out.items[step]))[: len(rows)]
    return {"X": x.with_data(gradient)}


def _by_sequence(steps: Sequence[tuple[np.ndarray, Levels]], table: RankTable) -> Any:
    """Where each row of the result is among all the steps' rows, and the result's offsets."""
    levels = [
        _offsets(np.concatenate([np.diff(lod[depth]) for _, lod in steps]))
        for depth in range(len(steps[0][1]))
    ]
    firsts = _offsets([len(lod[0]) - 1 if lod else len(rows) for rows, lod in steps])
    ranks = np.argsort(table.order)
    lengths = table.lengths[ranks]
    chosen = firsts[_ranges(np.zeros_like(lengths), lengths)] + np.repeat(ranks, lengths)
    rows, inner = _select(levels, chosen)
    return rows, [*table.outer, _offsets(lengths), *inner]


@op("array_to_lod_tensor", "X RankTable", infer=_rows_spec(1), ragged="X")
def array_to_lod_tensor(array: TensorArray | None, table: RankTable) -> Ragged:
    if array is None:
        raise ValueError("every sequence is empty, so there is no step to take a shape from")
    if (stacked := _stack_in(array, table)) is not None:
        like = Ragged.from_lod(
            np.empty((table.offsets[-1], 0)), [*table.outer, table.offsets.tolist()]
        )
        like = like.padded()
        return like.with_data(_taken(data_of(stacked), table.places_in_stack(like.shape[0]), 2))
    steps = [_exact(value) for value in array.values()]
    rows, lod = _by_sequence(steps, table)
    return Ragged.from_lod(np.concatenate([data for data, _ in steps])[rows], lod)


@gradient_of("array_to_lod_tensor")
def _from_array_gradient(array: TensorArray, table: RankTable, d_out: Value) -> dict[str, Value]:
    if (stacked := _stack_in(array, table)) is not None:
        return {"X": _as_steps(data_of(d_out), table, getattr(stacked, "rows", None))}
    steps = [_exact(value) for value in array.values()]
    rows, ends = _by_sequence(steps, table)[0], _offsets([len(data) for data, _ in steps])
    gradient = np.zeros((ends[-1], *d_out.shape[1:]), d_out.dtype)
    gradient[rows] = np.asarray(data_of(d_out))[: len(rows)]
    parts = zip(array.values(), np.split(gradient, ends[1:-1]))
    return {"X": TensorArray.of([laid_out_as(value, part) for value, part in parts])}


def _reordered(x: Value, table: RankTable) -> tuple[np.ndarray, Levels]:
    levels = _levels(x)
    rows = int(x.rows) if isinstance(x, Ragged) else len(x)
    count = len(levels[0]) - 1 if levels else rows
    if count != len(table.order):
        raise ValueError(
            f"its batch is {count}, but the step input has {len(table.order)} sequences"
        )
    return _select(levels, table.order)


@op("reorder_lod_tensor_by_rank", "X RankTable", infer=_rows_spec(0), ragged="X")
def reorder_lod_tensor_by_rank(x: Value, table: RankTable) -> Value:
    rows, lod = _reordered(x, table)
    if not lod:
        return _taken(data_of(x), rows)
    chosen = Ragged.from_lod(rows, lod).padded()  # type: ignore[arg-type]
    return chosen.with_data(_taken(x.data, chosen.data))


@gradient_of("reorder_lod_tensor_by_rank")
def _reorder_gradient(x: Value, table: RankTable, d_out: Value) -> dict[str, Value]:
    back = np.argsort(_reordered(x, table)[0])
    data = _taken(data_of(d_out), np.pad(back, (0, x.shape[0] - len(back)), constant_values=-1))
    return {"X": x.with_data(data) if isinstance(x, Ragged) else data}


def shrunk(x: Value, count: Array, capacity: int, xp: Any) -> Ragged:
    """The first `count` rows, or outermost sequences, with room for `capacity`."""
    if not isinstance(x, Ragged) or not x.offsets:
        rows, data = x.rows if isinstance(x, Ragged) else x.shape[0], data_of(x)
        enough = xp.asarray(rows) >= count
        check(enough, "a memory needs a row for each of the {} sequences", count)
        data = data if data.shape[0] == capacity else resize_rows(xp.asarray(data), capacity)
        return Ragged(data, count)
    end, offsets = count, []
    for level in map(xp.asarray, x.offsets):
        end = xp.asarray(level[end])
        offsets.append(xp.minimum(level, end))
    offsets[0] = resize_rows(offsets[0], capacity + 1, "edge")
    return Ragged(x.data, end, tuple(offsets), sequences=count)


@op("shrink_rnn_memory", "X RankTable I", infer=_rows_spec(0), ragged="X")
def shrink_rnn_memory(x: Value, table: RankTable, index: Array) -> Ragged:
    step = index_of(index)
    return shrunk(x, np.asarray(table.active(step), np.int32), table.capacity(step), np)


@gradient_of("shrink_rnn_memory")
def _shrink_gradient(x: Value, table: RankTable, index: Array, d_out: Value) -> dict[str, Value]:
    rows = int(shrink_rnn_memory(x, table, index).rows)
    return {"X": laid_out_as(x, np.asarray(data_of(d_out))[:rows])}
