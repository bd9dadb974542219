"""Sparse gradients, and the row updates that optimizers make of them."""

from __future__ import annotations

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from .spec import Array


def _sorted(rows: Array, height: int) -> tuple[Array, Array]:
    """The rows in order, and where each one was. Those outside the table become blanks."""
    count = rows.shape[0]
    rows, places = jnp.where((rows >= 0) & (rows < height), rows, height), jnp.arange(count)
    bits = count.bit_length() if isinstance(count, int) else None
    if bits is None or (height + 1) << bits > jnp.iinfo(places.dtype).max:
        return jax.lax.sort_key_val(rows, places)
    # On the CPU, XLA can sort one array several times faster than a pair.
    both = jax.lax.sort(rows.astype(places.dtype) << bits | places, is_stable=False)
    return (both >> bits).astype(rows.dtype), both & ((1 << bits) - 1)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class SelectedRows:
    """Some rows of a table of `height` rows. Repeated rows add up; row `height` is a blank."""

    rows: Array
    values: Array
    height: int = dataclasses.field(metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, *self.values.shape[1:])

    @property
    def ndim(self) -> int:
        return self.values.ndim

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def with_values(self, values: Array) -> SelectedRows:
        return SelectedRows(self.rows, values, self.height)

    def to_dense(self) -> Array:
        return jnp.zeros(self.shape, self.dtype).at[self.rows].add(self.values, mode="drop")

    def merged(self) -> SelectedRows:
        """Each row once, in order, followed by blanks that hold zeros."""
        count = self.rows.shape[0]
        ordered, order = _sorted(jnp.asarray(self.rows), self.height)
        slots = jnp.cumsum(ordered != jnp.roll(ordered, 1)) - (ordered[:1] != ordered[-1:])
        rows = jnp.full_like(ordered, self.height).at[slots].set(ordered)
        values = jax.ops.segment_sum(jnp.asarray(self.values)[order], slots, count)
        return SelectedRows(rows, values, self.height)

    def gather(self, table: Array) -> Array:
        """The table's values at these rows."""
        return jnp.asarray(table).at[self.rows].get(mode="clip")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class RowUpdate:
    """An op's output that is `table` with some rows replaced, or added to.

    The runtime applies it, so that a failed step can drop the rows and need not copy the table.
    """

    table: Array
    change: SelectedRows
    add: bool = dataclasses.field(default=False, metadata={"static": True})

    def applied(self, healthy: Array = True) -> Array:
        target = jnp.asarray(self.table).at[
            jnp.where(healthy, self.change.rows, self.table.shape[0])
        ]
        return (target.add if self.add else target.set)(self.change.values, mode="drop")
