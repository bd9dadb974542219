"""For losses and statistics that add over a batch, whose padding rows must not count."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Value, data_of, resize_rows
from .base import check


def real_rows(*values: Value) -> tuple[list[Array], Array]:
    """The values with one capacity and harmless padding, and a vector that marks real rows."""
    present = [value for value in values if value is not None]
    lead = next((v for v in present if isinstance(v, Ragged) and not v.exact), None)
    if lead is None:
        if len({value.shape[0] for value in present}) > 1:
            raise ValueError("its inputs differ in their number of rows")
        return [data_of(value) for value in values], np.ones(present[0].shape[0], bool)

    def aligned(value: Value) -> Array:
        rows = value.rows if isinstance(value, Ragged) else value.shape[0]
        check(rows == lead.rows, "its inputs differ in their number of rows; one has {}", rows)
        return lead.with_data(resize_rows(data_of(value), lead.shape[0])).harmless()

    return [None if value is None else aligned(value) for value in values], lead.mask().ravel()


def only_real(data: Array, real: Array) -> Array:
    """`data` with zeros in the rows that are not `real`."""
    if isinstance(real, np.ndarray):
        return data
    return jnp.where(real.reshape(-1, *[1] * (data.ndim - 1)), data, jnp.zeros((), data.dtype))


def with_rows_of(like: Value, data: Array, keep_lod: bool = True) -> Value:
    """A result that has a row for each row of `like`."""
    if not isinstance(like, Ragged):
        return resize_rows(data, like.shape[0])
    data = resize_rows(data, like.shape[0])
    return Ragged(data, like.rows, like.offsets if keep_lod else (), like.exact)
