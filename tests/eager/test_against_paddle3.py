"""The 2.x functions give Paddle 3.3.1's results, eagerly and inside a Fluid program."""

import numpy as np
import pytest

from fluid_compat import fluid, paddle
from fluid_compat.paddle.tensor import dispatch
from tests.eager import expressions

EXPECTED = expressions.recorded()


def assert_same(found, expected):
    assert [(a.dtype, a.shape) for a in found] == [(a.dtype, a.shape) for a in expected]
    for ours, theirs in zip(found, expected):
        if theirs.dtype.kind == "f":
            tolerance = 1e-12 if theirs.dtype == "float64" else 1e-5
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance / 10)
        else:
            np.testing.assert_array_equal(ours, theirs)


def eager_case(case):
    """A dense case with no gradient is mostly covered by its run in a graph, so it can wait."""
    results, gradient = EXPECTED[case]
    covered = case in expressions.cases(expressions.DENSE) and gradient is None and results[0].ndim
    return pytest.param(case, marks=[pytest.mark.slow] if covered else [])


@pytest.fixture(autouse=True)
def recorded_bug(request, monkeypatch):
    """An eager op reads the switch once, so the cached ones are dropped around it."""
    if holds_it := "mask_as" in request.node.name:
        monkeypatch.setenv("FLUID_COMPAT_PADDLE_BUGS", "mask_as_repeated_gradient")
        dispatch.eager_op.cache_clear()
    yield
    if holds_it:
        dispatch.eager_op.cache_clear()


@pytest.mark.parametrize("case", [eager_case(case) for case in expressions.CASES])
def test_eager(case):
    results, gradient = expressions.run_eagerly(paddle, case)
    expected, expected_gradient = EXPECTED[case]
    assert_same(results, expected)
    assert (gradient is None) == (expected_gradient is None)
    if gradient is not None:
        assert_same([gradient], [expected_gradient])


def as_arrays(fetched):
    if isinstance(fetched, np.ndarray):
        return [fetched]
    pattern = [fetched.indices()] if fetched.layout == "coo" else [fetched.crows(), fetched.cols()]
    return [*pattern, fetched.values()]


@pytest.mark.parametrize("line", (expressions.DENSE + expressions.SPARSE[1:]).strip().splitlines())
def test_in_a_graph(line, static_mode):
    # Matrices have an unknown batch size, as they do in most programs.
    inputs = {
        name: fluid.data(name, [-1, *a.shape[1:]] if a.ndim > 1 else a.shape, a.dtype.name)
        for name, a in expressions.INPUTS.items()
    }
    inputs["x"].stop_gradient = False
    outputs, expected, losses, gradients = [], [], [], []
    for case in expressions.cases(line):
        made, (results, gradient) = expressions.evaluate(paddle, case, inputs), EXPECTED[case]
        outputs += made
        expected += map(np.atleast_1d, results)
        if gradient is not None and len(made) == len(results):
            losses.append(made[0] * expressions.weights_for(results[0].shape))
            gradients.append(gradient)
    if losses:
        outputs += fluid.gradients(losses, inputs["x"])
        expected.append(sum(gradients))
    fetched = fluid.Executor(fluid.CPUPlace()).run(feed=expressions.INPUTS, fetch_list=outputs)
    assert_same([array for value in fetched for array in as_arrays(value)], expected)
    for var, value in zip(outputs, fetched):
        assert all(m in (n, -1) for m, n in zip(var.shape, value.shape, strict=True))
