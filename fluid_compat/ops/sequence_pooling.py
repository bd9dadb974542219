"""Reductions over each sequence."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value
from .base import op
from .rounding import quotient
from .sequence_layout import along_rows, last_rows, rows_at, same_spec, sequences, totals
from .slopes import differentiated_as

POOLS = ("AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST")


def _maxima(x: Ragged) -> Array:
    data = jax.lax.stop_gradient(x.data)
    return jax.ops.segment_max(data, x.segments(), x.slots, indices_are_sorted=True)


def _max_pool(x: Ragged) -> tuple[Array, Array]:
    """The maxima and their rows. Among equals, the first takes the whole gradient."""
    best, owner, beyond = _maxima(x), x.segments(), x.shape[0]
    row = along_rows(jnp.arange(beyond, dtype=np.int32), x)
    candidates = jnp.where(x.data < rows_at(best, owner), beyond, row)
    first = jax.ops.segment_min(candidates, owner, best.shape[0], indices_are_sorted=True)
    chosen = jnp.take_along_axis(x.data, first, 0, mode="fill", fill_value=0)
    return differentiated_as(best, chosen), jnp.where(first < beyond, first, -1)


def _pool_spec(x: Spec, *, pooltype: str, **_: Any) -> tuple[Spec, Spec | None]:
    out = Spec(x.shape, x.dtype, max(x.lod_level - 1, 0))
    return out, Spec(x.shape, x.dtype) if pooltype == "MAX" else None


@op("sequence_pool", "X", "Out MaxIndex", infer=_pool_spec, ragged="X", choices={"pooltype": POOLS})
def sequence_pool(x: Value, *, pooltype: str = "AVERAGE", pad_value: float = 0.0) -> Any:
    x, index = sequences(x, nested=True), None
    lengths = along_rows(x.lengths(), x)
    if pooltype == "MAX":
        out, rows = _max_pool(x)
        index = x.per_sequence(rows)
    elif pooltype == "FIRST":
        out = rows_at(x.data, x.offsets[-1][:-1], x.lengths() > 0)
    elif pooltype == "LAST":
        out = last_rows(x, x.data)
    else:
        out, count = totals(x, x.data), jnp.maximum(lengths, 1).astype(x.dtype)
        if pooltype != "SUM":
            out = quotient(out, count if pooltype == "AVERAGE" else jnp.sqrt(count))
    return x.per_sequence(jnp.where(lengths > 0, out, pad_value).astype(x.dtype)), index


@op("sequence_softmax", infer=same_spec, ragged="X", ignore="data_format")
def sequence_softmax(x: Value) -> Ragged:
    x = sequences(x, nested=True)
    if any(size != 1 for size in x.shape[1:]):
        raise ValueError("each row must hold one number; layers.softmax works within rows")
    owner = x.segments()
    powers = jnp.exp(x.filled(0) - rows_at(_maxima(x), owner))
    return x.with_data(powers / jnp.where(x.mask(), rows_at(totals(x, powers), owner), 1))
