"""Functions that make one reader out of others."""

import itertools
import math
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from fluid_compat.paddle.reader.prefetch import Prefetcher
from fluid_compat.paddle.reader.workers import Reader, multiprocess_reader, xmap_readers

__all__ = [
    "ComposeNotAligned",
    "buffered",
    "cache",
    "chain",
    "compose",
    "firstn",
    "map_readers",
    "multiprocess_reader",
    "shuffle",
    "xmap_readers",
]


class ComposeNotAligned(ValueError):
    """The readers given to `compose` have different lengths."""


def groups(samples: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Lists of `size` samples, and then the rest."""
    iterator = iter(samples)
    while group := list(itertools.islice(iterator, size)):
        yield group
        if len(group) < size:
            return


def cache(reader: Reader) -> Reader:
    """Read everything now, and replay it from memory."""
    samples = tuple(reader())
    return lambda: iter(samples)


def map_readers(func: Callable[..., Any], *readers: Reader) -> Reader:
    """Yield `func` of one sample from each reader."""
    return lambda: map(func, *(reader() for reader in readers))


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """Shuffle each run of `buf_size` samples with Python's `random`, so its seed applies."""

    def shuffled() -> Iterator[Any]:
        for group in groups(reader(), max(1, math.ceil(min(buf_size, sys.maxsize)))):
            random.shuffle(group)
            yield from group

    return shuffled


def chain(*readers: Reader) -> Reader:
    """Yield the samples of each reader in turn."""
    return lambda: itertools.chain(*(reader() for reader in readers))


def compose(*readers: Reader, check_alignment: bool = True) -> Reader:
    """Join one sample from each reader into a flat tuple."""
    ended = object()

    def composed() -> Iterator[tuple]:
        for parts in itertools.zip_longest(*(reader() for reader in readers), fillvalue=ended):
            if any(part is ended for part in parts):
                if check_alignment:
                    raise ComposeNotAligned("One reader of `compose` ended before the others.")
                return
            yield sum((part if isinstance(part, tuple) else (part,) for part in parts), ())

    return composed


def buffered(reader: Reader, size: int) -> Reader:
    """Read up to `size` samples ahead, in a thread."""

    def ahead() -> Iterator[Any]:
        with closing(Prefetcher(reader, size)) as samples:
            yield from samples

    return ahead


def firstn(reader: Reader, n: int) -> Reader:
    """Yield the first `n` samples, or all of them if `n` is negative or None."""
    return lambda: itertools.islice(reader(), None if n is None or n < 0 else int(n))
