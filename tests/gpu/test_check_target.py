"""`make gpu-check` must work on the day that someone has a card."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_it_runs_at_toy_sizes_on_a_cpu(tmp_path):
    command = [sys.executable, "-m", "benchmarks.gpu", "--report", tmp_path / "report.md"]
    env = os.environ | {"JAX_PLATFORMS": "cpu"}
    subprocess.run(command, cwd=Path(__file__).parents[2], env=env, check=True, timeout=600)
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "No GPU" in report and report.count(" passed") == 2 and "| A toy BERT |" in report
