"""Quantization and the contrib decoders give what Paddle 1.8.5 gave."""

import numpy as np
import pytest

from conformance.recorded_bugs import with_its_bugs
from tests.surface import scenarios


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (" " in n)) for n in scenarios.SCENARIOS]
)
def test_scenario(name):
    with with_its_bugs("scenarios", name):
        found = scenarios.results(name)
    with np.load(scenarios.RECORDING) as recorded:
        assert sorted(found) == sorted(key for key in recorded if key.startswith(f"{name}: "))
        for key, value in found.items():
            if value.dtype.kind == "f":
                np.testing.assert_allclose(
                    value, recorded[key], 1e-4, 1e-6, err_msg=key, strict=True
                )
            else:
                np.testing.assert_array_equal(value, recorded[key], key, strict=True)


@pytest.mark.slow
def test_a_resumed_compressor_ends_where_paddles_unbroken_run_does(exe, tmp_path):
    found = scenarios.compressed(exe, tmp_path, runs=(2, 3))["out"]
    with np.load(scenarios.RECORDING) as recorded:
        np.testing.assert_allclose(found, recorded["compressed: out"], 1e-4)
