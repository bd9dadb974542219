"""Each kernel is lowered for CUDA on any machine, and run where there is a GPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AbstractDevice, AbstractMesh, use_abstract_mesh

from fluid_compat.kernels import dispatch, gumbel_softmax, mask_as_coo, mask_as_csr

pytestmark = pytest.mark.filterwarnings("ignore:The Pallas Triton backend is deprecated")

KEY = jax.random.key(0)
H100 = AbstractDevice(device_kind="NVIDIA H100", num_cores=None, platform="cuda")
INDICES = np.array([[4, 0, 4, 2], [1, 2, 1, 0]])
CROWS, COLS = np.array([0, 0, 2, 3, 0, 1, 1, 1]), np.array([4, 1, 0, 2])

CALLS = {
    "short rows": ((1031, 2), lambda x, **mode: gumbel_softmax(x, KEY, 0.5, True, **mode)),
    "long rows": ((3, 250_000), lambda x, **mode: gumbel_softmax(x, KEY, 0.5, **mode)),
    "middle axis": ((3, 67, 33), lambda x, **mode: gumbel_softmax(x, KEY, 2.0, True, 1, **mode)),
    "coo": ((5, 3, 7), lambda x, **mode: mask_as_coo(x, INDICES, **mode)),
    "csr": ((2, 3, 5), lambda x, **mode: mask_as_csr(x, CROWS, COLS, **mode)),
}
TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-4, "float64": 1e-10}
CASES = [(name, dtype) for name in CALLS for dtype in TOLERANCE]
CASES += [("coo", dtype) for dtype in ("bool", "int8", "uint8", "int16", "int32", "int64")]


def with_gradient(name, **mode):
    def run(x):
        if not jnp.issubdtype(x.dtype, jnp.floating):
            return (CALLS[name][1](x, **mode),)
        out, pull = jax.vjp(lambda x: CALLS[name][1](x, **mode), x)
        return out, pull(out)[0]

    return jax.jit(run)


def kernels_in(name, dtype, platform, **mode):
    x = jax.ShapeDtypeStruct(CALLS[name][0], jnp.dtype(dtype))
    with jax.enable_x64(True), use_abstract_mesh(AbstractMesh((), (), abstract_device=H100)):
        lowered = with_gradient(name, **mode).trace(x).lower(lowering_platforms=(platform,))
    lines = lowered.as_text().splitlines()
    return sum("custom_call" in line and "triton" in line for line in lines)


@pytest.mark.parametrize("name, dtype", CASES)
def test_lowers_for_cuda(name, dtype):
    assert kernels_in(name, dtype, "cuda", mode="gpu") == (2 if dtype in TOLERANCE else 1)


@pytest.mark.parametrize(
    "setting, platform, kernels", [("", "cuda", 2), ("", "cpu", 0), ("reference", "cuda", 0)]
)
def test_a_machine_with_a_gpu_picks_by_platform(monkeypatch, setting, platform, kernels):
    monkeypatch.setattr(dispatch, "has_kernel_device", lambda: True)
    monkeypatch.setenv("FLUID_COMPAT_KERNELS", setting)
    assert kernels_in("short rows", "float32", platform) == kernels


def test_the_environment_turns_the_interpreter_on(monkeypatch):
    monkeypatch.setenv("FLUID_COMPAT_KERNELS", "interpret")
    traced = jax.make_jaxpr(with_gradient("coo"))(np.zeros((5, 3, 7), "float32"))
    assert str(traced).count("pallas_call") == 2


@pytest.mark.skipif(not dispatch.has_kernel_device(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("name, dtype", CASES)
def test_matches_reference_on_a_gpu(name, dtype):
    x = (np.random.default_rng(0).random(CALLS[name][0]) * 4).astype(jnp.dtype(dtype))
    with jax.enable_x64(True):
        found, expected = (with_gradient(name, mode=mode)(x) for mode in ("gpu", "reference"))
    for ours, theirs in zip(found, expected):
        ours, theirs = np.asarray(ours, "float64"), np.asarray(theirs, "float64")
        np.testing.assert_allclose(ours, theirs, atol=TOLERANCE.get(dtype, 0) * abs(theirs).max())
