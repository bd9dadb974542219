"""LETOR's MQ2007, for learning to rank: 46 features and a relevance for each query and page."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ... import bugs
from ...errors import FluidError, UnsupportedError
from . import common

__all__ = ["test", "train"]

URL = (
    "http://www.bigdatalab.ac.cn/benchmark/upload/download_source/"
    "7b6dbbe2-842c-11e4-a536-bcaec51b9163_MQ2007.rar"
)
MD5 = "7be1640ae95c6408dab0ae7207bdc706"
_FORMATS = ("plain_txt", "pointwise", "pairwise", "listwise")


class _Page(NamedTuple):
    query: int
    relevance: int
    features: np.ndarray


def fetch() -> str:
    """Download the data set."""
    return common.download(URL, "MQ2007", MD5)


def _pages(part: str) -> Iterator[_Page]:
    folder = Path(common.DATA_HOME, "MQ2007")
    path = folder / "MQ2007" / "MQ2007" / "Fold1" / f"{part}.txt"
    if not path.exists():  # Python cannot open RAR archives
        raise FluidError(f"unpack '{fetch()}' with a RAR tool, so that there is '{path}'")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        if fields := [field.rpartition(":")[2] for field in line.partition("#")[0].split()]:
            try:
                yield _Page(int(fields[1]), int(fields[0]), np.array(fields[2:], float).reshape(46))
            except (ValueError, IndexError):
                expected = "a relevance, a query and 46 features"
                raise FluidError(f"line {number} of '{path}' is not {expected}") from None


def _samples(part: str, form: str, shuffle: bool) -> Iterator[Any]:
    if form not in _FORMATS:
        raise ValueError(f"format must be one of {_FORMATS}, not {form!r}")
    if shuffle:
        raise UnsupportedError("mq2007 does not shuffle; use paddle.reader.shuffle")
    for _, group in itertools.groupby(_pages(part), key=lambda page: page.query):
        best, *_ = pages = sorted(group, key=lambda page: -page.relevance)
        if not best.relevance:
            continue
        if form == "pairwise":
            pairs = itertools.combinations(pages, 2)
            yield from ((np.array([1]), a[2], b[2]) for a, b in pairs if a.relevance > b.relevance)
        elif form == "listwise":
            yield np.array([[p.relevance] for p in pages]), np.array([p.features for p in pages])
        else:
            for page in pages[:1] if bugs.met("mq2007_pointwise") else pages:
                yield tuple(page) if form == "plain_txt" else page[1:]


def train(*, format: str = "pairwise", shuffle: bool = False) -> Iterator[Any]:
    """MQ2007's training queries. This function is itself the reader."""
    return _samples("train", format, shuffle)


def test(*, format: str = "pairwise", shuffle: bool = False) -> Iterator[Any]:
    """MQ2007's test queries. This function is itself the reader."""
    return _samples("test", format, shuffle)
