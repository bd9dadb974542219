"""Every op case once more with one of its sizes padded, wherever the runtime would pad it."""

import numpy as np
import pytest

from conformance.observe import observe
from conformance.recorded_bugs import with_its_bugs
from conformance.table import cases_of
from conformance.test_ops import CHOSEN, assert_same_values, recorded, sampled
from fluid_compat.runtime.padding import family as padding

CASES = [
    (family, case)
    for family in CHOSEN
    for case in cases_of(family)
    if case.inputs and not (case.raises or case.expect)
]


@pytest.mark.parametrize(("family", "case"), sampled(CASES, every=40))
def test_case_with_a_padded_size(family, case, monkeypatch):
    want = recorded(family)[case.name]["values"]
    monkeypatch.setenv("FLUID_COMPAT_TIER", "auto")
    monkeypatch.setattr(padding, "rounded_up", lambda size, _: size + 3)
    monkeypatch.setattr(padding, "blank", lambda shape, dtype: np.full(shape, poison(dtype), dtype))
    for changing in sorted(set(case.arrays()[0].shape) - {0, 1}):

        def note(self, env, changing=changing):
            self.pattern = tuple("n0" if n == changing else n for n in self._sizes(env))

        monkeypatch.setattr(padding.Family, "note", note)
        with with_its_bugs(family, case.name):
            assert_same_values(case, observe(case, known=want)["values"], want)


def poison(dtype):
    return {"f": np.nan, "i": 101}.get(dtype.kind, 1)
