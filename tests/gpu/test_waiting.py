"""A steady step launches all of its work before it first reads from the device."""

import jax
import numpy as np
import pytest

from fluid_compat import devices, fluid
from fluid_compat.errors import OpError
from fluid_compat.runtime import runner
from fluid_compat.runtime.executable import Call

L = fluid.layers
WORDS = 50


@pytest.fixture
def events(monkeypatch):
    """Each call's launch, and each read of a device's array by the host."""
    seen = []
    monkeypatch.setattr(runner, "is_on_cpu", lambda: False)
    monkeypatch.setattr(devices, "is_remote", lambda array: isinstance(array, jax.Array))

    def noting(event, function):
        def noted(first, *others, **options):
            if event == "launch" or isinstance(first, jax.Array):
                seen.append(event)
            return function(first, *others, **options)

        return noted

    monkeypatch.setattr(Call, "launch", noting("launch", Call.launch))
    for name in ("asarray", "array"):
        monkeypatch.setattr(np, name, noting("read", getattr(np, name)))
    array = type(jax.device_put(0))
    for name in ("__array__", "__bool__", "__int__", "__index__", "tolist", "block_until_ready"):
        monkeypatch.setattr(array, name, noting("read", getattr(array, name)))
    return seen


def waits(events):
    return "".join(event[0] for event in events).count("lr")


def sentences(lengths, seed=0):
    ids = np.random.default_rng(seed).integers(0, WORDS, (sum(lengths), 1))
    return fluid.create_lod_tensor(ids, [lengths], fluid.CPUPlace())


def language_model(memory):
    words = fluid.data("words", [None, 1], "int64", 1)
    rnn, rows = L.DynamicRNN(), L.embedding(words, [WORDS, 8], param_attr="table")
    summary = L.fc(L.sequence_pool(rows, "sum"), 8)
    with rnn.block():
        word = rnn.step_input(rows)
        state = rnn.memory(shape=[8]) if memory == "zeros" else rnn.memory(summary, None, 0, True)
        if memory == "with a static input":
            word += L.sequence_pool(rnn.static_input(rows), "average")
        rnn.update_memory(state, new := L.fc([word, state], 8, act="tanh"))
        rnn.output(new)
    loss = L.mean(L.softmax_with_cross_entropy(L.fc(rnn(), WORDS), words))
    fluid.optimizer.SGD(0.1).minimize(loss)
    return loss


def weights():
    found = fluid.default_main_program().all_parameters()
    return [np.array(fluid.global_scope().find_var(each.name).get_tensor()) for each in found]


@pytest.mark.parametrize("memory", ["zeros", "computed", "with a static input"])
def test_a_dynamic_rnn_step_waits_once(exe, events, memory):
    loss = language_model(memory)
    exe.run(fluid.default_startup_program())
    for lengths in ([5, 9, 2], [4, 8, 6], [7, 3, 7]):
        events.clear()
        exe.run(feed={"words": sentences(lengths)}, fetch_list=[loss])
    assert events.count("launch") > 1 and waits(events) == 1
    # The loss, and the status of each call that checks something.
    assert events.count("read") <= 1 + events.count("launch")


def test_a_failure_early_in_a_split_step_changes_no_weight(exe):
    words, tags = (fluid.data(name, [None, 1], "int64", 1) for name in ("words", "tags"))
    rnn = L.DynamicRNN()
    with rnn.block():
        rnn.output(L.fc(L.embedding(rnn.step_input(tags), [WORDS, 4]), 4))
    pooled = L.sequence_pool(L.embedding(words, [WORDS, 4]), "sum")
    shown = L.Print(pooled, message="reached")
    fluid.optimizer.SGD(0.1).minimize(loss := L.mean(rnn()) + L.mean(shown))
    exe.run(fluid.default_startup_program())
    good, bad = sentences([2, 3]), fluid.create_lod_tensor([[1, 2], [3, WORDS, 4]], [[2, 3]], None)
    exe.run(feed={"words": good, "tags": good}, fetch_list=[loss])
    before = weights()
    for feed in ({"words": good, "tags": bad}, {"words": bad, "tags": good}):
        with pytest.raises(OpError, match=f"lookup_table.*{WORDS} is out of range"):
            exe.run(feed=feed, fetch_list=[loss])
        assert all(map(np.array_equal, before, weights()))


def test_an_op_with_effects_never_sees_the_values_of_a_failed_one(exe):
    seen = []
    rows = fluid.embedding(fluid.data("ids", [None], "int64"), [WORDS, 4])
    L.py_func(lambda x: seen.append(np.array(x)), rows, None)
    exe.run(fluid.default_startup_program())
    exe.run(feed={"ids": np.array([1])})
    with pytest.raises(OpError, match="out of range"):
        exe.run(feed={"ids": np.array([WORDS])})
    assert len(seen) == 1


def test_every_place_is_launched_before_any_is_read(exe, events):
    ids = fluid.data("ids", [None, None], "int64")
    loss = L.mean(L.fc(L.reduce_mean(fluid.embedding(ids, [WORDS, 8]), 1), 3))
    fluid.optimizer.SGD(0.1).minimize(loss)
    exe.run(fluid.default_startup_program())
    program = fluid.CompiledProgram(fluid.default_main_program())
    program = program.with_data_parallel(loss.name, places=[exe.place] * 4)
    # Each place's batch has its own length, so the step runs in phases.
    feeds = [{"ids": np.ones((2, length), "int64")} for length in (5, 6, 7, 8)]
    for _ in range(3):
        events.clear()
        exe.run(program, feeds, [loss])
    assert events.count("launch") == 5 and waits(events) == 1

    before, feeds[2]["ids"][0, 0] = weights(), WORDS
    with pytest.raises(OpError, match="out of range"):
        exe.run(program, feeds, [loss])
    assert all(map(np.array_equal, before, weights()))
