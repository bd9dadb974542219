import itertools
import multiprocessing
import os
import random
import subprocess
import sys
import threading

import numpy as np
import pytest

from fluid_compat.paddle import compat, reader
from fluid_compat.paddle.batch import batch
from fluid_compat.paddle.reader.prefetch import Prefetcher

CONCURRENT = {
    "buffered": lambda source: reader.buffered(source, 2),
    "xmap": lambda source: reader.xmap_readers(lambda x: x, source, 3, 2),
    "multiprocess": lambda source: reader.multiprocess_reader([source], queue_size=2),
}


def count(n):
    return lambda: iter(range(n))


def test_results_are_those_that_paddle_printed():
    random.seed(1)
    assert list(reader.shuffle(count(10), 4)()) == [3, 0, 2, 1, 7, 5, 4, 6, 8, 9]
    assert list(reader.shuffle(count(3), 0)()) == [0, 1, 2]
    assert list(reader.chain(count(2), count(1))()) == [0, 1, 0]
    assert list(reader.compose(count(2), lambda: [(1, 2), [3]])()) == [(0, 1, 2), (1, [3])]
    assert list(reader.compose(count(2), count(3), check_alignment=False)()) == [(0, 0), (1, 1)]
    assert list(reader.map_readers(lambda a, b: a + b, count(2), count(3))()) == [0, 2]
    assert [list(reader.firstn(count(3), n)()) for n in (2, -1)] == [[0, 1], [0, 1, 2]]
    assert list(batch(count(3), 2.0)()) == [[0, 1], [2]]
    assert list(batch(count(3), 2, drop_last=True)()) == [[0, 1]]
    assert [compat.round(2.5), compat.round(-2.5), compat.round(1.25, 1)] == [3, -3, 1.3]
    assert compat.to_text([b"a", 3]) == ["a", 3] and compat.to_bytes({"a"}) == {b"a"}


def test_cache_reads_its_source_once():
    source = iter(range(3))
    cached = reader.cache(lambda: source)
    assert list(cached()) == list(cached()) == [0, 1, 2]


def test_misuse_is_explained():
    with pytest.raises(reader.ComposeNotAligned):
        list(reader.compose(count(2), count(3))())
    with pytest.raises(ValueError, match="at least 1"):
        batch(count(2), 0)
    with pytest.raises(TypeError, match=r"not `reader\(\)`"):
        batch(count(2)(), 2)()


@pytest.mark.parametrize("name", CONCURRENT)
def test_an_exception_arrives_after_the_samples_before_it(name):
    def failing():
        yield from range(5)
        raise KeyError("label")

    samples = CONCURRENT[name](failing)()
    assert list(itertools.islice(samples, 5)) == list(range(5))
    with pytest.raises(KeyError, match="label"):
        next(samples)


def test_xmap_maps_in_parallel_and_passes_on_the_mapper_s_exception():
    together = threading.Barrier(3, timeout=60)

    def mapper(x):
        together.wait()
        return 6 // (5 - x)

    samples = reader.xmap_readers(mapper, count(6), 3, 1, order=True)()
    assert list(itertools.islice(samples, 5)) == [1, 1, 2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(samples)


def test_multiprocess_reader_merges_and_notices_a_death():
    readers = [lambda: [(np.ones(2), 0)], lambda: [(np.ones(2), 1), (np.ones(2), 2)]]
    assert sorted(label for _, label in reader.multiprocess_reader(readers)()) == [0, 1, 2]
    with pytest.raises(RuntimeError, match="died"):
        list(reader.multiprocess_reader([lambda: os._exit(1)])())


def test_a_reader_in_a_process_may_have_children():
    def pooled():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            yield from pool.map(abs, [-1, -2])

    assert list(reader.multiprocess_reader([pooled])()) == [1, 2]


def test_a_prefetcher_runs_ahead_by_its_capacity_and_ends_when_dropped():
    made, ahead, ended = [], threading.Event(), threading.Event()

    def endless():
        try:
            for item in itertools.count():
                made.append(item)
                if item == 3:
                    ahead.set()
                yield item
        finally:
            ended.set()

    prefetcher = Prefetcher(endless, 3)
    assert ahead.wait(60) and prefetcher.ready() == 3
    del prefetcher
    assert ended.wait(60) and made == [0, 1, 2, 3]


def test_abandoned_readers_do_not_hold_up_the_exit():
    script = """
import itertools, threading
from fluid_compat.paddle import reader

def stuck():
    yield 1
    threading.Event().wait()

kept = [
    reader.multiprocess_reader([stuck, itertools.count])(),
    reader.buffered(stuck, 2)(),
    reader.buffered(itertools.count, 2)(),
    reader.xmap_readers(lambda x: x and threading.Event().wait(), itertools.count, 2, 2)(),
]
for samples in kept:
    next(samples)
"""
    done = subprocess.run([sys.executable, "-c", script], timeout=120, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
