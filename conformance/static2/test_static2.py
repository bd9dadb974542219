"""Paddle 2.x's static spellings give Paddle 2.6.2's results."""

import json

import numpy as np
import pytest

from conformance.recorded_bugs import with_its_bugs
from conformance.static2.programs import CASES, RECORDING, run_schedules
from fluid_compat import fluid, paddle
from fluid_compat.errors import UnsupportedError

RECORDED = json.loads(RECORDING.read_text())


@pytest.fixture(autouse=True)
def static_mode(monkeypatch):
    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    paddle.enable_static()
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
        yield
    paddle.disable_static()


def as_test(index, name):
    is_quick = index % 8 == 0 or CASES[name][0] is run_schedules or "AdamW" in name
    return pytest.param(name, marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize("name", [as_test(*each) for each in enumerate(CASES)])
def test_program(name):
    run, *arguments = CASES[name]
    with with_its_bugs("static2", name):
        found = run(paddle, *arguments)
    for index, (got, want) in enumerate(zip(found, RECORDED[name], strict=True)):
        assert got[:2] == want[:2], index
        np.testing.assert_allclose(got[2], want[2], rtol=1e-4, atol=1e-5, err_msg=str(index))


def test_a_model_goes_through_bytes(tmp_path):
    static, feed = paddle.static, {"x": np.ones((1, 2), "float32")}
    x = static.data("x", [None, 2])
    weights = paddle.ParamAttr(initializer=paddle.nn.initializer.Assign([[1.0], [2.0]]))
    out = static.nn.fc(x, 1, weight_attr=weights, bias_attr=paddle.nn.initializer.Constant(4.0))
    exe = static.Executor(paddle.set_device("cpu"))
    exe.run(static.default_startup_program())
    static.save_to_file(tmp_path / "weights", static.serialize_persistables(x, out, exe))
    program = static.deserialize_program(static.serialize_program([x], [out]))
    with static.scope_guard(fluid.Scope()):
        static.deserialize_persistables(program, static.load_from_file(tmp_path / "weights"), exe)
        assert exe.run(program, feed, [out.name])[0].tolist() == [[7]]
    assert paddle.get_device() == "cpu"


@pytest.mark.parametrize(
    ("name", "spread", "bound"),
    [
        *[("XavierUniform", 0.1, 0.03**0.5), ("XavierNormal", 0.1, None), ("Normal", 1, None)],
        *[("KaimingUniform", 0.2, 0.12**0.5), ("KaimingNormal", 0.2, None)],
        *[("Uniform", 3**-0.5, 1), ("TruncatedNormal", 0.88, 2)],
    ],
)
def test_initializers(name, spread, bound):
    initializer = getattr(paddle.nn.initializer, name)()
    weight = paddle.create_parameter([50, 150], "float32", default_initializer=initializer)
    fluid.Executor(fluid.CPUPlace()).run(fluid.default_startup_program())
    values = np.array(fluid.global_scope().find_var(weight.name).get_tensor())
    assert values.std() == pytest.approx(spread, rel=0.05)
    assert abs(values).max() <= bound if bound else abs(values).max() > 2.5 * spread


def test_setting_the_rate_and_resuming_a_schedule():
    weight = paddle.create_parameter([1], "float32", is_bias=True)
    optimizer, exe = paddle.optimizer.SGD(1.0), fluid.Executor(fluid.CPUPlace())
    optimizer.minimize(paddle.sum(weight))
    exe.run(fluid.default_startup_program())
    optimizer.set_lr(0.25)
    assert (optimizer.get_lr(), exe.run(fetch_list=[weight])[0].item()) == (0.25, -0.25)
    first, second = (paddle.optimizer.lr.StepDecay(1.0, 1, 0.5) for _ in range(2))
    first.step()
    second.set_state_dict(first.state_dict())
    second.step()
    assert second() == 0.25


def test_a_schedule_works_through_a_fluid_wrapper():
    weight = paddle.create_parameter([1], "float32", is_bias=True)
    schedule, exe = paddle.optimizer.lr.StepDecay(1.0, 1, 0.5), fluid.Executor(fluid.CPUPlace())
    optimizer = fluid.optimizer.RecomputeOptimizer(paddle.optimizer.SGD(schedule))
    hidden = weight * 2
    optimizer._set_checkpoints([hidden])
    optimizer.minimize(paddle.sum(hidden))
    exe.run(fluid.default_startup_program())
    schedule.step()
    assert exe.run(fetch_list=[weight])[0].item() == -1


def test_the_weight_of_positive_labels():
    logits, labels, weight = np.float32([[-1, 2]]), np.float32([[1, 0]]), np.float32([3, 3])
    loss = paddle.nn.functional.binary_cross_entropy_with_logits(
        logits, labels, None, "none", weight
    )
    (found,) = fluid.Executor(fluid.CPUPlace()).run(fetch_list=[loss])
    np.testing.assert_allclose(found, [[3, 1]] * np.log1p(np.exp([1, 2])), rtol=1e-6)


def test_dygraph_is_refused():
    class Net(paddle.nn.Layer):
        pass

    for use in (Net, paddle.nn.ReLU, paddle.optimizer.Adam().step):
        with pytest.raises(UnsupportedError, match="dygraph"):
            use()
    with pytest.raises(UnsupportedError, match="multi_precision"):
        paddle.optimizer.Adam(multi_precision=True)
