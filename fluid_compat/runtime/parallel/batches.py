"""Dividing a feed among places, and joining what they fetch, as Paddle does."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import FeedError, located, user_origin
from ...graph import Block, Variable
from ...values import Ragged, Value
from ..feeding import Feeder
from ..shapes.history import History
from ..tensor import LoDTensor, LoDTensorArray, offsets_of

Feed = Mapping[str, Any]


def _fault(message: str) -> FeedError:
    return FeedError(located(message, user_origin()))


def _sequences(tensor: LoDTensor, start: int, stop: int) -> LoDTensor:
    levels = []
    for level in tensor.lod():
        part = level[start : stop + 1]
        levels.append([offset - part[0] for offset in part])
        start, stop = part[0], part[-1]
    return LoDTensor.holding(Ragged.from_lod(np.asarray(tensor.value)[start:stop], levels))


def _parts(var: Variable, given: Any, places: int) -> list[Any]:
    """Each takes its share of the batch, rounded up, so the last places may get nothing."""
    has_lod = isinstance(given, LoDTensor) and bool(given.lod())
    if not has_lod and (type(given) is not np.ndarray or not given.ndim):
        given = Feeder(var, None)._converted(given)
    size = len(given.lod()[0]) - 1 if has_lod else given.shape[0]
    share = max(-(-size // places), 1)
    if has_lod:
        return [_sequences(given, start, start + share) for start in range(0, size, share)]
    return [given[start : start + share] for start in range(0, max(size, 1), share)]


def split(block: Block, feed: Feed, places: int) -> list[Feed]:
    """One feed for each place that gets a part. A persistable variable of one row goes to all."""
    parts = {
        n: _parts(block.var(n), value, places) for n, value in feed.items() if block.has_var(n)
    }
    counts = {n: len(p) for n, p in parts.items() if len(p) > 1 or not block.var(n).persistable}
    if len(set(counts.values())) > 1:
        shown = ", ".join(f"{name!r} for {count}" for name, count in counts.items())
        raise _fault(
            f"each feed is divided among the places by rows, but these have rows for different "
            f"numbers of places: {shown}. To give each place a value, feed a list of dicts."
        )
    return [
        {**feed, **{name: held[at if name in counts else 0] for name, held in parts.items()}}
        for at in range(next(iter(counts.values()), places))
    ]


def with_one_capacity(feeds: Sequence[Sequence[Value]], history: History) -> list[Sequence[Value]]:
    """Each feed's parts. Those with a LoD are padded alike on all the places."""

    def counts(parts: Sequence[Ragged]) -> list[int]:
        each = ([part.shape[0], *map(len, part.offsets[1:])] for part in parts)
        return list(map(max, zip(*each)))

    ragged = {at: counts(p) for at, p in enumerate(feeds) if all(type(v) is Ragged for v in p)}
    history.make_room(tuple(itertools.chain(*ragged.values())))
    rooms, padded = iter(history.rows), list(feeds)
    for at, own in ragged.items():
        capacities = [next(rooms) for _ in own]
        padded[at] = [part.padded(capacities) for part in feeds[at]]
    return padded


def joined(name: str, parts: Sequence[Any]) -> Any:
    """The places' fetches of one variable, end to end."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], list):
        items = [joined(name, items) for items in zip(*parts, strict=True)]
        return LoDTensorArray(items) if isinstance(parts[0], LoDTensorArray) else items
    arrays = [part.value if isinstance(part, LoDTensor) else part for part in parts]
    if len({array.shape[1:] for array in arrays}) > 1:
        shapes = " and ".join(str(list(array.shape)) for array in arrays)
        raise _fault(f"the places' {name!r} cannot be joined: {shapes}. Pass return_merged=False.")
    if not isinstance(parts[0], LoDTensor):
        return np.concatenate(arrays)
    levels = zip(*(part.recursive_sequence_lengths() for part in parts))
    lod = offsets_of([list(itertools.chain(*level)) for level in levels])
    return LoDTensor.holding(Ragged.from_lod(np.concatenate(arrays), lod))
