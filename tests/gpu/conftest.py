import os
import subprocess
import sys

import pytest

from conformance.observe import fresh
from fluid_compat import fluid
from fluid_compat.runtime import cuda


@pytest.fixture(autouse=True)
def fresh_programs():
    with fresh():
        yield


@pytest.fixture
def gpu():
    if not fluid.is_compiled_with_cuda():
        pytest.skip("needs an NVIDIA GPU")
    return fluid.CUDAPlace(0)


@pytest.fixture(params=["cpu", "gpu"])
def exe(request):
    on_gpu = request.param == "gpu"
    return fluid.Executor(request.getfixturevalue("gpu") if on_gpu else fluid.CPUPlace())


@pytest.fixture
def script(tmp_path):
    """Runs source under `fluid-compat run`, with none of the settings for GPUs but those given."""

    def run(source, *launcher, **variables):
        (path := tmp_path / "script.py").write_text(source)
        unset = ("JAX_PLATFORMS", *cuda.MEMORY_VARIABLES)
        env = {name: value for name, value in os.environ.items() if name not in unset} | variables
        command = [sys.executable, "-m", "fluid_compat", "run", *launcher, path]
        options = {"capture_output": True, "text": True, "timeout": 300}
        return subprocess.run(command, env=env, cwd=tmp_path, **options)

    return run
