import gc
import os

import pytest

# Tests neither read nor fill the user's compile cache.
os.environ["FLUID_COMPAT_CACHE"] = "off"
# JAX's caches grow to millions of objects here, and each full collection walks them all.
gc.set_threshold(100_000, 20, 100)


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run every Executor's steps on the GPU")
    parser.addoption("--every", type=int, default=1, metavar="N", help="run one test in N")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    items[:] = items[:: config.getoption("every")]


def pytest_configure(config):
    """Compiling is most of these tests' time. Scripts in subprocesses compile as users' do."""
    import jax

    from fluid_compat import fluid
    from fluid_compat.runtime import places, step, xla

    if config.getoption("gpu"):
        if not places.gpus():
            raise pytest.UsageError("--gpu needs a GPU, and JAX sees none")
        # The place stays a CPUPlace, since Paddle's recordings were made on one.
        step.device_of = lambda _: places.device_of(fluid.CUDAPlace(0))
        return
    jax.config.update("jax_disable_most_optimizations", True)
    xla.CPU_OPTIONS["xla_backend_optimization_level"] = 0
