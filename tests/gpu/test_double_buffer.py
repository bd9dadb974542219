"""Batches reach the GPU ahead of their steps. Without a GPU, the CPU device stands in for it."""

import jax
import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.runtime import feeding, staging

L = fluid.layers
pytestmark = pytest.mark.filterwarnings("ignore:JAX sees no GPU")
SIZES = [2, 2, 2, 3, 3]


@pytest.fixture
def sent(monkeypatch):
    """Whether each fed tensor was on a device already."""
    found, convert = [], feeding.Feeder.__call__

    def noted(feeder, given, *device):
        found.append(isinstance(given.value, jax.Array))
        return convert(feeder, given, *device)

    monkeypatch.setattr(feeding.Feeder, "__call__", noted)
    monkeypatch.setattr(staging, "gpus", lambda: True)
    return found


def batches():
    for number, size in enumerate(SIZES):
        yield [np.full((size, 1), 2**40 + number)]


def epoch(place, iterable, reader=batches, **options):
    x = fluid.data("x", [None, 1], "int64")
    loader = fluid.io.DataLoader.from_generator([x], 4, iterable=iterable, **options)
    loader.set_batch_generator(reader, place if iterable else None)
    exe, top = fluid.Executor(place), L.reduce_max(x)
    if iterable:
        return [exe.run(feed=feed, fetch_list=[top])[0].item() for feed in loader]
    loader.start()
    found = [exe.run(fetch_list=[top])[0].item() for _ in SIZES]
    with pytest.raises(fluid.core.EOFException):
        exe.run(fetch_list=[top])
    loader.reset()
    return found


@pytest.mark.parametrize("iterable", [True, False])
def test_batches_of_a_steady_shape_are_sent_ahead_in_order(sent, iterable):
    assert epoch(fluid.CUDAPlace(0), iterable) == [2**40 + number for number in range(5)]
    assert sent == [False, True, True, False, True]


@pytest.mark.parametrize(
    "place, buffered", [(fluid.CPUPlace(), True), (fluid.CUDAPlace(0), False)], ids=["cpu", "off"]
)
def test_otherwise_they_stay_on_the_host(sent, place, buffered):
    epoch(place, True, use_double_buffer=buffered)
    assert sent == [False] * 5


def test_the_generators_error_still_arrives(sent):
    def failing():
        yield from batches()
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        epoch(fluid.CUDAPlace(0), True, failing)
    assert len(sent) == 5
