"""Install the built wheel with its oldest or its newest dependencies, and use it as a user would.

    python tests/installed.py oldest|newest

`make test-install` runs both. It needs a package index.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODEL = ROOT / "conformance/scripts/files/data/conv_combined"
KERNELS = """
import jax, numpy as np
from jax.sharding import AbstractDevice, AbstractMesh, use_abstract_mesh
from fluid_compat.kernels import gumbel_softmax, mask_as_csr

def both(x, mode):
    sample = gumbel_softmax(x, jax.random.key(0), mode=mode)
    return mask_as_csr(sample, np.array([0, 1, 3]), np.array([4, 0, 2]), mode=mode).sum()

x, step = np.eye(2, 5, dtype="float32"), jax.jit(jax.grad(both), static_argnums=1)
np.testing.assert_allclose(step(x, "interpret"), step(x, "reference"), atol=1e-6)
gpu = AbstractDevice(device_kind="NVIDIA H100", num_cores=None, platform="cuda")
with use_abstract_mesh(AbstractMesh((), (), abstract_device=gpu)):
    assert "mosaic_gpu" in step.trace(x, "gpu").lower(lowering_platforms=("cuda",)).as_text()
"""
VERSIONS = "import flax, jax, sys; print(sys.version.split()[0], jax.__version__, flax.__version__)"


def oldest_pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    bounds = (re.match(r"([\w-]+)>=([\d.]+)", each) for each in project["dependencies"])
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound]


def main(end):
    pins = {"oldest": oldest_pins(), "newest": []}[end]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / "env", with_pip=True)

        def python(*arguments):
            subprocess.run([folder / "env/bin/python", *arguments], cwd=folder, check=True)

        # From a copy, since setuptools would put the stale files of an earlier build in the wheel.
        shutil.copytree(ROOT / "fluid_compat", folder / "source/fluid_compat")
        for file in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / file, folder / "source")
        python("-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "dist", "./source")
        (wheel,) = (folder / "dist").iterdir()
        python("-m", "pip", "install", "--quiet", f"{wheel}[examples]", *pins)
        python("-m", "fluid_compat", "run", ROOT / "examples/digits.py")
        python("-m", "fluid_compat", "port", MODEL, "-o", "ported")
        python("-m", "fluid_compat", "export", MODEL, "-o", "exported")
        python("-c", KERNELS)
        print(f"The {end} set works. Python, JAX and Flax:", flush=True)
        python("-c", VERSIONS)


if __name__ == "__main__":
    main(*sys.argv[1:])
