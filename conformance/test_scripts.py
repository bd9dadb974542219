"""Whole legacy scripts, each against what real Paddle reported for it in NAME.expected."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from conformance.recorded_bugs import with_its_bugs

SCRIPTS = Path(__file__).parent / "scripts"
# Paddle leaves this result unwritten, so its recording holds memory from an earlier op.
UNDEFINED = {("shapes", "reduce_max every axis")}


def reports(script, folder, **variables):
    path = os.pathsep.join([str(SCRIPTS), str(SCRIPTS.parents[1])])
    with with_its_bugs("scripts", script.stem):
        env = {**os.environ, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", **variables}
    command = [sys.executable, "-m", "fluid_compat", "run", str(script)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line[3:]) for line in done.stdout.splitlines() if line.startswith("@@ ")]


def assert_as_recorded(script, found):
    expected = map(json.loads, script.with_suffix(".expected").read_text().splitlines())
    for want, got in zip(expected, found, strict=True):
        assert (got["name"], got["exact"]) == (want["name"], want["exact"])
        if (script.stem, want["name"]) not in UNDEFINED:
            bounds = {"rtol": want["rtol"], "atol": want["atol"]}
            np.testing.assert_allclose(got["close"], want["close"], err_msg=want["name"], **bounds)


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*/*.py")), ids=lambda path: path.stem)
def test_script(script, tmp_path):
    assert_as_recorded(script, reports(script, tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gumbel_softmax", "mask_as"])
def test_script_through_the_kernels(name, tmp_path):
    script = SCRIPTS / "core" / f"{name}.py"
    assert_as_recorded(script, reports(script, tmp_path, FLUID_COMPAT_KERNELS="interpret"))
