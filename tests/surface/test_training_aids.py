"""What the op cases cannot show: swapping averages in, 16-bit programs and saved memory."""

import contextlib

import jax
import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.ir import Lowering, Routine
from fluid_compat.runtime.evaluation import Evaluator

L, AMP = fluid.layers, fluid.contrib.mixed_precision


def held(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor())


def counting_weight():
    """A parameter that is 1, 2, 3, ... after each step, and one that is not to be averaged."""
    L.increment(L.create_parameter([1], "float32", "w", None, True))
    L.increment(
        L.create_parameter(
            [1], "float32", attr=fluid.ParamAttr("own", do_model_average=False), is_bias=True
        )
    )


def run(exe, steps):
    exe.run(fluid.default_startup_program())
    for _ in range(steps):
        exe.run()


def test_moving_average_is_applied_and_restored(exe):
    counting_weight()
    average = fluid.optimizer.ExponentialMovingAverage(0.5)
    average.update()
    run(exe, 3)
    corrected = (1 / 8 + 2 / 4 + 3 / 2) / (1 - 0.5**3)
    with average.apply(exe):
        assert (held("w"), held("own")) == (pytest.approx(corrected), 3)
    assert held("w") == 3
    with average.apply(exe, need_restore=False):
        pass
    assert held("w") == pytest.approx(corrected)
    average.restore(exe)
    assert held("w") == 3


def test_moving_average_before_any_step_is_zero(exe):
    counting_weight()
    average = fluid.optimizer.ExponentialMovingAverage()
    run(exe, 0)
    with average.apply(exe):
        assert held("w") == 0


def test_model_average_is_restored_after_an_error(exe):
    counting_weight()
    average = fluid.optimizer.ModelAverage(0.5, 2, 4)
    run(exe, 9)
    with contextlib.suppress(KeyError), average.apply(exe):
        assert (held("w"), held("own")) == (np.mean([5, 6, 7, 8, 9]), 9)
        raise KeyError
    assert held("w") == 9


def mixed_net():
    x = fluid.data("x", [None, 2, 4, 4])
    h = L.batch_norm(L.conv2d(L.scale(x, 2.0), 2, 3, bias_attr=False), act="relu")
    first, second = L.fc(h, 2, act="swish"), L.fc(h, 2, bias_attr=False)
    return L.mean(L.layer_norm(second) + first + L.exp(second))


def test_casts_are_where_paddle_puts_them():
    AMP.decorate(fluid.optimizer.SGD(0.1)).minimize(mixed_net())
    block = fluid.default_main_program().global_block()
    casts = [op.output("Out")[0] for op in block.ops if op.type == "cast" and op.role == 0]
    narrowed = "scale_0.tmp_0 conv2d_0.w_0 fc_0.w_0 fc_0.b_0 fc_1.w_0"
    expected = [f"{name}.cast_fp16" for name in narrowed.split()]
    assert sorted(casts) == sorted([*expected, "fc_0.tmp_1.cast_fp32", "fc_1.tmp_0.cast_fp32"])
    dtypes = [block.var(f"batch_norm_0.tmp_{index}").spec.dtype for index in range(4)]
    assert dtypes == ["float32", "float32", "float16", "float16"]


def steps_taken(exe, net, wrap, feed):
    """How one step changes each parameter."""
    main, startup = fluid.Program(), fluid.Program()
    startup.random_seed = 4
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        wrap(fluid.optimizer.SGD(1.0)).minimize(net())
    exe.run(startup)
    before = {parameter.name: held(parameter.name) for parameter in main.all_parameters()}
    exe.run(main, {"x": feed})
    return np.concatenate([(held(name) - old).ravel() for name, old in before.items()])


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "error"), [("float16", 0.005), ("bfloat16", 0.05)])
def test_a_mixed_step_is_near_a_full_one(exe, dtype, error, monkeypatch):
    monkeypatch.setenv("FLUID_COMPAT_AMP_DTYPE", dtype)
    feed = np.random.RandomState(0).randn(3, 2, 4, 4).astype("float32")
    full = steps_taken(exe, mixed_net, lambda optimizer: optimizer, feed)
    mixed = steps_taken(exe, mixed_net, lambda o: AMP.decorate(o, init_loss_scaling=64.0), feed)
    assert error / 500 < np.linalg.norm(mixed - full) / np.linalg.norm(full) < error


@pytest.mark.slow
def test_a_loop_keeps_its_variables_in_32_bits(exe):
    def net():
        start = L.fc(L.fc(fluid.data("x", [None, 2]), 2), 2)
        state = [L.fill_constant([1], "int64", 0), start * 0.5]
        return L.mean(L.while_loop(lambda i, h: i < 2, lambda i, h: [i + 1, h * start], state)[1])

    feed = np.float32([[1, 2]])
    mixed = steps_taken(exe, net, lambda o: AMP.decorate(o, init_loss_scaling=8.0), feed)
    np.testing.assert_allclose(mixed, steps_taken(exe, net, lambda o: o, feed), 0.02, 1e-3)


def test_an_overflow_in_16_bits_lowers_the_scale(exe):
    lists = AMP.decorator.AutoMixedPrecisionLists(["exp"], ["pool2d"], ["unused"])
    assert "exp" not in lists.black_list and "pool2d" not in lists.gray_list
    out = L.fc(fluid.data("x", [None, 1]), 1, param_attr="w", bias_attr=False)
    optimizer = AMP.decorator.decorate(fluid.optimizer.SGD(1.0), lists, 2.0**15, 9, 0, 2.0, 0.25)
    assert isinstance(optimizer, AMP.decorator.OptimizerWithMixedPrecision)
    optimizer.minimize(L.mean(out))
    run(exe, 0)
    start, feed = held("w"), {"x": np.float32([[4]])}
    exe.run(feed=feed)
    assert (held("w"), held(optimizer.get_loss_scaling().name)) == (start, 2.0**13)
    exe.run(feed=feed)
    assert held("w") == start - 4
    with pytest.raises(ValueError, match="float16 or bfloat16"):
        AMP.decorate(fluid.optimizer.SGD(1.0), dtype="int8")


def temporary_bytes(every):
    """What XLA plans for a step of a deep net that has a checkpoint at every few layers."""
    with fluid.program_guard(main := fluid.Program(), fluid.Program()):
        layers = [fluid.data("x", [4096, 8])]
        for _ in range(16):
            layers.append(L.fc(layers[-1], 8, act="tanh", bias_attr=False))
        optimizer = fluid.optimizer.RecomputeOptimizer(fluid.optimizer.SGD(0.1))
        optimizer._set_checkpoints(layers[every::every] if every else [])
        optimizer.minimize(L.mean(layers[-1]))
    block = main.global_block()
    lowering = Lowering(block, {})
    routine = Routine(
        lowering.instructions, [lowering.value(p.name) for p in main.all_parameters()]
    )

    def step(env):
        Evaluator(routine, env, None).trace()
        return [env[value] for value in routine.results]

    shapes = {
        v: jax.ShapeDtypeStruct(block.var(n).shape, "float32") for n, v in lowering.inputs.items()
    }
    return jax.jit(step).lower(shapes).compile().memory_analysis().temp_size_in_bytes


@pytest.mark.slow
def test_recomputing_saves_memory():
    assert temporary_bytes(4) < 0.7 * temporary_bytes(0)


def test_recomputing_from_integer_ids(exe):
    def net():
        rows = L.embedding(fluid.data("x", [None, 1], "int64"), [3, 2])
        checkpoints.append(L.tanh(rows))
        return L.mean(L.square(checkpoints[-1]))

    def recomputing(inner):
        optimizer = fluid.optimizer.RecomputeOptimizer(inner)
        optimizer._set_checkpoints(checkpoints)
        return optimizer

    checkpoints, ids = [], np.array([[0], [2]])
    found = steps_taken(exe, net, recomputing, ids)
    assert np.count_nonzero(found) == 4
    np.testing.assert_allclose(found, steps_taken(exe, net, lambda o: o, ids), 1e-5)


def test_a_test_clone_has_no_slow_update():
    loss = L.mean(L.fc(fluid.data("x", [None, 1]), 1, bias_attr=False))
    fluid.optimizer.LookaheadOptimizer(fluid.optimizer.SGD(0.1)).minimize(loss)
    clone = fluid.default_main_program().clone(for_test=True)
    assert [op.type for block in clone.blocks for op in block.ops] == ["mul", "mean"]
