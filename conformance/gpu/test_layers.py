"""Layers at the sizes where the choice of a library's kernel matters."""

import numpy as np
import pytest

from conformance.observe import fresh
from fluid_compat import fluid

L = fluid.layers


def run(build, *shape):
    with fresh() as (_, startup):
        x = fluid.data("x", shape)
        x.stop_gradient = False
        fetches = build(x)
        exe = fluid.Executor(fluid.CPUPlace())
        exe.run(startup)
        exe.run(feed={"x": np.ones(shape, "float32")}, fetch_list=fetches)


@pytest.mark.parametrize(
    "options",
    [
        {"filter_size": 4, "stride": 2, "padding": 1},
        {"filter_size": 2, "stride": 2},
        {"filter_size": 16, "stride": 8, "padding": 4},
        {"filter_size": 3, "stride": 2, "padding": 1, "output_size": 32},
        {"filter_size": [3, 5], "stride": [2, 3], "padding": [1, 0]},
        {"filter_size": 4, "stride": 2, "padding": 1, "data_format": "NHWC"},
    ],
    ids=str,
)
def test_a_strided_transposed_convolution_skips_its_zeros(compiled, options):
    run(lambda x: L.conv2d_transpose(x, 16, **options), 2, 16, 16, 16)
    assert compiled[-1].calls("__cudnn") == ["__cudnn$convBackwardInput"]


@pytest.mark.parametrize("groups", [2, 16])
def test_one_with_groups_reads_its_input_without_zeros(compiled, groups):
    run(lambda x: L.conv2d_transpose(x, 16, None, 4, 1, 2, groups=groups), 2, 16, 16, 16)
    (call,) = (line for line in compiled[-1].entry.splitlines() if "__cudnn$conv" in line)
    assert "window={size=2x2" in call and "lhs_dilate" not in call


def test_one_of_volumes_skips_them_too(compiled):
    run(lambda x: L.conv3d_transpose(x, 8, filter_size=2, stride=2), 2, 8, 8, 8, 8)
    assert compiled[-1].calls("__cudnn") == ["__cudnn$convBackwardInput"]


@pytest.mark.parametrize("groups", [1, 4, 32])
def test_a_convolution_and_its_gradients_go_to_cudnn(compiled, groups):
    def trained(x):
        loss = L.mean(L.square(L.conv2d(x, 32, 3, 2, 1, groups=groups, bias_attr=False)))
        fluid.optimizer.SGD(0.1).minimize(loss)
        return "x@GRAD"

    run(trained, 4, 32, 16, 16)
    assert len(compiled[-1].calls("__cudnn$conv")) == 3


def test_a_float32_product_goes_to_cublas_without_tf32(compiled):
    run(lambda x: L.fc(x, 512), 256, 512)
    (call,) = (line for line in compiled[-1].entry.splitlines() if "__cublas" in line)
    assert '"operand_precision":["HIGHEST","HIGHEST"]' in call


@pytest.mark.parametrize("divisor", ["a constant", "a tensor"])
def test_a_quotient_keeps_its_correction(compiled, divisor):
    """Without it, XLA gives a product with a reciprocal, or the GPU's approximate division."""
    y = {"a constant": lambda x: L.fill_constant([1], "float32", 41), "a tensor": L.exp}[divisor]
    run(lambda x: L.floor(L.elementwise_div(x, y(x))), 1024)
    assert "reduce-precision(" in compiled[-1].text and not compiled[-1].float64


def test_a_step_with_gumbel_softmax_holds_its_kernels(compiled):
    run(lambda x: fluid.gradients(L.square(L.gumbel_softmax(x)), x), 64, 1000)
    assert len(compiled[-1].calls("mosaic_gpu")) == 2
