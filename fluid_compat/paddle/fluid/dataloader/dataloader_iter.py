"""Fetching and stacking the samples of each batch, here or in worker processes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import numpy as np

from ....systems import can_fork
from ...reader.workers import multiprocess_reader


def default_collate_fn(batch: Sequence[Any]) -> list[np.ndarray]:
    """One array for each field of the samples. A sample that is an array has one field."""
    samples = [[sample] for sample in batch] if isinstance(batch[0], np.ndarray) else batch
    return [np.stack(field) for field in zip(*samples, strict=True)]


def mapped_batches(
    load: Callable[[Any], Any],
    batches: Sequence[Any],
    workers: int,
    start_worker: Callable[[int], Any] | None,
) -> Iterator[Any]:
    """`load` of each batch, in order. Worker i takes the batches i, i + workers, and so on."""

    def share(worker: int) -> Iterator[Any]:
        if start_worker is not None:
            start_worker(worker)
        return map(load, batches[worker::workers])

    if not workers or not can_fork():
        yield from map(load, batches)
        return
    with ExitStack() as stack:
        readers = [multiprocess_reader([partial(share, i)], queue_size=2) for i in range(workers)]
        shares: list[Any] = [stack.enter_context(closing(reader())) for reader in readers]  # type: ignore[type-var]
        for index in range(len(batches)):
            yield next(shares[index % workers])
