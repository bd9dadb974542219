"""How an op written for dense tensors runs on ragged ones.

A row-wise op runs on the padded rows. Any other op needs the exact rows, which only the host can
cut out. So an op that says nothing about rows is slow on LoD input, but never wrong.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from ...values import Ragged, Value, data_of, resize_rows
from .checks import check
from .registry import OpDef
from .shapes import are_equal

Arguments = list[Any]  # one entry per slot: a value, a list of values, or None


class NeedsHost(Exception):
    """Raised while tracing, by an op that cannot go on without real values or exact rows."""


def each(function: Callable[[Value], Value], entry: Any) -> Any:
    """Apply a function to a slot's value, or to each of its values."""
    if isinstance(entry, list):
        return [each(function, value) for value in entry]
    return None if entry is None else function(entry)


def _ragged_in(entry: Any) -> list[Ragged]:
    return [v for v in (entry if isinstance(entry, list) else [entry]) if isinstance(v, Ragged)]


def lower_to_dense(
    definition: OpDef, arguments: Arguments, attrs: dict[str, Any]
) -> tuple[Arguments, Ragged | None]:
    """The arguments as the op's function takes them, and the value whose padding they share."""
    names = [slot.name for slot in definition.inputs]
    foreign = {n: _ragged_in(a) for n, a in zip(names, arguments) if n not in definition.ragged}
    padded = {
        name: value for name, values in foreign.items() for value in values if not value.exact
    }
    dense = [each(data_of, a) if n in foreign else a for n, a in zip(names, arguments)]
    if not padded:
        return dense, None
    rule = definition.rowwise
    row_slots = ((rule(*dense, **attrs) if callable(rule) else rule) or "").split()
    if not set(padded) <= set(row_slots):
        raise NeedsHost
    lead = next(iter(padded.values()))

    def aligned(value: Value) -> Value:
        rows = value.rows if isinstance(value, Ragged) else value.shape[0]
        if rows is not lead.rows:
            check(rows == lead.rows, "its inputs differ in their number of rows; one has {}", rows)
        return lead.with_data(resize_rows(data_of(value), lead.shape[0])).harmless()

    pairs = zip(names, arguments, dense)
    return [each(aligned, given) if n in row_slots else plain for n, given, plain in pairs], lead


def restore_rows(
    definition: OpDef, arguments: Arguments, outputs: Arguments, lead: Ragged | None
) -> Arguments:
    """Give the outputs their row count, and the LoD that Paddle passes on to them."""
    given = dict(zip((slot.name for slot in definition.inputs), arguments))
    entry = given.get(definition.lod_from or "")
    source: Any = entry[0] if isinstance(entry, list) and entry else entry
    if lead is None and not isinstance(source, Ragged):
        return outputs

    def restored(value: Value, shares: bool) -> Value:
        if not isinstance(value, jax.Array) and not hasattr(value, "__array__"):
            return value
        shares = shares and isinstance(source, Ragged)
        if lead is None:
            fits = shares and are_equal(value.shape[0], source.shape[0])
            return source.with_data(value) if fits else value
        # An op such as reshape may turn each row into several.
        factor, remainder = divmod(value.shape[0], lead.shape[0])
        if remainder or not factor:
            raise NeedsHost
        if factor > 1:
            return Ragged(value, lead.rows * factor)
        return source.with_data(value) if shares else Ragged(value, lead.rows)

    return [
        each(lambda value, shares=slot.name in definition.lod_to: restored(value, shares), entry)  # type: ignore[misc]
        for slot, entry in zip(definition.outputs, outputs)
    ]
