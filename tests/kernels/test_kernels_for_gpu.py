"""Which code runs where. Each kernel is lowered for CUDA on any machine, and run on a GPU."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AbstractDevice, AbstractMesh, use_abstract_mesh

from fluid_compat import devices
from fluid_compat.kernels import dispatch, gumbel_softmax, mask_as_coo
from tests.kernels.calls import CALLS, CASES, INDICES, KEY, TOLERANCE, kernel_count, with_gradient

H100 = AbstractDevice(device_kind="NVIDIA H100", num_cores=None, platform="cuda")
on_a_gpu = pytest.mark.skipif(bool(dispatch.unfit_device()), reason="needs a GPU for the kernels")


@pytest.fixture
def card(monkeypatch):
    """Makes the kernels believe that the device is this GPU, and explain what they choose."""

    def install(kind="NVIDIA H100", capability="9.0"):
        facts = {"platform": "gpu", "device_kind": kind, "compute_capability": capability}
        monkeypatch.setattr(devices, "tuning_target", lambda: types.SimpleNamespace(**facts))

    monkeypatch.setenv("FLUID_COMPAT_EXPLAIN", "1")
    monkeypatch.setattr(dispatch, "_explained", set())
    with jax.make_user_context()(object()):  # so that no other test shares these traces
        yield install


def kernels_in(name, dtype, platform, **mode):
    x = jax.ShapeDtypeStruct(CALLS[name][0], jnp.dtype(dtype))
    with jax.enable_x64(True), use_abstract_mesh(AbstractMesh((), (), abstract_device=H100)):
        lowered = with_gradient(name, **mode).trace(x).lower(lowering_platforms=(platform,))
    return lowered.as_text().count("custom_call @mosaic_gpu")


@pytest.mark.parametrize("name", CALLS)
def test_lowers_for_cuda(name):
    assert kernels_in(name, "float32", "cuda", mode="gpu") == kernel_count(name, "float32")


@pytest.mark.parametrize(
    "gpu, setting, platform, kernels, said",
    [
        ((), "", "cuda", 2, "its Mosaic GPU kernel, because it serves NVIDIA H100"),
        ((), "", "cpu", 0, "its Mosaic GPU kernel"),
        ((), "reference", "cuda", 0, "its XLA reference, because the mode is 'reference'"),
        (("Tesla T4", "7.5"), "", "cuda", 0, "its XLA reference, because Tesla T4 has compute"),
        (("AMD MI300", "gfx942"), "", "cuda", 0, "its XLA reference, because the device (AMD"),
    ],
)
def test_the_choice_is_explained(card, monkeypatch, capsys, gpu, setting, platform, kernels, said):
    card(*gpu)
    monkeypatch.setenv("FLUID_COMPAT_KERNELS", setting)
    assert kernels_in("short rows", "float32", platform) == kernels
    lines = capsys.readouterr().err
    assert f"gumbel_softmax runs {said}" in lines and f"gumbel_softmax_grad runs {said}" in lines


def test_what_a_kernel_does_not_serve_gets_the_reference(card, capsys):
    card()
    x = np.arange(15).reshape(5, 3) * 1j
    np.testing.assert_array_equal(mask_as_coo(x, INDICES, mode="gpu"), x[*INDICES])
    assert "mask_as runs its XLA reference, because Mosaic GPU has no" in capsys.readouterr().err


def test_a_portable_trace_holds_no_kernel_and_explains_nothing(card, capsys):
    card()
    with dispatch.portable(True):
        assert kernels_in("csr", "float32", "cuda") == 0
    assert capsys.readouterr().err == ""
    assert kernels_in("csr", "float32", "cuda") == 2


def test_the_environment_turns_the_interpreter_on(monkeypatch):
    monkeypatch.setenv("FLUID_COMPAT_KERNELS", "interpret")
    traced = jax.make_jaxpr(with_gradient("coo"))(np.zeros((5, 3, 7), "float32"))
    assert str(traced).count("pallas_call") == 2


@on_a_gpu
@pytest.mark.parametrize("name, dtype", CASES)
def test_matches_reference_on_a_gpu(name, dtype):
    x = (np.random.default_rng(0).random(CALLS[name][0]) * 4).astype(jnp.dtype(dtype))
    with jax.enable_x64(True):
        found, expected = (with_gradient(name, mode=mode)(x) for mode in ("gpu", "reference"))
    for ours, theirs in zip(found, expected):
        ours, theirs = np.asarray(ours, "float64"), np.asarray(theirs, "float64")
        np.testing.assert_allclose(ours, theirs, atol=TOLERANCE.get(dtype, 0) * abs(theirs).max())


@on_a_gpu
@pytest.mark.parametrize("length", [5, 1000, 9000])
@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize("temperature", [1e-30, 1.0])
def test_extreme_logits_match_on_a_gpu(length, hard, temperature):
    x = np.zeros((5, length), "float32")
    x[0, :-1], x[1], x[2, 3], x[3, -2], x[4, 1] = -np.inf, -np.inf, np.nan, np.inf, 3e38
    found, expected = (
        gumbel_softmax(x, KEY, temperature, hard, mode=mode) for mode in ("gpu", "reference")
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
