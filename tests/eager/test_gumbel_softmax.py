import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fluid_compat
from fluid_compat import fluid, paddle

F = paddle.nn.functional
LOGITS, WEIGHTS = np.random.default_rng(0).normal(size=(2, 40, 5)).astype("float32")


def softmax_gradient(soft):
    return soft * (WEIGHTS - (soft * WEIGHTS).sum(1, keepdims=True))


def run(fetches, **feed):
    return fluid.Executor(fluid.CPUPlace()).run(feed=feed, fetch_list=fetches)


def test_hard_is_the_soft_samples_one_hot_with_its_gradient():
    samples = []
    for hard in (False, True):
        paddle.seed(5)
        x = paddle.to_tensor(LOGITS, stop_gradient=False)
        y = F.gumbel_softmax(x, 4.0, hard)
        y.backward(paddle.to_tensor(WEIGHTS))
        samples.append(y.numpy())
        assert_allclose(x.grad, softmax_gradient(samples[0]) / 4.0, atol=1e-6)
    assert_array_equal(samples[1], np.eye(5)[samples[0].argmax(1)])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_dtypes_at_a_tiny_temperature(dtype):
    x = paddle.to_tensor(LOGITS, dtype, stop_gradient=False)
    y = F.gumbel_softmax(x, 1e-6, axis=0)
    y.backward()
    assert y.dtype == x.grad.dtype == getattr(paddle, dtype)
    assert_array_equal(y.numpy().astype(float).max(0), 1)
    assert np.isfinite(x.grad.numpy().astype(float)).all()


@pytest.mark.parametrize("shape", [[0, 3], [3, 0], []])
def test_empty_and_scalar_logits_are_as_in_paddle(shape):
    assert_array_equal(
        F.gumbel_softmax(paddle.zeros(shape)).numpy(), np.ones(shape, "f"), strict=True
    )


def test_annealing_compiles_nothing(compilations):
    x = paddle.to_tensor(LOGITS)
    F.gumbel_softmax(x, 1.0)
    compilations.clear()
    F.gumbel_softmax(x, 0.9)
    assert not compilations


def test_a_program_draws_afresh_for_each_op_and_step_and_follows_the_seed():
    x = fluid.data("x", [None, 5])
    x.stop_gradient = False
    outputs = [fluid.layers.gumbel_softmax(x, 0.5), F.gumbel_softmax(x, 0.5)]
    assert outputs[0].name == "gumbel_softmax_0.tmp_0" and outputs[0].shape == (-1, 5)
    outputs += fluid.gradients(outputs[0] * WEIGHTS, x)
    paddle.seed(1)
    first, second = run(outputs, x=LOGITS), run(outputs, x=LOGITS)
    assert (first[0] != first[1]).all() and (first[0] != second[0]).all()
    assert_allclose(first[2], softmax_gradient(first[0]) / 0.5, atol=1e-6)
    paddle.seed(1)
    assert_array_equal(run(outputs, x=LOGITS), first)


def test_sequences_keep_their_lod():
    y = F.gumbel_softmax(fluid.data("x", [None, 5], lod_level=1), hard=True)
    feed = {"x": fluid.create_lod_tensor(LOGITS, [[15, 25]], fluid.CPUPlace())}
    (found,) = fluid.Executor(fluid.CPUPlace()).run(feed=feed, fetch_list=[y], return_numpy=False)
    assert found.lod() == [[0, 15, 40]] and np.array(found).sum(1).tolist() == [1] * 40


@pytest.mark.filterwarnings("ignore:The saved model runs here")
def test_a_saved_model_still_samples(tmp_path):
    executor = fluid.Executor(fluid.CPUPlace())
    y = F.gumbel_softmax(fluid.data("x", [None, 5]) * 100, 0.5, True, 0)
    fluid.io.save_inference_model(str(tmp_path), ["x"], [y], executor)
    program, _, fetches = fluid.io.load_inference_model(str(tmp_path), executor)
    (found,) = executor.run(program, {"x": np.eye(6, 5, dtype="f")}, fetches)
    assert_array_equal(found, np.eye(6, 5))


def test_a_fed_temperature_is_checked():
    y = F.gumbel_softmax(fluid.data("x", [None, 5]), fluid.data("t", [1]))
    assert_allclose(run([y], x=LOGITS, t=np.float32([1e6]))[0], 0.2, atol=1e-4)
    with pytest.raises(ValueError, match="greater than 0"):
        run([y], x=LOGITS, t=np.float32([0]))


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize(
    "dtype, options, error",
    [
        ("int64", {}, TypeError),
        ("float32", {"temperature": -1}, ValueError),
        ("float32", {"axis": 2}, ValueError),
    ],
)
def test_bad_arguments_name_the_users_line(in_graph, dtype, options, error):
    x = fluid.data("x", [2, 3], dtype) if in_graph else paddle.ones([2, 3], dtype)
    with pytest.raises(error, match="test_gumbel_softmax.py"):
        F.gumbel_softmax(x, **options)


def test_the_autoencoder_example_learns():
    fluid_compat.install()
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/categorical_autoencoder.py"))
    error, of_the_mean_image = example["train"](15)
    assert error < 0.6 * of_the_mean_image
