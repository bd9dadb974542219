"""`x[index]` and `x[index] = value`, as in NumPy. Paddle 1.8.5 has no such ops.

`pattern` has one word for each item of the index:

    "2"       a position               "?"      a position, from the next of Indices
    "1::2"    a slice                  "?:3:"   a slice, with each ? from the next of Bounds
    "new"     None                     "array"  integers or a mask, from the next of Indices

One mask keeps the step whole. Beside other arrays its count must be known, which splits the step.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, Value, data_of, resize_rows
from .base import NeedsHost, check, like_first, op, same_dtype
from .real_rows import (
    checked_indices,
    exact_data,
    filled,
    is_padded,
    padded_alike,
    row_count,
    rows_like,
    true_positions,
)

Pattern = Sequence[str]
WHOLE = slice(None)


class Item(NamedTuple):
    """One item of an index, which starts at `axis` of X and covers `span` axes."""

    kind: str  # "new", "slice", "position", "array" or "mask"
    value: Any
    axis: int
    span: int


def _slice(word: str, bounds: Iterator[Any]) -> slice | None:
    """The slice, or None while a bound is only a Spec."""
    parts = [next(bounds) if p == "?" else int(p) if p else None for p in word.split(":")]
    if any(isinstance(part, Spec) for part in parts):
        return None
    return slice(*(None if part is None else int(np.asarray(part).item()) for part in parts))


def _parse(pattern: Pattern, indices: Sequence[Value], bounds: Sequence[Any]) -> list[Item]:
    items, axis, tensors, limits = [], 0, iter(indices), iter(bounds)
    for word in pattern:
        if word == "new":
            item = Item("new", None, axis, 0)
        elif ":" in word:
            item = Item("slice", _slice(word, limits), axis, 1)
        elif word != "array":
            item = Item("position", next(tensors) if word == "?" else np.array(int(word)), axis, 1)
        elif (tensor := next(tensors)).dtype == bool:
            item = Item("mask", tensor, axis, tensor.ndim)
        else:
            item = Item("array", tensor, axis, 1)
        items.append(item)
        axis += item.span
    return items


def _arrays(items: list[Item]) -> list[Item]:
    return [item for item in items if item.kind in ("array", "mask")]


def _picked_axis(items: list[Item]) -> int:
    """Where the arrays' axes go in the result: in their place, or first if they are apart."""
    picks = [item.kind not in ("new", "slice") for item in items]
    runs = sum(picked for picked, _ in itertools.groupby(picks))
    return picks.index(True) if runs == 1 else 0


def _check_mask(item: Item, x: Any) -> None:
    covered = x.shape[item.axis : item.axis + item.span]
    if len(covered) < item.span or any(
        m != n and min(m, n) >= 0 for m, n in zip(item.value.shape, covered)
    ):
        raise ValueError(f"the mask must have the shape of the axes it covers, {list(covered)}")


def _get_spec(
    x: Spec, indices: list[Spec], bounds: list[Spec], *, pattern: Pattern, **_: Any
) -> Spec:
    items, shape = _parse(pattern, indices, bounds), []
    for item in items:
        if item.kind == "mask":
            _check_mask(item, x)
        elif item.kind == "new":
            shape.append(1)
        elif item.kind == "slice":
            size = x.shape[item.axis]
            shape.append(-1 if size < 0 or item.value is None else len(range(size)[item.value]))
    picked = [(-1,) if item.kind == "mask" else item.value.shape for item in _arrays(items)]
    columns = itertools.zip_longest(*map(reversed, picked), fillvalue=1)
    at = _picked_axis(items)
    shape[at:at] = [max({*sizes} - {1}, default=1) for sizes in columns][::-1]
    shape += x.shape[sum(item.span for item in items) :]
    return Spec(tuple(shape) or (1,), x.dtype, x.lod_level if _keeps_rows(items) else 0)


def _keeps_rows(items: list[Item]) -> bool:
    whole = bool(items) and items[0].kind == "slice" and items[0].value == WHOLE
    return whole and (not _arrays(items) or _picked_axis(items) > 0)


def _counts(items: list[Item]) -> dict[str, Any]:
    masks = (filled(item.value, False) for item in items if item.kind == "mask")
    return {"counts": [int(mask.sum()) for mask in masks]}


def _index(items: list[Item], x: Value, counts: Sequence[int] = ()) -> tuple[Any, ...]:
    """The index for `jax.numpy`, with each position checked and each mask as positions."""
    index: list[Any] = []
    sizes = iter(counts)
    for item in items:
        if item.kind == "mask":
            _check_mask(item, x)
            index += jnp.nonzero(exact_data(item.value), size=next(sizes))
        elif item.kind == "array":
            index.append(checked_indices(item.value, x, item.axis, negative=True))
        elif item.kind == "position":
            position = exact_data(item.value).reshape(())
            index.append(checked_indices(position, x, item.axis, negative=True))
        else:
            index.append(item.value)
    return tuple(index)


def _leads(items: list[Item]) -> bool:
    """Whether the first item is the only array, so that it decides the result's rows."""
    return len(_arrays(items)) == 1 and items[0].kind in ("array", "mask")


def _measure_get(x: Value, indices: Any, bounds: Any, *, pattern: Pattern, **_: Any) -> Any:
    items = _parse(pattern, indices, bounds)
    return {} if _leads(items) else _counts(items)


@op(
    "index_get",
    "X Indices*? Bounds*?",
    infer=_get_spec,
    static="Bounds",
    measure=_measure_get,
    ragged="X Indices",
)
def index_get(
    x: Value,
    indices: list[Value],
    bounds: list[Array],
    *,
    pattern: Pattern,
    counts: Sequence[int] = (),
) -> Value:
    items = _parse(pattern, indices, bounds)
    if _leads(items) and items[0].kind == "mask":
        x, mask = padded_alike([x, items[0].value])
        _check_mask(items[0]._replace(value=mask), x)
        found = true_positions(filled(mask, False))
        index = (*found.data.T, *_index(items[1:], x))
        return found.with_data(jnp.asarray(data_of(x)).at[index].get(mode="clip"))
    source = items[0].value if _leads(items) else x if _keeps_rows(items) else None
    if any(is_padded(v) and v is not source for v in ([] if _leads(items) else [x, *indices])):
        raise NeedsHost
    out = jnp.asarray(data_of(x)).at[_index(items, x, counts)].get(mode="clip")
    return rows_like(source, out.reshape(out.shape or (1,)), lod=source is x)


def _lone_mask(items: list[Item]) -> Item | None:
    """The only array, if it is a mask and the elements that it selects stay in its place."""
    arrays = _arrays(items)
    if len(arrays) != 1 or arrays[0].kind != "mask":
        return None
    before = itertools.takewhile(lambda item: item is not arrays[0], items)
    place = sum(item.kind != "position" for item in before)
    return arrays[0] if place == _picked_axis(items) else None


def _fitted(value: Array, shape: Sequence[int]) -> Array:
    """The value at the shape's rank, once it is known to broadcast to it."""
    extra = value.ndim - len(shape)
    sizes = value.shape[extra:] if extra > 0 else (1,) * -extra + value.shape
    fits = all(m in (1, n) or n < 0 for m, n in zip(sizes, shape))
    if not fits or np.prod(sizes) != value.size:
        raise ValueError(f"a value of shape {list(value.shape)} does not fit {list(shape)}")
    return value.reshape(sizes)


def _put_under_mask(view: Array, mask: Array, at: int, value: Value) -> Array:
    """`view` with `value` wherever the mask is true. The mask's axes start at `at`."""
    before, after = view.shape[:at], view.shape[at + mask.ndim :]
    if is_padded(value) and (at or value.ndim != 1 + len(after)):
        raise NeedsHost
    values = _fitted(data_of(value), (*before, -1, *after))
    given = row_count(value) if is_padded(value) else values.shape[at]
    order = jnp.zeros((1,) * mask.ndim, np.int32)
    if is_padded(value) or given != 1:
        count = mask.sum()
        message = "the mask selects {} elements, and the value must have that many or one"
        check((count == given) | (given == 1), message, count)
        order = (jnp.cumsum(mask.ravel()).reshape(mask.shape) - 1) * (given != 1)
    if not values.size:
        return view
    spread = jnp.take(values, order, at, mode="clip")
    return jnp.where(mask.reshape(*mask.shape, *[1] * len(after)), spread, view)


def _measure_put(
    x: Value, _: Value, indices: Any, bounds: Any, *, pattern: Pattern, **__: Any
) -> Any:
    items = _parse(pattern, indices, bounds)
    return {} if _lone_mask(items) else _counts(items)


@op(
    "index_put",
    "X Value Indices*? Bounds*?",
    infer=lambda x, *_, **__: like_first(x),
    static="Bounds",
    measure=_measure_put,
    lod="X",
    ragged="X Value Indices",
)
def index_put(
    x: Value,
    value: Value,
    indices: list[Value],
    bounds: list[Array],
    *,
    pattern: Pattern,
    counts: Sequence[int] = (),
) -> Value:
    same_dtype(x, value)
    items = _parse(pattern, indices, bounds)
    mask = _lone_mask(items)
    if mask is None:
        by_rows = _keeps_rows(items) and value.shape == (1,)
        data = jnp.asarray(data_of(x) if by_rows else exact_data(x))
        if any(map(is_padded, indices)):
            raise NeedsHost
        target = data.at[_index(items, x, counts)]
        values = _fitted(exact_data(value), target.get(mode="clip").shape)
        return rows_like(x, target.set(values, mode="drop"))
    padded, selected = padded_alike([x, mask.value]) if items[0] is mask else (x, mask.value)
    data = jnp.asarray(data_of(padded) if items[0] is mask else exact_data(x))
    selected = filled(selected, False) if items[0] is mask else exact_data(selected)
    _check_mask(mask._replace(value=selected), data)
    whole = [mask._replace(kind="slice", value=WHOLE)] * mask.span
    index = _index([part for item in items for part in (whole if item is mask else [item])], x)
    view = _put_under_mask(data[index], selected, _picked_axis(items), value)
    return rows_like(x, resize_rows(data.at[index].set(view), x.shape[0]))
