"""The examples, against what Paddle 1.8.5 printed: `ENV/bin/python examples/X.py > X.txt`."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from conformance.recorded_bugs import with_its_bugs

HERE = Path(__file__).parent


def parsed(output):
    """Each step's two figures, then the translations and their scores."""
    lines = output.splitlines()
    steps = np.loadtxt([line for line in lines if line.startswith("step")], usecols=(3, 5))
    decoded = [line.split(" score ") for line in lines if not line.startswith("step")]
    return steps, [text for text, _ in decoded], [float(score) for _, score in decoded]


SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("stacked_lstm", "crf_tagger")]


@pytest.mark.parametrize("name", ["attention_translator", *SLOW])
def test_it_matches_paddle_step_for_step(name, capsys):
    with with_its_bugs("examples", name):
        runpy.run_path(str(HERE.parents[1] / "examples" / f"{name}.py"), run_name="__main__")
    got, sentences, scores = parsed(capsys.readouterr().out)
    want, paddles_sentences, paddles_scores = parsed(
        (HERE / "paddle_output" / f"{name}.txt").read_text()
    )
    assert sentences == paddles_sentences
    np.testing.assert_allclose(scores, paddles_scores, atol=2e-3)
    np.testing.assert_allclose(got[:, 0], want[:, 0], rtol=1e-3)
    np.testing.assert_array_equal(got[:, 1], want[:, 1])
