"""Ops that read or write the elements that a tensor of indices names."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value, data_of
from .base import canonical_axis, check_range, like_first, notice, op, same_dtype
from .real_rows import (
    checked_indices,
    exact_data,
    filled,
    padded_alike,
    rows_like,
    true_positions,
)
from .slopes import differentiated_as


def _check_vector(index: Any) -> None:
    if index.shape[1:] not in ((), (1,), (-1,)):
        raise ValueError("the indices must be a vector, or a matrix with one column")


def _rows_named(index: Value, x: Value) -> Array:
    """The row that each index names. The padding names one past the end, which writes drop."""
    _check_vector(index)
    rows = checked_indices(index, x).reshape(-1)
    return filled(rows_like(index, rows), x.shape[0])


def _is_last(rows: Array, height: int) -> Array:
    """Whether each index is the last that names its row."""
    order = jnp.arange(rows.shape[0], dtype=np.int32)
    last = jnp.zeros(height, np.int32).at[rows].max(order, mode="drop")
    return last.at[rows].get(mode="clip") == order


def _gather_spec(x: Spec, index: Spec, **_: Any) -> Spec:
    _check_vector(index)
    return x.with_shape((index.shape[0], *x.shape[1:]))


@op("gather", "X Index", infer=_gather_spec, ragged="X Index")
def gather(
    x: Value, index: Value, *, overwrite: bool = True, gather_gradient: bool = False, xp: Any
) -> Value:
    rows = _rows_named(index, x)
    out = xp.take(data_of(x), rows, 0, mode="clip")
    if overwrite and isinstance(out, jax.core.Tracer):
        notice("gather_gradient", ~_is_last(rows, x.shape[0]) & (rows < x.shape[0]))
        if gather_gradient:
            last = _is_last(rows, x.shape[0]).reshape(-1, *[1] * (x.ndim - 1))
            out = differentiated_as(out, jnp.where(last, out, 0))
    return rows_like(index, out, lod=False)


def _indexed_shape(x: Any, index: Any) -> tuple[int, ...]:
    if index.shape[-1] > x.ndim:
        raise ValueError(f"each index has {index.shape[-1]} numbers, but X has {x.ndim} axes")
    return (*index.shape[:-1], *x.shape[index.shape[-1] :]) or (1,)


def _coordinates(index: Value, x: Value) -> tuple[Array, ...]:
    """One array of positions for each axis of `x` that the last axis of `index` covers."""
    data = data_of(index) if index.ndim > 1 else exact_data(index)
    columns = (rows_like(index, data[..., axis]) for axis in range(index.shape[-1]))
    return tuple(
        checked_indices(column if index.ndim > 1 else data_of(column), x, axis)
        for axis, column in enumerate(columns)
    )


@op(
    "gather_nd",
    "X Index",
    infer=lambda x, index: x._replace(shape=_indexed_shape(x, index)),
    ragged="X Index",
)
def gather_nd(x: Value, index: Value) -> Value:
    shape = _indexed_shape(x, index)
    data = jnp.asarray(data_of(x) if index.shape[-1] else exact_data(x))
    out = jnp.broadcast_to(data.at[_coordinates(index, x)].get(mode="clip"), shape)
    # Paddle passes on the LoD of X, which makes sense only if the index has those sequences too.
    return rows_like(index, out, lod=bool(getattr(x, "offsets", ())))


@op("scatter", "X Ids Updates", infer=like_first, ragged="X Ids Updates")
def scatter(
    x: Value,
    index: Value,
    updates: Value,
    *,
    overwrite: bool = True,
    scatter_gradient: bool = False,
) -> Value:
    same_dtype(x, updates)
    index, updates = padded_alike([index, updates])
    if updates.shape != (index.shape[0], *x.shape[1:]):
        raise ValueError("the updates must have one row for each index, shaped like a row of X")
    rows, data, values = _rows_named(index, x), jnp.asarray(data_of(x)), data_of(updates)
    if overwrite:
        winners = jnp.where(_is_last(rows, data.shape[0]), rows, data.shape[0])
        out = data.at[winners].set(values, mode="drop")
    else:
        out = data.at[rows].set(0, mode="drop").at[rows].add(values, mode="drop")
    if scatter_gradient:  # that of an addition
        out = differentiated_as(out, data.at[rows].add(values, mode="drop"))
    return rows_like(x, out, lod=False)


@op("scatter_nd_add", "X Index Updates", infer=like_first, lod="X", ragged="X Index Updates")
def scatter_nd_add(x: Value, index: Value, updates: Value) -> Value:
    same_dtype(x, updates)
    index, updates = padded_alike([index, updates])
    if updates.shape != _indexed_shape(x, index):
        raise ValueError(f"the updates must have shape {list(_indexed_shape(x, index))}")
    if not index.shape[-1]:
        return exact_data(x) + filled(updates).reshape(-1, *x.shape).sum(0, x.dtype)
    values = filled(updates).reshape((*index.shape[:-1], *x.shape[index.shape[-1] :]))
    out = jnp.asarray(data_of(x)).at[_coordinates(index, x)].add(values, mode="drop")
    return rows_like(x, out)


@op(
    "where",
    "Condition X Y",
    infer=lambda _, x, y: like_first(x),
    lod="X",
    rowwise="Condition X Y",
)
def where(condition: Array, x: Array, y: Array, *, xp: Any) -> Array:
    same_dtype(x, y)
    if not condition.shape == x.shape == y.shape:
        raise ValueError("the condition and both choices must have one shape")
    return xp.where(condition, x, y)


@op(
    "where_index",
    "Condition",
    infer=lambda x: Spec((-1, x.ndim), np.dtype(np.int64)),
    ragged="Condition",
)
def where_index(condition: Value) -> Ragged:
    return true_positions(filled(condition) != 0)


def _index_select_spec(x: Spec, index: Spec, *, dim: int) -> Spec:
    _check_vector(index)
    axis = canonical_axis(dim, x.ndim)
    shape = (*x.shape[:axis], index.shape[0], *x.shape[axis + 1 :])
    return Spec(shape, x.dtype, x.lod_level if axis else 0)


@op("index_select", "X Index", infer=_index_select_spec, ragged="X Index")
def index_select(x: Value, index: Value, *, dim: int = 0, xp: Any) -> Value:
    axis = canonical_axis(dim, x.ndim)
    if axis == 0:
        return gather(x, index, overwrite=False, xp=xp)
    positions = checked_indices(exact_data(index), x, axis).reshape(-1)
    return rows_like(x, xp.take(data_of(x), positions, axis, mode="clip"))


@op("index_sample", "X Index", lod="Index", rowwise="X Index")
def index_sample(x: Array, index: Array) -> Array:
    if x.ndim != 2 or index.ndim != 2 or x.shape[0] != index.shape[0]:
        raise ValueError("it takes two matrices with the same number of rows")
    check_range(index, x.shape[1], "index")
    return jnp.take_along_axis(x, index, 1, mode="clip")


@op("multiplex", "Ids X*", rowwise="Ids X")
def multiplex(index: Array, choices: list[Array]) -> Array:
    same_dtype(*choices)
    if index.shape != (choices[0].shape[0], 1):
        raise ValueError("the indices must be one column, with a row for each row of the inputs")
    check_range(index, len(choices), "index")
    return jnp.stack(choices).at[index[:, 0], jnp.arange(index.shape[0])].get(mode="clip")
