"""What lengths cost in compilation and in memory."""

import jax
import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.ops import lookup
from fluid_compat.ops.base.checks import collecting
from fluid_compat.ops.base.settings import paddle_numerics
from fluid_compat.values import Ragged

L = fluid.layers


@pytest.fixture
def compiles():
    seen = []

    def note(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(note)
    yield seen
    jax.monitoring.unregister_event_duration_listener(note)


def test_a_thousand_batches_of_random_lengths_compile_at_most_twelve_times(compiles):
    words = fluid.data("words", [None, 1], "int64", lod_level=1)
    hidden, _ = L.dynamic_lstm(L.sequence_conv(L.embedding(words, [20, 3]), 8), 8)
    loss = L.mean(L.sequence_pool(hidden, "max"))
    fluid.optimizer.SGD(0.01).minimize(loss)
    exe, random = fluid.Executor(fluid.CPUPlace()), np.random.default_rng(0)
    exe.run(fluid.default_startup_program())
    totals = set()
    for _ in range(1000):
        lengths = random.integers(0, 60, 16).tolist()
        ids = random.integers(0, 20, (sum(lengths), 1))
        exe.run(
            feed={"words": fluid.create_lod_tensor(ids, [lengths], exe.place)}, fetch_list=[loss]
        )
        totals.add(sum(lengths))
    assert len(totals) > 200
    assert 1 <= len(compiles) <= 12


WIDTH = 24
# Each op's weight shape, and how to get a differentiable result from it.
RECURRENCES = {
    "lstm": ((6, WIDTH), lambda f, x, w: f(x, None, None, w, np.zeros(42, "float32"))[0].data),
    "gru": ((8, WIDTH), lambda f, x, w: f(x, None, w, None)[-1].data),
    "linear_chain_crf": (
        (WIDTH + 2, WIDTH),
        lambda f, x, w: f(x, w, x.with_data(np.zeros(x.shape[0], "int64")), None)[-1],
    ),
}


def lowered_gradient(op_type, lengths):
    shape, result = RECURRENCES[op_type]
    rows = np.zeros((sum(lengths), WIDTH), "float32")
    x = Ragged.from_lod(rows, [np.cumsum([0, *lengths])]).padded()

    def loss(data, weight, x):
        with collecting():
            return result(lookup(op_type).function, x.with_data(data), weight).sum()

    with paddle_numerics():
        return jax.jit(jax.grad(loss, (0, 1))).lower(x.data, np.zeros(shape, "float32"), x)


@pytest.mark.parametrize("op_type", RECURRENCES)
def test_one_long_sequence_does_not_pad_the_others(op_type):
    memory = lowered_gradient(op_type, [5000] + [5] * 127).compile().memory_analysis()
    one_padded_input = 128 * 5000 * WIDTH * 4
    assert 0 < memory.temp_size_in_bytes < one_padded_input / 8


def test_the_code_does_not_grow_with_length():
    short, long = (lowered_gradient("lstm", [n, 3]).as_text().count("\n") for n in (40, 4000))
    assert short == long
