"""The data set that streams its files, and the one that holds them in memory."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from .... import bugs
from ....errors import suggestion
from ..._refusing import refuse, refused_class, refused_function
from ...reader.decorator import groups
from ...reader.prefetch import Prefetcher
from ...reader.workers import xmap_readers
from ..layers._arguments import invalid
from .base import PSLIB, DatasetBase, Feed
from .records import Column, as_feed, joined, parse

_BATCHES_AHEAD, _LINES_AT_ONCE = 16, 4096


class QueueDataset(DatasetBase):
    """Reads its files while the program runs."""

    def _read(self, paths: Sequence[str]) -> Iterator[Feed]:
        lines = (line for path in paths for line in self._source.lines(path))
        with contextlib.closing(lines):
            for batch in groups(lines, self._batch_size):
                yield as_feed(self._variables, parse(batch, self._variables))

    def _batches(self, threads: int) -> Iterator[Feed]:
        """Reader i has the files i, i + threads, and so on. They take turns, so a pass repeats."""
        self._require_ready()
        shares = filter(None, (self.filelist[first::threads] for first in range(threads)))
        readers = [Prefetcher(partial(self._read, share), _BATCHES_AHEAD) for share in shares]
        try:
            while feeds := [feed for reader in readers if (feed := next(reader, None))]:
                yield from feeds
        finally:
            for reader in readers:
                reader.close()

    def local_shuffle(self) -> None:
        """Raises, as in Paddle."""
        refuse("Shuffling a QueueDataset", "it reads its files in order. Use an InMemoryDataset")

    def global_shuffle(self, fleet: Any = None) -> None:
        """Raises, as in Paddle."""
        self.local_shuffle()


class InMemoryDataset(DatasetBase):
    """Reads its files once, with `load_into_memory`, and can then shuffle the lines."""

    _feed_name = "MultiSlotInMemoryDataFeed"

    def __init__(self) -> None:
        super().__init__()
        self.parse_ins_id = self.parse_content = self.parse_logkey = False
        self._columns: list[Column] = []
        self._order = np.arange(0)
        self._loaded: list[str] | None = None
        self._preloading: Prefetcher | None = None

    def _file(self, path: str) -> list[list[Column]]:
        labels = sum(map(bool, [self.parse_ins_id, self.parse_content, self.parse_logkey]))
        with contextlib.closing(self._source.lines(path)) as lines:  # type: ignore[type-var]
            return [parse(part, self._variables, labels) for part in groups(lines, _LINES_AT_ONCE)]

    def _load(self, paths: list[str], threads: int) -> Iterator[tuple[list[str], list[Column]]]:
        files = xmap_readers(self._file, paths.copy, threads, threads)
        yield paths, [joined(parts) for parts in zip(*(part for file in files() for part in file))]

    def preload_into_memory(self, thread_num: int | None = None) -> None:
        """Start reading the files. `wait_preload_done` waits for the end."""
        self._require_ready()
        if self._loaded not in (None, self.filelist):
            bugs.met("dataset_loads_again")
        if self._loaded is None or not bugs.is_on("dataset_loads_again"):
            load = partial(self._load, self.filelist, thread_num or self.thread_num)
            self._preloading = Prefetcher(load, 1)

    def wait_preload_done(self) -> None:
        """Wait until the files are read."""
        loading, self._preloading = self._preloading, None
        for self._loaded, columns in loading or ():  # noqa: B020
            self._columns = list(map(_as_kept, self._variables, columns))
            self._order = np.arange(len(columns[0].offsets) - 1 if columns else 0)

    def load_into_memory(self) -> None:
        """Read the files, in place of any data that it holds."""
        self.preload_into_memory()
        self.wait_preload_done()

    def release_memory(self) -> None:
        """Drop the data, so that other files can be loaded."""
        self._columns, self._order, self._loaded = [], np.arange(0), None

    def local_shuffle(self) -> None:
        """Put the lines in a new random order."""
        self._order = np.random.default_rng().permutation(self._order)

    def global_shuffle(self, fleet: Any = None, thread_num: int = 12) -> None:
        """Shuffle this worker's lines. None is sent to another worker."""
        if not bugs.met("global_shuffle"):
            self.local_shuffle()

    def get_memory_data_size(self, fleet: Any = None) -> int:
        """How many lines this process holds."""
        if fleet is not None and fleet.worker_num() > 1:
            refuse("Counting the lines of all workers", "leave out fleet for this worker's count")
        return len(self._order)

    get_shuffle_data_size = get_memory_data_size

    def _batches(self, threads: int) -> Iterator[Feed]:
        if self._loaded is None:
            raise invalid("the InMemoryDataset holds no data; call load_into_memory")
        for start in range(0, len(self._order), self._batch_size):
            rows = self._order[start : start + self._batch_size]
            yield as_feed(self._variables, (column.take(rows) for column in self._columns))

    def set_parse_ins_id(self, parse_ins_id: bool) -> None:
        """Whether a line starts with `1 ID`, which is skipped."""
        self.parse_ins_id = parse_ins_id

    def set_parse_content(self, parse_content: bool) -> None:
        """Whether `1 TEXT` comes next, which is skipped."""
        self.parse_content = parse_content

    def set_parse_logkey(self, parse_logkey: bool) -> None:
        """Whether `1 KEY` comes next, which is skipped."""
        self.parse_logkey = parse_logkey

    def set_merge_by_lineid(self, merge_size: int = 2) -> None:
        """Refused: Paddle's own packages only skip the id that starts each line."""
        if not bugs.is_on("merge_by_line_id"):
            refuse(
                "set_merge_by_lineid",
                "Paddle merged nothing. To skip the ids, use set_parse_ins_id",
            )
        self.parse_ins_id = True

    def set_queue_num(self, queue_num: int) -> None:
        """Has no effect: batches come from one queue."""

    def set_fleet_send_batch_size(self, fleet_send_batch_size: int = 1024) -> None:
        """Has no effect: no lines are sent to other workers."""

    def set_fleet_send_sleep_seconds(self, fleet_send_sleep_seconds: int = 0) -> None:
        """Has no effect: no lines are sent to other workers."""


def _as_kept(var: Any, column: Column) -> Column:
    kept = column.without_zeros() if var.lod_level else column
    drops_zeros = kept.values.size < column.values.size and bugs.met("dataset_keeps_zeros")
    return kept if drops_zeros else column


_NEED_PSLIB = """generate_local_tables_unlock get_pv_data_size postprocess_instance
    preprocess_instance set_current_phase set_enable_pv_merge set_feed_type
    set_generate_unique_feasigns set_merge_by_sid"""
for _name in _NEED_PSLIB.split():
    setattr(InMemoryDataset, _name, refused_function(_name, PSLIB))
BoxPSDataset = refused_class("BoxPSDataset", PSLIB)
FileInstantDataset = refused_class("FileInstantDataset", "its files are binary. Use a QueueDataset")


class DatasetFactory:
    """Makes data sets by the name of their class."""

    def create_dataset(self, datafeed_class: str = "QueueDataset") -> Any:
        """A new "QueueDataset" or "InMemoryDataset"."""
        kinds = (QueueDataset, InMemoryDataset, BoxPSDataset, FileInstantDataset)
        by_name = {kind.__name__: kind for kind in kinds}
        if datafeed_class not in by_name:
            near = suggestion(str(datafeed_class), by_name)
            raise invalid(f"there is no data set class {datafeed_class!r}.{near}")
        return by_name[datafeed_class]()
