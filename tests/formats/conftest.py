import shutil
from pathlib import Path

import numpy as np
import pytest

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def samples(tmp_path):
    """A copy of the files that Paddle 1.8.5 wrote, under an awkward path."""
    return shutil.copytree(SAMPLES, tmp_path / "我的 models [1]")


@pytest.fixture
def state():
    """The values in those files, as Paddle's Scope held them."""
    return dict(np.load(SAMPLES / "state.npz"))
