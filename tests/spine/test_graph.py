"""Programs, gradients, and what is kinder here than in Paddle."""

import copy
import re
from pathlib import Path

import numpy as np
import pytest

from fluid_compat import fluid

L = fluid.layers
DATA = np.array([[-1.0, 0.5, 2.0], [0.1, 0.3, -0.7]], "float32")


def differentiable(name="x"):
    x = fluid.data(name, [None, 3])
    x.stop_gradient = False
    return x


def types(program):
    return [op.type for op in program.global_block().ops]


def test_a_parameter_prints_as_one_line():
    weight = L.create_parameter([3, 2], "float32", name="w")
    expected = "persist trainable param w : LOD_TENSOR.shape(3, 2).dtype(float32)"
    assert repr(weight) == expected + ".stop_gradient(False)"


def test_clones_are_independent():
    L.dropout(L.fc(differentiable(), 2), 0.5)
    main = fluid.default_main_program()
    for twin in (main.clone(for_test=True), copy.deepcopy(main)):
        twin.global_block().ops[0]._set_attr("x_num_col_dims", 2)
        twin.all_parameters()[0].optimize_attr["learning_rate"] = 0.0
        assert twin.all_parameters()[0].block.program is twin
    assert main.global_block().ops[0].attr("x_num_col_dims") == 1
    assert main.global_block().ops[-1].attr("is_test") is False
    assert main.all_parameters()[0].optimize_attr == {"learning_rate": 1.0}


def test_pruning_stops_at_what_is_fed():
    hidden = L.fc(differentiable(), 2, act="relu")
    out = L.tanh(hidden)
    fluid.optimizer.SGD(L.piecewise_decay([1], [0.1, 0.2])).minimize(L.mean(out))
    main = fluid.default_main_program()
    assert types(main._prune(out)) == ["mul", "elementwise_add", "relu", "tanh"]
    assert main._prune(out).num_blocks == 1
    assert types(main._prune_with_input([hidden.name], [out])) == ["tanh"]


def test_name_scopes_label_ops():
    x = differentiable()
    with fluid.name_scope("graph_test"), fluid.name_scope("inner"):
        assert re.fullmatch(r"/graph_test(_\d+)?/inner/", L.relu(x).op.attr("op_namescope"))


def test_third_derivative(exe):
    x = differentiable()
    slopes = [L.sin(x) * x]
    for _ in range(3):
        slopes += fluid.gradients(slopes[-1], x)
    second, third = exe.run(feed={"x": DATA}, fetch_list=slopes[2:])
    np.testing.assert_allclose(second, 2 * np.cos(DATA) - DATA * np.sin(DATA), atol=1e-5)
    np.testing.assert_allclose(third, -3 * np.sin(DATA) - DATA * np.cos(DATA), atol=1e-5)


@pytest.mark.filterwarnings("ignore::fluid_compat.errors.FluidWarning")
def test_gradients_follow_a_name_that_is_written_twice(exe):
    """The loss is sin(x * x) + exp(2 * x)."""
    x = differentiable()
    h = L.square(x)
    first = L.sin(h)
    L.assign(L.exp(x), h)
    (slope,) = exe.run(feed={"x": DATA}, fetch_list=fluid.gradients(first + h * h, x))
    np.testing.assert_allclose(slope, 2 * DATA * np.cos(DATA**2) + 2 * np.exp(2 * DATA), rtol=1e-5)


def test_an_input_that_is_not_reached_has_no_gradient():
    x, y = differentiable(), differentiable("y")
    assert fluid.gradients(x * 2, [y]) == [None]


def test_masks_combine_with_operators_and_numbers(exe):
    x = differentiable()
    low, high = L.greater_equal(x, 0.25), L.less_than(x, 1)
    got = exe.run(feed={"x": DATA}, fetch_list=[low & high, low | high, low ^ high, ~low])
    a, b = DATA >= 0.25, DATA < 1
    np.testing.assert_array_equal(got, [a & b, a | b, a ^ b, ~a])


@pytest.mark.parametrize(
    "index",
    [
        lambda v: v > 0.2,
        lambda v: 1,
        lambda v: (slice(None), slice(1, None)),
        lambda v: (0, [2, 0]),
    ],
)
def test_item_assignment_has_a_gradient(exe, index):
    x, value = differentiable(), fluid.data("value", [1])
    value.stop_gradient = False
    out = x * 2
    out[index(x)] = value
    feed = {"x": DATA, "value": np.array([7], "float32")}
    got = exe.run(feed=feed, fetch_list=[out, *fluid.gradients(out, [x, value])])
    chosen = np.zeros(DATA.shape, bool)
    chosen[index(DATA)] = True
    np.testing.assert_equal(got, [np.where(chosen, 7, DATA * 2), 2 * ~chosen, [chosen.sum()]])


def test_the_op_in_the_guide_runs_and_has_a_gradient(exe):
    guide = (Path(__file__).parents[2] / "docs" / "adding-an-op.md").read_text(encoding="utf-8")
    made = {"__name__": "guide"}
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL).group(1), made)
    x = fluid.default_main_program().global_block().var("x")
    x.stop_gradient = False
    out, slope = exe.run(
        feed={"x": DATA}, fetch_list=[made["out"], *fluid.gradients(made["out"], x)]
    )
    np.testing.assert_allclose(out, 2 * np.tanh(DATA / 2), rtol=1e-5)
    np.testing.assert_allclose(slope, 1 - np.tanh(DATA / 2) ** 2, rtol=1e-5)
    with pytest.raises(ValueError, match="already registered"):
        made["fluid_compat"].register_op("soft_clip")(made["soft_clip"])
