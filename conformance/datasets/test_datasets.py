"""`paddle.dataset` reads tiny archives as Paddle 1.8.5 did."""

import json

import numpy as np
import pytest

from conformance.datasets.readings import READINGS, RECORDING, observe
from conformance.recorded_bugs import with_its_bugs
from fluid_compat.paddle.dataset import movielens

RECORDED = json.loads(RECORDING.read_text())


def assert_same(got, want, tolerance):
    if isinstance(want, dict) and "array" in want:
        assert got["array"] == want["array"]
        np.testing.assert_allclose(got["values"], want["values"], rtol=1e-6, atol=tolerance)
    elif isinstance(want, list):
        assert len(got) == len(want)
        for pair in zip(got, want):
            assert_same(*pair, tolerance)
    else:
        assert got == want


@pytest.mark.parametrize("name", READINGS)
def test_data_set(name, tmp_path, monkeypatch):
    monkeypatch.setattr("urllib.request.urlopen", None)
    with with_its_bugs("datasets", name):
        got = observe(name, tmp_path)
    movielens._tables.cache_clear()
    # Releases of OpenCV round a resized pixel differently.
    assert_same(got["gives"], RECORDED[name]["gives"], 1.001 if name in ("flowers", "image") else 0)
    assert got["downloads"] == RECORDED[name]["downloads"]
