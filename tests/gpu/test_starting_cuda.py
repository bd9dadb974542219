"""What happens when CUDA starts, and when it does not. A stand-in plug-in plays the failures."""

import ast
import os

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.runtime import cuda

PLUGIN = """
import jax.extend.backend
from jax._src import hardware_utils

def fail():
    raise RuntimeError("the planted reason")

def initialize():
    hardware_utils.has_visible_nvidia_gpu = lambda: True
    {}
"""
FAILURES = {
    "its libraries": "fail()",
    "its client": "jax.extend.backend.register_backend_factory('cuda', fail, fail_quietly=False)",
}
STEP = """
import paddle.fluid as fluid
one = fluid.layers.ones([1], "float32")
print(fluid.Executor(fluid.CPUPlace()).run(fetch_list=[one])[0])
print(fluid.Executor({}).run(fetch_list=[one])[0])
"""
OPTIONS = "import jax, paddle.fluid as fluid\n{}\nprint(jax.config.jax_pjrt_client_create_options)"


@pytest.fixture
def plugin(tmp_path):
    """Returns the environment in which a plug-in with this `initialize` is installed."""
    if cuda.is_installed():
        pytest.skip("the real plug-in would start beside the stand-in")

    def install(statement="pass"):
        (tmp_path / "jax_plugins").mkdir()
        (tmp_path / "jax_plugins" / "xla_cuda13.py").write_text(PLUGIN.format(statement))
        return {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}

    return install


@pytest.mark.parametrize("failure, place", [*zip(FAILURES, ["fluid.CUDAPlace(0)", ""])])
def test_a_failure_to_start_is_an_error_with_its_reason(script, plugin, failure, place):
    done = script(STEP.format(place), **plugin(FAILURES[failure]))
    error = done.stderr[done.stderr.index("FluidError: CUDA did not start") :]
    assert "the planted reason" in error and "JAX_PLATFORMS=cpu" in error and "line 5" in error
    assert (done.returncode, done.stdout) == (1, "[1.]\n")  # the CPUPlace ran


@pytest.mark.parametrize("choice", [{"JAX_PLATFORMS": "cpu"}, {"CUDA_VISIBLE_DEVICES": ""}])
def test_a_user_may_choose_the_cpu(script, plugin, choice):
    done = script(STEP.format("fluid.CUDAPlace(0)"), **plugin("fail()"), **choice)
    assert done.stdout == "[1.]\n[1.]\n" and "CUDAPlace runs on the CPU" in done.stderr


@pytest.mark.parametrize(
    "variables, statement, expected",
    [
        ({}, "", ("default", False, 1.0)),
        ({"FLAGS_fraction_of_gpu_memory_to_use": "0.01"}, "", ("default", False, 1.0)),
        (
            {"FLAGS_allocator_strategy": "naive_best_fit"},
            "fluid.set_flags({'FLAGS_fraction_of_gpu_memory_to_use': 0.3})",
            ("cuda_async", True, 0.3),
        ),
        ({"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.5"}, "", ()),
    ],
)
def test_paddles_flags_choose_the_allocator(script, plugin, variables, statement, expected):
    done = script(OPTIONS.format(statement), **plugin(), **variables)
    names = ("allocator", "preallocate", "memory_fraction")
    assert (ast.literal_eval(done.stdout) or {}) == dict(zip(names, expected))


@pytest.mark.parametrize(
    "name, value", [("allocator_strategy", "best"), ("fraction_of_gpu_memory_to_use", 1.5)]
)
def test_a_bad_flag_is_refused_by_name(name, value):
    before = fluid.get_flags(f"FLAGS_{name}")
    with pytest.raises(ValueError, match=f"FLAGS_{name} must be"):
        fluid.set_flags({f"FLAGS_{name}": value})
    assert fluid.get_flags(f"FLAGS_{name}") == before


HELD = """
import ctypes, jax, jax.numpy as jnp, paddle.fluid as fluid
driver, sizes = ctypes.CDLL("libcuda.so.1"), [ctypes.c_size_t(), ctypes.c_size_t()]
device, context = ctypes.c_int(), ctypes.c_void_p()
driver.cuInit(0), driver.cuDeviceGet(ctypes.byref(device), 0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
def free():
    driver.cuCtxSetCurrent(context), driver.cuMemGetInfo_v2(*map(ctypes.byref, sizes))
    return sizes[0].value / sizes[1].value
before = free()
fluid.Executor(fluid.CUDAPlace(0)).run(fetch_list=[fluid.layers.ones([1], "float32")])
print(before - free())
jnp.zeros((int({} * sizes[1].value) >> 20, 1 << 20), "uint8").block_until_ready()
"""


@pytest.mark.slow  # it needs the card to itself
@pytest.mark.parametrize(
    "strategy, held, used", [("auto_growth", 0, 0.8), ("naive_best_fit", 0.2, 0.4)]
)
def test_a_card_is_taken_as_paddle_took_it(gpu, script, strategy, held, used):
    flags = {"FLAGS_allocator_strategy": strategy, "FLAGS_fraction_of_gpu_memory_to_use": "0.2"}
    done = script(HELD.format(used), **flags)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(held, abs=0.05)


def test_a_predictor_starts_with_the_pool_that_it_asks_for(gpu, script):
    done = script("""
import jax, paddle.fluid as fluid
out = fluid.layers.scale(fluid.data("x", [1]))
fluid.io.save_inference_model("model", ["x"], [out], fluid.Executor(fluid.CPUPlace()))
config = fluid.core.AnalysisConfig("model")
config.enable_use_gpu(500)
fluid.core.create_paddle_predictor(config)
stats = jax.local_devices()[0].memory_stats()
print(stats["pool_bytes"] >> 20, stats["bytes_in_use"] >> 20)
""")
    pool, in_use = map(int, done.stdout.split())
    assert 500 <= pool < 1100 and in_use == 0


@pytest.mark.parametrize("tier", ["auto", "op"])
def test_deterministic_steps_repeat_bit_for_bit(gpu, monkeypatch, request, tier):
    monkeypatch.setenv("FLUID_COMPAT_TIER", tier)
    # Many rows add to each of a few, which a GPU otherwise does with atomics, in any order.
    rows = fluid.embedding(fluid.data("ids", [None], "int64"), [4, 8], param_attr="table")
    fluid.backward.append_backward(fluid.layers.reduce_sum(rows * fluid.data("x", [None, 8])))
    random, exe = np.random.default_rng(0), fluid.Executor(gpu)
    feed = {"ids": random.integers(0, 4, 20_000), "x": random.standard_normal((20_000, 8), "f")}
    exe.run(fluid.default_startup_program())

    def outcomes():
        return {exe.run(feed=feed, fetch_list=["table@GRAD"])[0].tobytes() for _ in range(8)}

    assert len(outcomes()) > 1
    request.addfinalizer(lambda: fluid.set_flags({"FLAGS_cudnn_deterministic": False}))
    fluid.set_flags({"FLAGS_cudnn_deterministic": True})
    assert len(outcomes()) == 1
