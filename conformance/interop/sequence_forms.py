"""Plain Fluid code: `save DIR` writes models with LoD and control flow; `load DIR` checks them."""

import os
import sys

import numpy as np
import paddle.fluid as fluid
from forms import exe, fresh

layers = fluid.layers


def count(number):
    return layers.fill_constant([1], "int64", number)


def sequence_ops(x):
    hidden, _ = layers.dynamic_lstm(layers.fc(layers.sequence_conv(x, 3), 12), 12)
    hidden = layers.dynamic_gru(layers.fc(hidden, 9), 3, is_reverse=True)
    pooled = layers.sequence_pool(hidden, "max")
    return [pooled, layers.sequence_expand(pooled, x) + layers.sequence_reverse(hidden)]


def cond(x):
    h = layers.fc(x, 3)
    mean = layers.reduce_mean(x)
    return [
        layers.cond(taken, lambda: layers.tanh(h), lambda: layers.fc(h, 3))
        for taken in (mean < 9, mean > 9)
    ]


def while_with_arrays(x):
    step, limit = count(0), count(3)
    states, going = layers.array_write(layers.fc(x, 3), step), layers.less_than(step, limit)
    with layers.While(going).block():
        state = layers.fc(layers.array_read(states, step), 3, act="tanh")
        layers.array_write(state, layers.increment(step), states)
        layers.less_than(step, limit, cond=going)
    return [layers.array_read(states, limit), layers.tensor_array_to_tensor(states, 1)[0]]


def static_rnn(x):
    steps, rnn = layers.transpose(layers.reshape(x, [-1, 2, 2]), [1, 0, 2]), layers.StaticRNN()
    with rnn.step():
        word = rnn.step_input(steps)
        state = rnn.memory(shape=[-1, 3], batch_ref=word)
        new = layers.fc([word, state], 3, act="tanh")
        rnn.update_memory(state, new)
        rnn.output(new)
    return [rnn()]


def dynamic_rnn(x):
    start, rnn = layers.fc(layers.sequence_pool(x, "sum"), 3), layers.DynamicRNN()
    with rnn.block():
        word, whole = rnn.step_input(x), rnn.static_input(x)
        state = rnn.memory(start, need_reorder=True)
        new = layers.fc([word, state, layers.sequence_pool(whole, "max")], 3, act="tanh")
        rnn.update_memory(state, new)
        rnn.output(new)
    return [rnn()]


def beam_search(first_ids, first_scores):
    step, limit = count(0), count(4)
    ids, scores = layers.array_write(first_ids, step), layers.array_write(first_scores, step)
    going = layers.less_than(step, limit)
    with layers.While(going).block():
        last_ids, last_scores = layers.array_read(ids, step), layers.array_read(scores, step)
        best, words = layers.topk(layers.softmax(layers.embedding(last_ids, [5, 5]) * 4), 3)
        totals = layers.elementwise_add(layers.log(best), layers.reshape(last_scores, [-1]), axis=0)
        new_ids, new_scores = layers.beam_search(last_ids, last_scores, words, totals, 2, 1)
        layers.increment(step)
        layers.array_write(new_ids, step, ids)
        layers.array_write(new_scores, step, scores)
        alive = layers.logical_not(layers.is_empty(new_ids))
        layers.logical_and(layers.less_than(step, limit), alive, out=going)
    return list(layers.beam_search_decode(ids, scores, 2, 1))


def cells(x):
    return list(fluid.contrib.layers.basic_lstm(layers.reshape(x, [-1, 2, 2]), None, None, 3, 2))


def dynamic_decode(x):
    def embed(ids):
        return fluid.embedding(ids, [5, 3], param_attr="words") * 4

    decoder = layers.BeamSearchDecoder(
        layers.GRUCell(4), 0, 1, 2, embed, lambda h: layers.fc(h, 5, 2)
    )
    ids, states = layers.dynamic_decode(decoder, layers.tanh(x), 3)
    return [ids, states.log_probs]


ROWS = np.sin(np.arange(24, dtype="float32")).reshape(6, 4)
DENSE, SEQUENCES = [(ROWS, [])], [(ROWS, [[2, 3, 1]])]
STARTS = [(np.array([[0], [3]], "int64"), [[1, 1]] * 2), (ROWS[:2, :1].copy(), [[1, 1]] * 2)]
MODELS = {
    sequence_ops: SEQUENCES,
    cond: DENSE,
    while_with_arrays: DENSE,
    static_rnn: DENSE,
    dynamic_rnn: SEQUENCES,
    beam_search: STARTS,
    cells: DENSE,
    dynamic_decode: DENSE,
}


def results(program, fetches, inputs):
    """Each output's values, shape and LoD."""
    feed = {
        f"in{index}": fluid.create_lod_tensor(array, lod, exe.place) if lod else array
        for index, (array, lod) in enumerate(inputs)
    }
    found = {}
    for index, tensor in enumerate(exe.run(program, feed, fetches, return_numpy=False)):
        found[f"out{index}"] = np.array(tensor)
        found.update({f"lod{index}_{n}": np.array(level) for n, level in enumerate(tensor.lod())})
    return found


def save_model(build, folder):
    with fresh():
        fluid.default_startup_program().random_seed = 1
        feeds = [
            fluid.data(f"in{index}", [None, array.shape[1]], str(array.dtype), len(lod))
            for index, (array, lod) in enumerate(MODELS[build])
        ]
        fetches, main = build(*feeds), fluid.default_main_program()
        exe.run(fluid.default_startup_program())
        expected = results(main, fetches, MODELS[build])
        names = [var.name for var in feeds]
        fluid.io.save_inference_model(folder, names, fetches, exe, main, "model", "params")
        np.savez(os.path.join(folder, "expected.npz"), **expected)


def save():
    for build in MODELS:
        save_model(build, build.__name__)


def load():
    failures = 0
    for build, inputs in MODELS.items():
        name = build.__name__
        expected = dict(np.load(os.path.join(name, "expected.npz")))
        with fresh():
            program, _, fetches = fluid.io.load_inference_model(name, exe, "model", "params")
            found = results(program, fetches, inputs)
        alike = {k: v.shape for k, v in found.items()} == {k: v.shape for k, v in expected.items()}
        error = max(np.abs(found[k] - expected[k]).max() for k in found) if alike else np.inf
        failures += not error < 1e-5
        print(f"  {name:32}{'outputs':12}differ by {error:.1e}  {'ok' if error < 1e-5 else 'FAIL'}")
    return int(failures > 0)


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    sys.exit({"save": save, "load": load}[sys.argv[1]]())
