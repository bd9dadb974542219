"""Translate with a GRU encoder and an attending decoder, then decode with a beam.

    fluid-compat run examples/attention_translator.py

The made-up target language says each sentence backwards, in words of its own.
It is seeded, and prints the same losses and translations on Paddle 1.8.5.
"""

import numpy as np
import paddle.fluid as fluid

layers = fluid.layers
START, END, FIRST_WORD, WORDS = 0, 1, 2, 8
HIDDEN, BATCH, STEPS, BEAM, LONGEST = 20, 14, 60, 2, 6


def sample(random):
    """A source sentence, the decoder's inputs and its labels."""
    source = random.randint(FIRST_WORD, WORDS, random.randint(2, 5)).tolist()
    target = [FIRST_WORD + WORDS - 1 - word for word in reversed(source)]
    return source, [START, *target], [*target, END]


def dense(x, size, name, act=None):
    """Named parameters, which training and decoding share."""
    return layers.fc(x, size, act=act, param_attr=name + ".w", bias_attr=name + ".b")


def embed(ids, name):
    return layers.embedding(ids, [WORDS, HIDDEN], param_attr=name)


def encode():
    source = fluid.data("source", [None, 1], "int64", lod_level=1)
    gates = dense(embed(source, "source_words"), 3 * HIDDEN, "encoder_gates")
    encoded = layers.dynamic_gru(gates, HIDDEN, param_attr="encoder.w", bias_attr="encoder.b")
    return source, encoded, layers.sequence_last_step(encoded)


def decoder_step(word, state, encoded):
    """The next word's probabilities, and the next state."""
    query = layers.sequence_expand(dense(state, HIDDEN, "query"), encoded)
    scores = layers.fc(layers.tanh(encoded + query), 1, param_attr="score.w", bias_attr=False)
    weights = layers.reshape(layers.sequence_softmax(scores), [-1])
    context = layers.sequence_pool(layers.elementwise_mul(encoded, weights, axis=0), "sum")
    gates = dense(layers.concat([word, context], 1), 3 * HIDDEN, "decoder_gates")
    state = layers.gru_unit(gates, state, 3 * HIDDEN, "decoder.w", "decoder.b")[0]
    return dense(state, WORDS, "output", "softmax"), state


def training():
    source, encoded, summary = encode()
    target = fluid.data("target", [None, 1], "int64", lod_level=1)
    label = fluid.data("label", [None, 1], "int64", lod_level=1)
    words, rnn = embed(target, "target_words"), layers.DynamicRNN()
    with rnn.block():
        word, memory = rnn.step_input(words), rnn.static_input(encoded)
        state = rnn.memory(summary, need_reorder=True)
        chances, new_state = decoder_step(word, state, memory)
        rnn.update_memory(state, new_state)
        rnn.output(chances)
    chances = rnn()
    loss = layers.mean(layers.cross_entropy(chances, label))
    accuracy = layers.accuracy(chances, label)
    fluid.optimizer.Adam(0.02).minimize(loss)
    return [source, target, label], [loss, accuracy]


def decoding():
    """The ids and the scores of each source's best translations."""
    _, encoded, summary = encode()
    step, limit = (layers.fill_constant([1], "int64", n) for n in (0, LONGEST))
    ids = layers.array_write(fluid.data("ids", [None, 1], "int64", lod_level=2), step)
    scores = layers.array_write(fluid.data("scores", [None, 1], lod_level=2), step)
    states, memories = layers.array_write(summary, step), layers.array_write(encoded, step)
    going = layers.less_than(step, limit)
    with layers.While(going).block():
        last_ids, last_scores = layers.array_read(ids, step), layers.array_read(scores, step)
        memory, word = layers.array_read(memories, step), embed(last_ids, "target_words")
        chances, state = decoder_step(word, layers.array_read(states, step), memory)
        best, words = layers.topk(layers.lod_reset(chances, last_scores), BEAM)
        totals = layers.elementwise_add(layers.log(best), layers.reshape(last_scores, [-1]), axis=0)
        new_ids, new_scores, parents = layers.beam_search(
            last_ids, last_scores, words, totals, BEAM, END, return_parent_idx=True
        )
        layers.increment(step)
        layers.array_write(new_ids, step, ids)
        layers.array_write(new_scores, step, scores)
        alive = layers.logical_not(layers.is_empty(new_ids))
        layers.logical_and(layers.less_than(step, limit), alive, out=going)
        # Each new prefix takes its parent's state and its parent's copy of the source.
        with layers.Switch() as switch, switch.case(going):
            layers.array_write(layers.gather(state, parents), step, states)
            layers.array_write(layers.sequence_expand(memory, new_ids), step, memories)
    return layers.beam_search_decode(ids, scores, BEAM, END)


def translate(exe, sources):
    program, count = fluid.Program(), len(sources)
    with fluid.program_guard(program, fluid.Program()):
        fetches = decoding()
    one_each = [[1] * count] * 2
    feed = {
        "source": fluid.create_lod_tensor(sources, [[len(s) for s in sources]], exe.place),
        "ids": fluid.create_lod_tensor(np.full((count, 1), START, "int64"), one_each, exe.place),
        "scores": fluid.create_lod_tensor(np.zeros((count, 1), "float32"), one_each, exe.place),
    }
    ids, scores = exe.run(program, feed, fetches, return_numpy=False)
    beams, offsets = ids.lod()
    for source, best in zip(sources, beams):
        rows = slice(offsets[best], offsets[best + 1])
        print(f"{source} -> {np.array(ids)[rows].tolist()} score {np.array(scores)[rows][-1]:.4f}")


def main():
    fluid.default_startup_program().random_seed = 1
    feeds, fetches = training()
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    feeder, random = fluid.DataFeeder(feeds, exe.place), np.random.RandomState(0)
    for step in range(STEPS):
        feed = feeder.feed([sample(random) for _ in range(BATCH)])
        cost, right = map(np.array, exe.run(feed=feed, fetch_list=fetches, return_numpy=False))
        print(f"step {step} loss {cost[0]:.6f} accuracy {right[0]:.3f}")
    translate(exe, [sample(random)[0] for _ in range(3)])


if __name__ == "__main__":
    main()
