"""How control flow runs. Its numbers are checked against Paddle in conformance/cases/control.py."""

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.errors import OpError
from fluid_compat.runtime.executable import Call
from fluid_compat.values import RankTable

L = fluid.layers
ONES = np.ones((2, 3), "float32")


def count(number):
    return L.fill_constant([1], "int64", number)


def test_a_loop_with_fixed_shapes_is_one_compiled_step_for_any_count(exe, compiles):
    x, limit = fluid.data("x", [None, 3]), fluid.data("limit", [1], "int64")

    def body(i, h):
        return i + 1, L.cond(i % 2 == 0, lambda: h + 3, lambda: h - 1)

    _, out = L.while_loop(lambda i, h: i < limit, body, [count(0), x * 1])
    results = [
        exe.run(feed={"x": ONES, "limit": n}, fetch_list=[out])[0][0, 0] for n in (0, 3, 5000)
    ]
    assert results == [1, 6, 5001] and len(compiles) == 1


def test_a_counted_loop_and_a_static_rnn_train_in_one_compiled_step(exe, compiles):
    x, rnn = fluid.data("x", [None, 2, 3]), L.StaticRNN()
    with rnn.step():
        word = rnn.step_input(x)
        h = rnn.memory(shape=[-1, 3], batch_ref=word)
        new = L.fc([word, h], 3, act="tanh")
        rnn.update_memory(h, new)
        rnn.output(new)
    _, out = L.while_loop(lambda i, h: i < 50, lambda i, h: [i + 1, L.tanh(h)], [count(0), rnn()])
    loss = L.mean(L.square(out))
    fluid.optimizer.SGD(0.1).minimize(loss)
    exe.run(fluid.default_startup_program())
    losses = [exe.run(None, {"x": np.ones((500, 2, 3), "float32")}, [loss])[0] for _ in range(2)]
    assert losses[1] < losses[0] and len(compiles) == 1


def dynamic_rnn(exe):
    rnn, words = L.DynamicRNN(), L.fc(fluid.data("x", [None, 2], lod_level=1), 4)
    with rnn.block():
        word, h = rnn.step_input(words), rnn.memory(shape=[4])
        new = L.fc([word, h], 4, act="tanh")
        rnn.update_memory(h, new)
        rnn.output(new)
    loss = L.mean(rnn())
    fluid.optimizer.SGD(0.01).minimize(loss)
    exe.run(fluid.default_startup_program())

    def step(lengths):
        rows = np.ones((sum(lengths), 2), "float32")
        return exe.run(None, {"x": fluid.create_lod_tensor(rows, [lengths], None)}, [loss])[0]

    return step


def test_a_dynamic_rnn_compiles_little_for_random_lengths(exe, compiles):
    step, random = dynamic_rnn(exe), np.random.RandomState(0)
    assert all(np.isfinite(step(random.randint(1, 9, 16))) for _ in range(200))
    assert len(compiles) <= 12


def test_a_dynamic_rnn_is_one_call_each_way(exe, monkeypatch):
    step, calls, call = dynamic_rnn(exe), [], Call.apply
    monkeypatch.setattr(Call, "apply", lambda *given: calls.append(given[1]) or call(*given))
    step([3, 1])
    short, calls[:] = len(calls), []
    step([7, 20])
    loops = [each.op_type for span in calls for each in span.instructions]
    assert len(calls) == short and (loops.count("while"), loops.count("while_grad")) == (1, 1)


def looked_up(ids, lengths):
    return {"ids": fluid.create_lod_tensor(np.array(ids)[:, None], [lengths], None)}


def test_a_dynamic_rnn_checks_each_step_and_keeps_its_weights(exe):
    rnn, ids = L.DynamicRNN(), fluid.data("ids", [None, 1], "int64", 1)
    ones = fluid.ParamAttr("table", fluid.initializer.Constant(1.0))
    with rnn.block():
        rnn.output(L.embedding(rnn.step_input(ids), [4, 1], is_sparse=True, param_attr=ones))
    fluid.optimizer.SGD(1.0).minimize(L.reduce_sum(rnn()))
    exe.run(fluid.default_startup_program())
    with pytest.raises(OpError, match=r"(?s)lookup_table.*id 9 is out of range"):
        exe.run(feed=looked_up([0, 1, 9, 2], [3, 1]))
    (table,) = exe.run(None, looked_up([3, 1, 3, 2], [3, 1]), ["table"])
    assert table.ravel().tolist() == [1, 0, 0, -1]


def test_a_dynamic_rnn_draws_anew_at_each_step_and_its_gradient_agrees(exe):
    rnn, x = L.DynamicRNN(), fluid.data("x", [None, 200], lod_level=1)
    x.stop_gradient = False
    with rnn.block():
        rnn.output(L.dropout(rnn.step_input(x), 0.5))
    fetches = [rnn(), *fluid.gradients(L.reduce_sum(rnn()), x)]
    feed = {"x": fluid.create_lod_tensor(np.ones((5, 200), "float32"), [[2, 3]], None)}
    masks, slopes = map(np.array, exe.run(None, feed, fetches, return_numpy=False))
    assert len(np.unique(masks, axis=0)) == 5 and (masks == slopes).all()


def test_a_memory_that_grows_is_stepped_by_the_host(exe):
    step, limit = count(0), fluid.data("limit", [1], "int64")
    states, going = L.array_write(fluid.data("x", [None, 3]), step), L.less_than(step, limit)
    with L.While(going).block():
        state = L.array_read(states, step)
        L.array_write(L.concat([state, state + 1]), L.increment(step), states)
        L.less_than(step, limit, cond=going)
    (last,) = exe.run(None, {"x": ONES[:1], "limit": 2}, [L.array_read(states, limit)])
    assert last[:, 0].tolist() == [1, 2, 2, 3]


def test_a_long_tail_narrows_the_batch(exe):
    x = fluid.data("x", [None, 1], lod_level=1)
    steps = L.lod_tensor_to_array(x, L.lod_rank_table(x))
    lengths = [5000] + [3] * 127
    table = RankTable(np.arange(128), np.array(lengths), [], 5000)
    assert sum(map(table.capacity, range(5000))) < 6 * sum(lengths)
    feed = {"x": fluid.create_lod_tensor(np.ones((sum(lengths), 1), "float32"), [lengths], None)}
    assert [len(step) for step in exe.run(None, feed, [steps])[0]] == [128] * 3 + [1] * 4997


def test_a_check_inside_a_compiled_loop_raises(exe):
    limit = fluid.data("limit", [1], "int64")
    body = lambda i, h: [i + 1, h + fluid.embedding(i, [4, 2])]  # noqa: E731
    _, out = L.while_loop(lambda i, h: i < limit, body, [count(0), L.zeros([1, 2], "float32")])
    exe.run(fluid.default_startup_program())
    assert exe.run(feed={"limit": 4}, fetch_list=[out])[0].shape == (1, 2)
    with pytest.raises(OpError, match="id 4 is out of range"):
        exe.run(feed={"limit": 7}, fetch_list=[out])


def test_each_pass_draws_its_own_numbers(exe):
    body = lambda i, h: [i + 1, h + L.dropout(L.ones([1000], "float32"), 0.5)]  # noqa: E731
    _, out = L.while_loop(lambda i, h: i < 2, body, [count(0), L.zeros([1000], "float32")])
    assert set(exe.run(fetch_list=[out])[0]) == {0, 1, 2}


def test_an_untaken_branch_is_silent(exe, capsys):
    x, taken = fluid.data("x", [None, 3]), fluid.data("taken", [1], "bool")

    def faulty():
        L.Assert(L.reduce_sum(L.Print(x, message="inside")) < 0, [x], summarize=2)
        return x

    outs = [
        L.cond(taken, branch, lambda: x * 2) for branch in (faulty, lambda: L.reshape(x, [7, 3]))
    ]
    np.testing.assert_equal(exe.run(None, {"x": ONES, "taken": False}, outs), [ONES * 2] * 2)
    assert capsys.readouterr().out == ""
    with pytest.raises(OpError, match=r"condition is false; data \[1.0, 1.0\]"):
        exe.run(None, {"x": ONES, "taken": True}, outs)
    assert "message: inside" in capsys.readouterr().out


def test_an_optimizer_in_a_branch_runs_only_when_it_is_taken(exe):
    loss, taken = (
        L.mean(L.fc(fluid.data("x", [None, 3]), 1, param_attr="w")),
        fluid.data("taken", [1], "bool"),
    )
    optimizer = fluid.optimizer.SGD(1.0)
    pairs = optimizer.backward(loss)
    L.cond(taken, lambda: optimizer.apply_gradients(pairs) and None)
    exe.run(fluid.default_startup_program())
    first, second, third = (
        exe.run(None, {"x": ONES, "taken": t}, ["w"])[0] for t in (False, False, True)
    )
    np.testing.assert_equal(first, second)
    np.testing.assert_allclose(third, first - 1, atol=1e-6)


def test_print_stops_after_first_n_and_shows_the_gradient(exe, capsys):
    x = fluid.data("x", [None, 3])
    x.stop_gradient = False
    fetches = fluid.gradients(L.Print(x, first_n=2, summarize=2) * 3, x)
    for _ in range(3):
        exe.run(feed={"x": ONES}, fetch_list=fetches)
    text = capsys.readouterr().out
    assert (text.count("[1.0 1.0]"), text.count("x@GRAD"), text.count("[3.0 3.0]")) == (2, 2, 2)


def test_a_loop_that_cannot_end_is_refused():
    with pytest.raises(ValueError, match="never ends"), L.While(count(0) < 1).block():
        L.increment(count(0))


def test_an_index_that_is_the_loops_counter_stays_compiled(exe, compiles):
    x, limit = fluid.data("x", [None, 3]), fluid.data("limit", [1], "int64")
    start = [count(0), L.zeros([2], "float32")]
    _, out = L.while_loop(lambda i, h: i < limit, lambda i, h: [i + 1, h + x[i, 1:]], start)
    rows = np.arange(30, dtype="float32").reshape(10, 3)
    np.testing.assert_equal(exe.run(None, {"x": rows, "limit": 7}, [out])[0], rows[:7, 1:].sum(0))
    with pytest.raises(OpError, match="index 10 is out of range"):
        exe.run(None, {"x": rows, "limit": 11}, [out])
    assert len(compiles) == 1


def test_a_loop_reads_a_weight_as_it_was_before_the_steps_update(exe):
    x, limit = fluid.data("x", [4]), fluid.data("limit", [1], "int64")
    weight = L.create_parameter([4], "float32", default_initializer=fluid.initializer.Constant(1))
    start = [count(0), L.zeros([4], "float32")]
    _, total = L.while_loop(lambda i, h: i < limit, lambda i, h: [i + 1, h + weight], start)
    fluid.optimizer.Momentum(1.0, 0.5).minimize(L.reduce_sum(weight * x))
    exe.run(fluid.default_startup_program())
    feed = {"x": np.full(4, 2, "float32"), "limit": 3}
    assert [exe.run(None, feed, [total])[0][0] for _ in range(3)] == [3, -3, -12]


def test_a_small_loop_multiplies_along_a_padded_size(exe):
    keys = fluid.data("keys", [None, 2])
    body = lambda i, h: [i + 1, L.matmul(keys, L.matmul(keys, h), transpose_x=True)]  # noqa: E731
    _, out = L.while_loop(lambda i, h: i < 3, body, [count(0), L.ones([2, 2], "float32")])
    for rows in (2, 3, 5, 6):
        (found,) = exe.run(None, {"keys": np.ones((rows, 2), "float32")}, [out])
        assert (found == (2 * rows) ** 3).all()
