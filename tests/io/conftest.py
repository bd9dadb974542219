from pathlib import Path

import numpy as np
import pytest

from fluid_compat import fluid

SAMPLES = Path(__file__).parents[1] / "formats" / "samples"


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    """New default programs, names and Scope, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    with (
        fluid.program_guard(fluid.Program(), fluid.Program()),
        fluid.unique_name.guard(),
        fluid.scope_guard(fluid.Scope()),
    ):
        yield


@pytest.fixture
def exe():
    return fluid.Executor(fluid.CPUPlace())


@pytest.fixture
def samples():
    """The files that Paddle 1.8.5 wrote. Do not write here."""
    return SAMPLES


@pytest.fixture
def x():
    """The input for which Paddle recorded `outputs`."""
    return np.linspace(-1, 1, 6, dtype="float32").reshape(2, 3)


@pytest.fixture
def outputs():
    """Paddle's output with the saved weights, and after one more update."""
    return np.load(SAMPLES / "outputs.npy")
