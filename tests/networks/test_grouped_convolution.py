"""Grouped convolutions on the CPU, which joins many narrow groups into fewer."""

import re

import jax
import numpy as np
import pytest

from fluid_compat.ops import lookup


def by_formula(x, kernel, slope, groups):
    """A 3 x 3 convolution without padding, and the gradients of its product with `slope`."""
    x5, slope5 = (each.reshape(len(each), groups, -1, *each.shape[2:]) for each in (x, slope))
    kernel5 = kernel.reshape(groups, -1, *kernel.shape[1:])
    out, d_x, d_kernel = map(np.zeros_like, (slope5, x5, kernel5))
    for i, j in np.ndindex(3, 3):
        window = np.s_[..., i : i + slope.shape[2], j : j + slope.shape[3]]
        out += np.einsum("ngchw,goc->ngohw", x5[window], kernel5[..., i, j])
        d_x[window] += np.einsum("ngohw,goc->ngchw", slope5, kernel5[..., i, j])
        d_kernel[..., i, j] = np.einsum("ngchw,ngohw->goc", x5[window], slope5)
    return out.reshape(slope.shape), d_x.reshape(x.shape), d_kernel.reshape(kernel.shape)


@pytest.mark.parametrize(
    ("groups", "inputs", "outputs", "convolutions"), [(32, 4, 4, 4), (6, 2, 3, 1), (10, 12, 1, 5)]
)
def test_each_group_reads_only_its_own_channels(groups, inputs, outputs, convolutions):
    shapes = (
        (2, groups * inputs, 5, 4),
        (groups * outputs, inputs, 3, 3),
        (2, groups * outputs, 3, 2),
    )
    random = np.random.RandomState(0)
    x, kernel, slope = (random.randint(-3, 4, shape).astype("float32") for shape in shapes)

    @jax.jit
    def convolve(x, kernel):
        return lookup("conv2d").function(x, kernel, groups=groups)

    out, pull_back = jax.vjp(convolve, x, kernel)
    for got, want in zip((out, *pull_back(slope)), by_formula(x, kernel, slope, groups)):
        np.testing.assert_array_equal(got, want)
    code = convolve.trace(x, kernel).lower(lowering_platforms=("cpu",)).as_text()
    assert code.count("stablehlo.convolution") == convolutions + 1  # for inputs that are not finite


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU has other layouts")
def test_xla_lays_out_the_gradients_for_its_library():
    convolve = jax.jit(lambda x, kernel: lookup("conv2d").function(x, kernel, groups=2))
    x, kernel = np.ones((2, 8, 5, 5), "float32"), np.ones((8, 4, 3, 3), "float32")
    slopes = jax.jit(jax.grad(lambda *given: (convolve(*given) ** 2).sum(), (0, 1)))
    code = slopes.lower(x, kernel).compile().as_text()
    assert set(re.findall(r"dim_labels=([\w>-]+)", code)) == {"b01f_01io->b01f"}
