"""Several places in one process. test_mesh.py runs this file again with a device for each."""

import jax
import numpy as np
import pytest

from conformance.data_parallel import SCENARIOS, observe, recorded
from conformance.recorded_bugs import with_its_bugs
from fluid_compat import fluid
from fluid_compat.errors import FeedError, OpError, UnsupportedError
from fluid_compat.paddle.fluid.layers import collective

L = fluid.layers
QUICK = {("even_uneven_and_listed_feeds", 2)}
ROWS = np.random.default_rng(0).normal(size=(8, 3)).astype("float32")


def assert_alike(got, want):
    if isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_alike(*pair)
    else:
        assert (got["shape"], got["lod"]) == (want["shape"], want["lod"])
        np.testing.assert_allclose(got["data"], want["data"], rtol=1e-4, atol=1e-5)


def on(count, loss=None, **settings):
    strategy = fluid.BuildStrategy()
    vars(strategy).update(settings)
    compiled = fluid.CompiledProgram(fluid.default_main_program())
    return compiled.with_data_parallel(loss and loss.name, strategy, places=fluid.cpu_places(count))


def tensor(name):
    return fluid.global_scope().find_var(name).get_tensor()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        pytest.param(name, count, marks=() if (name, count) in QUICK else pytest.mark.slow)
        for name in SCENARIOS
        for count in (2, 4)
    ],
)
def test_as_paddle_did(name, count, monkeypatch):
    monkeypatch.setenv("CPU_NUM", str(count))
    with with_its_bugs("data_parallel", name):
        assert_alike(observe(name, count), recorded()[f"{name} on {count}"])


@pytest.mark.slow
@pytest.mark.parametrize("lengths", [None, [1, 2, 4, 1]])
def test_sync_batch_norm_is_one_device_on_the_joined_batch(exe, lengths):
    x = fluid.data("x", [None, 3], lod_level=int(bool(lengths)))
    hidden = L.batch_norm(L.fc(x, 2, param_attr="w") + 100, moving_variance_name="variance")
    loss = L.reduce_sum(L.tanh(hidden + 0.3))
    fluid.optimizer.SGD(0.1).minimize(loss)
    feed = {"x": fluid.create_lod_tensor(ROWS, [lengths], exe.place) if lengths else ROWS}
    summed = fluid.BuildStrategy.GradientScaleStrategy.One
    found = []
    for program in (None, on(2, loss, sync_batch_norm=True, gradient_scale_strategy=summed)):
        exe.run(fluid.default_startup_program())
        tensor("w").set(ROWS[:3, :2])
        rows = [exe.run(program, feed, [hidden], return_numpy=False)[0] for _ in range(2)]
        found.append([np.array(each) for each in (*rows, tensor("w"), tensor("variance"))])
    for alone, together in zip(*found):
        np.testing.assert_allclose(together, alone, atol=2e-4)


def test_collective_ops_run_among_the_places(exe):
    x = fluid.data("x", [None, 3])
    x.stop_gradient = False
    gathered = collective._c_allgather(x, 2)
    (slope,) = fluid.gradients(L.square(collective._c_allreduce(x)), x)
    (spread,) = fluid.gradients(L.square(gathered), x)
    a, b = ROWS[:4], ROWS[4:]
    expected = {
        gathered: [ROWS, ROWS],
        collective._c_allreduce(x, reduce_type="max"): [np.maximum(a, b)] * 2,
        collective._c_allreduce(x, reduce_type="min"): [np.minimum(a, b)] * 2,
        collective._allreduce(x, reduce_type="prod"): [a * b] * 2,
        collective._c_reducescatter(x, 2): np.split(a + b, 2),
        collective._c_broadcast(L.assign(x), root=1): [b, b],
        slope: [4 * (a + b)] * 2,
        spread: [4 * a, 4 * b],
    }
    found = exe.run(on(2), {"x": ROWS}, list(expected), return_merged=False)
    for got, want in zip(found, expected.values()):
        np.testing.assert_allclose(got, want, rtol=1e-6)


def test_a_bad_id_on_one_place_changes_no_weight(exe):
    rows = L.embedding(fluid.data("ids", [None, 1], "int64"), [5, 2], True, param_attr="table")
    loss = L.mean(L.fc(rows, 1, param_attr="w"))
    fluid.optimizer.SGD(1.0).minimize(loss)
    exe.run(fluid.default_startup_program())
    program, before = on(2, loss), [np.array(tensor(name)) for name in ("table", "w")]
    with pytest.raises(OpError, match="id 5 is out of range"):
        exe.run(program, {"ids": np.array([[1], [5]])})
    for name, old in zip(("table", "w"), before):
        np.testing.assert_array_equal(tensor(name), old)
    exe.run(program, {"ids": np.array([[1], [4]])})
    changed = (np.array(tensor("table")) != before[0]).any(1)
    assert changed.tolist() == [False, True, False, False, True]
    # With a device for each place, the step was one SPMD program and left the weights on both.
    assert jax.local_device_count() == 1 or len(tensor("w").value.devices()) == 2


@pytest.mark.slow
def test_a_value_set_in_the_scope_reaches_every_place(exe):
    total = L.create_global_var([1], 0, "float32", True, name="total")
    L.assign(total + fluid.data("x", [1]), total)
    exe.run(fluid.default_startup_program())
    program, feed = on(2), {"x": np.float32([1, 2])}
    assert [exe.run(program, feed, [total])[0].tolist() for _ in range(2)] == [[1, 2], [2, 4]]
    tensor("total").set(np.float32([10]))
    assert exe.run(program, feed, [total])[0].tolist() == [11, 12]
    assert exe.run(None, {"x": np.float32([5])}, [total])[0].tolist() == [16]


@pytest.mark.slow
def test_places_draw_their_own_unseeded_numbers(exe):
    first, second = exe.run(on(2), {}, [L.uniform_random([8])], return_merged=False)[0]
    assert (first != second).all()


def test_mistakes_are_named(exe):
    x, rate = fluid.data("x", [None, 3]), fluid.data("rate", [None])
    loss = L.mean(L.fc(x, 1)) * L.mean(rate)
    fluid.optimizer.SGD(0.1).minimize(loss)
    feed = {"x": ROWS, "rate": ROWS[:, 0]}
    with pytest.raises(ValueError, match="needs a loss_name"):
        exe.run(on(2), feed)
    with pytest.raises(FeedError, match="'x' for 2, 'rate' for 1"):
        exe.run(on(2, loss), feed | {"rate": ROWS[0, :1]})
    with pytest.raises(FeedError, match=r"5 place\(s\), but the feed is for 4. Drop the last"):
        exe.run(on(5, loss), feed)
    with pytest.raises(FeedError, match="the same names"):
        exe.run(on(2, loss), [feed, {"x": ROWS}])
    with pytest.raises(FeedError, match="First run the start-up program"):
        exe.run(on(2, loss), feed)
    with pytest.raises(ValueError, match="num_trainers is 2, but 0 endpoints"):
        exe.run(on(1, loss, num_trainers=2), feed)
    L.cond(loss > 0, lambda: collective._c_allreduce(loss), lambda: loss)
    with pytest.raises(UnsupportedError, match="c_allreduce_sum cannot run inside a branch"):
        exe.run(on(2, loss), feed)
