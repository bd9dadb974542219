"""Table lookups, whose gradient may stay as rows."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from ..values import Array, Ragged, SelectedRows, Spec, numpy_dtype
from .base import check_range, gradient_of, op, sizes_from

NO_PADDING = -1
# These say how a parameter server would shard the table, or how its gradient is stored.
STORAGE = "epmap grad_inplace height_sections is_distributed remote_prefetch table_names trainer_id"


def _without_last(ids: Any) -> tuple[int, ...]:
    if ids.shape[-1] != 1:
        raise ValueError("the last size of the ids must be 1; fluid.embedding takes any shape")
    return ids.shape[:-1]


def _spec(table: Spec, ids: Spec, **_: Any) -> Spec:
    return Spec((*_without_last(ids), table.shape[1]), table.dtype)


@op("lookup_table_v2", "W Ids", lod="Ids", rowwise="Ids", ignore=STORAGE)
def lookup_table_v2(
    table: Array,
    ids: Array,
    *,
    padding_idx: int = NO_PADDING,
    is_sparse: bool = False,
    sparse_padding_row: bool = False,
) -> Array:
    if table.ndim != 2:
        raise ValueError("the table must have two dimensions")
    check_range(ids, table.shape[0], "id")
    rows = jnp.asarray(table).at[ids].get(mode="clip")
    return rows if padding_idx == NO_PADDING else jnp.where(ids[..., None] == padding_idx, 0, rows)


@op("lookup_table", "W Ids", infer=_spec, lod="Ids", rowwise="Ids", ignore=STORAGE)
def lookup_table(
    table: Array,
    ids: Array,
    *,
    padding_idx: int = NO_PADDING,
    is_sparse: bool = False,
    sparse_padding_row: bool = False,
) -> Array:
    return lookup_table_v2(table, ids.reshape(_without_last(ids)), padding_idx=padding_idx)


@gradient_of("lookup_table", "lookup_table_v2")
def _rows_gradient(
    table: Array,
    ids: Array,
    d_out: Array,
    *,
    padding_idx: int,
    is_sparse: bool,
    sparse_padding_row: bool,
) -> Any:
    if not is_sparse:
        return NotImplemented
    rows, values = ids.ravel(), d_out.reshape(-1, table.shape[1])
    if padding_idx != NO_PADDING and not sparse_padding_row:
        is_padding = rows == padding_idx
        rows, values = (
            jnp.where(is_padding, len(table), rows),
            jnp.where(is_padding[:, None], 0, values),
        )
    return {"W": SelectedRows(rows, values, table.shape[0])}


@op("merge_selected_rows", sparse=True, infer=lambda x: Spec(x.shape, x.dtype))
def merge_selected_rows(x: Any) -> Any:
    if not isinstance(x, SelectedRows):
        return x
    merged = x.merged()
    repeats = (merged.rows < x.height).sum() < (x.rows < x.height).sum()
    # Paddle sorts the rows only if it has some to add up.
    return jax.tree.map(lambda new, old: jnp.where(repeats, new, old), merged, x)


@op("get_tensor_from_selected_rows", sparse=True, infer=lambda x: Spec(x.shape, x.dtype))
def get_tensor_from_selected_rows(x: Any) -> Any:
    if not isinstance(x, SelectedRows):
        return x
    is_real = x.rows < x.height  # a sum of padded gradients has blanks between its terms
    places = jnp.where(is_real, jnp.cumsum(is_real) - 1, is_real.shape[0])
    values = jnp.zeros_like(x.values).at[places].set(x.values, mode="drop")
    return Ragged(values, is_real.sum(dtype=jnp.int32))


def _depth(depth: int, tensor: Any) -> int:
    return sizes_from([depth], tensor)[0]


def _one_hot_v2_spec(ids: Spec, tensor: Spec | None, *, depth: int, dtype: int, **_: Any) -> Spec:
    return Spec((*ids.shape, _depth(depth, tensor)), numpy_dtype(dtype))


def _one_hot_spec(ids: Spec, tensor: Spec | None, **attrs: Any) -> Spec:
    return _one_hot_v2_spec(ids.with_shape(ids.shape[:-1]), tensor, **attrs)


ONE_HOT: dict[str, Any] = {"static": "depth_tensor", "lod": "X", "rowwise": "X"}


@op("one_hot_v2", "X depth_tensor?", infer=_one_hot_v2_spec, **ONE_HOT)
def one_hot_v2(
    ids: Array, tensor: Array, *, depth: int = -1, dtype: int = 5, allow_out_of_range: bool = False
) -> Array:
    depth = _depth(depth, tensor)
    if not allow_out_of_range:
        check_range(ids, depth, "id")
    return (ids[..., None] == jnp.arange(depth, dtype=ids.dtype)).astype(numpy_dtype(dtype))


@op("one_hot", "X depth_tensor?", infer=_one_hot_spec, **ONE_HOT)
def one_hot(
    ids: Array, tensor: Array, *, depth: int = -1, dtype: int = 5, allow_out_of_range: bool = False
) -> Array:
    if ids.ndim < 2 or ids.shape[-1] != 1:
        raise ValueError("the last size of the ids must be 1; fluid.one_hot takes any shape")
    attrs: dict[str, Any] = {"dtype": dtype, "allow_out_of_range": allow_out_of_range}
    return one_hot_v2(ids[..., 0], tensor, depth=depth, **attrs)
