"""Every op case once more with one of its sizes as a symbol: interpreted, and padded with NaN."""

import numpy as np
import pytest

from conformance.observe import observe
from conformance.recorded_bugs import with_its_bugs
from conformance.table import cases_of
from conformance.test_ops import CHOSEN, assert_same_values, recorded, sampled
from conformance.ways import forced
from fluid_compat import fluid

CASES = [
    (family, case)
    for family in CHOSEN
    for case in cases_of(family)
    if case.inputs and not (case.raises or case.expect)
]


def check_each_size(family, case, way, monkeypatch):
    want, first = recorded(family)[case.name]["values"], case.inputs[0]
    sizes = set(case.arrays()[0].shape[bool(first.lod) :])
    sizes |= {len(first.lod[0])} if first.lod else set()
    for changing in sorted(sizes - {0, 1}):
        with forced(monkeypatch, way, changing), with_its_bugs(family, case.name):
            assert_same_values(case, observe(case, known=want)["values"], want)


@pytest.mark.parametrize(("family", "case"), sampled(CASES, every=8))
def test_case_interpreted_with_a_symbolic_size(family, case, monkeypatch):
    check_each_size(family, case, "interpreted", monkeypatch)


@pytest.mark.parametrize(("family", "case"), sampled(CASES, every=40))
def test_case_with_a_padded_size(family, case, monkeypatch):
    check_each_size(family, case, "padded", monkeypatch)


@pytest.mark.parametrize("way", ["interpreted", "padded"])
def test_common_ops_take_symbols(way, monkeypatch):
    """The tests above would pass if every op refused, and so ran on exact sizes."""
    x = np.arange(15, dtype="float32").reshape(5, 3)
    with fluid.program_guard(fluid.Program()), forced(monkeypatch, way, 5) as refusals:
        out = fluid.layers.reduce_mean(fluid.layers.softmax(fluid.data("x", [None, 3]), axis=0), 0)
        (found,) = fluid.Executor(fluid.CPUPlace()).run(feed={"x": x}, fetch_list=[out])
    assert not refusals and found == pytest.approx(0.2)
