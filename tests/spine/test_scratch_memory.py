"""What the C allocator is told about a step's scratch block."""

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.runtime import memory


@pytest.fixture
def told(monkeypatch):
    settings = {}

    def mallopt(name, value):
        settings[name] = value
        return 1

    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    monkeypatch.setattr(memory, "_from_libc", {"mallopt": mallopt}.get)
    monkeypatch.setattr(memory, "_largest_reused", memory.GLIBC_REUSES_UP_TO)
    for name in ("GLIBC_TUNABLES", "MALLOC_MMAP_MAX_", "MALLOC_TRIM_THRESHOLD_"):
        monkeypatch.delenv(name, raising=False)
    return settings


def run_with_square_scratch(side):
    with fluid.program_guard(fluid.Program()):
        x = fluid.data("x", [side, 2])
        square = fluid.layers.matmul(x, x, transpose_y=True)
        mixed = fluid.layers.matmul(square + fluid.layers.reverse(square, 0), x)
        (found,) = fluid.Executor(fluid.CPUPlace()).run(
            feed={"x": np.ones((side, 2), "float32")}, fetch_list=[mixed]
        )
    assert (found == 4 * side).all()


def test_the_threshold_rises_to_the_largest_block(told):
    run_with_square_scratch(64)
    assert not told
    run_with_square_scratch(4096)
    threshold = told[memory.M_MMAP_THRESHOLD]
    assert threshold > 4096 * 4096 * 4 and told[memory.M_TRIM_THRESHOLD] == 2 * threshold
    run_with_square_scratch(3072)
    assert told[memory.M_MMAP_THRESHOLD] == threshold


@pytest.mark.parametrize(
    "name, value", [("MALLOC_TRIM_THRESHOLD_", "0"), ("GLIBC_TUNABLES", "glibc.malloc.mmap_max=9")]
)
def test_the_users_own_settings_stand(told, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    run_with_square_scratch(4096)
    assert not told
