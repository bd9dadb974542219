"""Both kernels and their gradients, through Mosaic GPU and ptxas."""

import jax
import jax.numpy as jnp
import pytest

from tests.kernels.calls import CALLS, CASES, kernel_count, with_gradient

from . import h100


@pytest.mark.parametrize(
    "name, dtype",
    [pytest.param(*each, marks=[] if each[1] == "float32" else pytest.mark.slow) for each in CASES],
)
def test_kernel(name, dtype):
    with jax.enable_x64(True):
        x = jax.ShapeDtypeStruct(CALLS[name][0], jnp.dtype(dtype))
        code = h100.Code.of(with_gradient(name, mode="gpu"), x)
    assert len(code.calls("mosaic_gpu")) == kernel_count(name, dtype)
    assert dtype == "float64" or not code.float64
    # A kernel that seemed to write to its input would have that input copied.
    writes_in_place = name in ("coo", "csr") and kernel_count(name, dtype) == 2
    assert code.entry.count("output_to_operand_aliasing") == writes_in_place
