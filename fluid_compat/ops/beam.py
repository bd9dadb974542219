"""Beam search over LoD tensors: level 0 is the sources, and level 1 each prefix's candidates."""

from __future__ import annotations

import bisect
from typing import Any

import numpy as np

from ..values import Array, Ragged, Spec, TensorArray, Value, data_of
from .base import op


def _beam_specs(pre_ids: Spec, pre_scores: Spec, ids: Any, scores: Spec, **_: Any) -> Any:
    return Spec((-1, 1), np.int64), Spec((-1, 1), scores.dtype), Spec((-1,), np.int32)


def _best(scores: np.ndarray, prefixes: np.ndarray, count: int) -> Any:
    """The positions of the best candidates, with ties settled as Paddle's running list does."""
    order = np.lexsort((-prefixes, -scores))
    if len(order) <= count or scores[order[count - 1]] != scores[order[count]]:
        return order[:count]
    ranks, kept = list(zip(-scores, -prefixes)), list[int]()
    for position, rank in enumerate(ranks):
        if len(kept) < count or rank <= ranks[kept[-1]]:
            del kept[count - 1 :]
            bisect.insort(kept, position, key=ranks.__getitem__)
    return kept


@op(
    "beam_search",
    "pre_ids pre_scores ids? scores",
    "selected_ids selected_scores parent_idx",
    infer=_beam_specs,
    ragged="scores",
    host=True,
)
def beam_search(
    pre_ids: Array,
    pre_scores: Array,
    ids: Array,
    scores: Value,
    *,
    beam_size: int,
    end_id: int,
    level: int,
    is_accumulated: bool = True,
) -> tuple[Ragged, Ragged, Ragged]:
    if not isinstance(scores, Ragged) or len(scores.offsets) <= level:
        raise ValueError("scores needs the LoD of the prefixes; give it one with lod_reset")
    sources = scores.offsets[level]
    for inner in scores.offsets[level + 1 :]:
        sources = inner[sources]
    table = scores.data.reshape(len(scores.data), -1 if scores.data.size else 1)
    count, width = table.shape
    ids = np.tile(np.arange(width), (count, 1)) if ids is None else ids.reshape(count, width)
    before, ended = pre_scores.reshape(count, 1), pre_ids.reshape(count, 1) == end_id
    if not is_accumulated:
        with np.errstate(divide="ignore"):
            table = before + np.log(table)
    # A prefix that has ended has one candidate: the end again, at its old score.
    table, ids = np.where(ended, before, table), np.where(ended, end_id, ids)
    real = (~ended | (np.arange(width) == 0)).ravel()
    chosen = [np.zeros(0, int)]
    for start, stop in zip(sources[:-1] * width, sources[1:] * width):
        candidates = start + np.flatnonzero(real[start:stop])
        best = candidates[_best(table.flat[candidates], candidates // width, beam_size)]
        if not ended[best // width].all():
            chosen.append(best[np.argsort(best // width, kind="stable")])
    picks = np.concatenate(chosen)
    parents = picks // width
    lod: Any = [sources, np.searchsorted(parents, np.arange(count + 1))]
    return (
        Ragged.from_lod(ids.flat[picks].astype(np.int64)[:, None], lod),
        Ragged.from_lod(table.flat[picks].astype(scores.dtype)[:, None], lod),
        Ragged.from_lod(parents.astype(np.int32), []),
    )


Step = tuple[np.ndarray, np.ndarray, list[list[int]]]
Sentence = list[tuple[int, float]]


def _sentences(steps: list[Step], source: int, end_id: int) -> list[Sentence]:
    """One source's hypotheses, best first, traced back from the last step that has any."""
    sentences: list[Sentence] = []
    cursors: Any = []
    for ids, scores, (sources, prefixes) in reversed(steps):
        if not sentences:
            cursors = np.arange(prefixes[sources[source]], prefixes[sources[source + 1]])
            sentences = [[] for _ in cursors]
        for sentence, at in zip(sentences, cursors):
            if ids[at] != end_id or not sentence:
                sentence.append((ids[at], scores[at]))
        cursors = np.searchsorted(prefixes, cursors, side="right") - 1
    return [each[::-1] for each in sorted(sentences, key=lambda sentence: -sentence[0][1])]


@op("beam_search_decode", "Ids Scores", "SentenceIds SentenceScores", infer=lambda *_, **__: ())
def beam_search_decode(
    ids: TensorArray | None, scores: TensorArray, *, beam_size: int, end_id: int
) -> tuple[Ragged, Ragged]:
    if ids is None or any(len(getattr(step, "offsets", ())) != 2 for step in ids.values()):
        raise ValueError("it takes arrays of beam_search's results, which have two LoD levels")
    steps = [
        (np.asarray(step.data).ravel(), np.asarray(data_of(score)).ravel(), step.lod())
        for step, score in zip(ids.values(), scores.values(), strict=True)
    ]
    found = [_sentences(steps, source, end_id) for source in range(len(steps[0][2][0]) - 1)]
    sentences = [sentence for group in found for sentence in group]
    lod: Any = [np.cumsum([0, *map(len, level)]) for level in (found, sentences)]
    words = [word for sentence in sentences for word in sentence]
    return (
        Ragged.from_lod(np.array([word for word, _ in words], np.int64), lod),
        Ragged.from_lod(np.array([score for _, score in words], steps[0][1].dtype), lod),
    )
