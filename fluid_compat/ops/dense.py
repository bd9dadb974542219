"""The product behind `fc`, and the mean behind most losses."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp

from ..values import Array, Ragged, Spec, Value
from .base import op, product, same_dtype
from .rounding import quotient


def _check_widths(x: Any, y: Any, x_num_col_dims: int, y_num_col_dims: int) -> None:
    if not (0 < x_num_col_dims < x.ndim and 0 < y_num_col_dims < y.ndim):
        raise ValueError("each input needs more dimensions than its num_col_dims")
    width, height = product(x.shape[x_num_col_dims:]), product(y.shape[:y_num_col_dims])
    if width != height and min(width, height) >= 0:
        raise ValueError(f"X has {width} features per row, but Y takes {height}")


def _mul_spec(x: Spec, y: Spec, *, x_num_col_dims: int, y_num_col_dims: int) -> Spec:
    _check_widths(x, y, x_num_col_dims, y_num_col_dims)
    return Spec(x.shape[:x_num_col_dims] + y.shape[y_num_col_dims:], x.dtype)


@op("mul", "X Y", infer=_mul_spec, lod="X", rowwise="X")
def mul(x: Array, y: Array, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Array:
    same_dtype(x, y)
    _check_widths(x, y, x_num_col_dims, y_num_col_dims)
    # The rows keep their axes: merging a padded one with another would move every element.
    rows, columns = x.shape[:x_num_col_dims], y.shape[y_num_col_dims:]
    inner = math.prod(y.shape[:y_num_col_dims])
    out = jnp.dot(x.reshape(*rows, inner), y.reshape(inner, math.prod(columns)))
    return out.reshape(rows + columns)


@op("mean", infer=lambda x: Spec((1,), x.dtype), ragged="X")
def mean(x: Value) -> Array:
    data, rows = (x.filled(0), x.rows) if isinstance(x, Ragged) else (x, math.prod(x.shape[:1]))
    total = jnp.sum(data, dtype=jnp.promote_types(x.dtype, jnp.float32))
    count = jnp.asarray(rows * math.prod(x.shape[1:]), total.dtype)
    return quotient(total, count).astype(x.dtype).reshape(1)
