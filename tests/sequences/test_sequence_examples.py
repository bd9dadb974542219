"""The examples, against what Paddle 1.8.5 printed: `ENV/bin/python examples/X.py > X.txt`."""

import runpy
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["stacked_lstm", "crf_tagger"])
def test_it_matches_paddle_step_for_step(name, capsys):
    runpy.run_path(str(HERE.parents[1] / "examples" / f"{name}.py"), run_name="__main__")
    got = np.loadtxt(capsys.readouterr().out.splitlines(), usecols=(3, 5))
    want = np.loadtxt(HERE / "paddle_output" / f"{name}.txt", usecols=(3, 5))
    np.testing.assert_allclose(got[:, 0], want[:, 0], rtol=1e-3)
    np.testing.assert_array_equal(got[:, 1], want[:, 1])
