"""Tag the names in sentences with a bidirectional GRU and a CRF.

    fluid-compat run examples/crf_tagger.py

People and places share their words, so only the cue word before a name tells which it is.
It is seeded, and prints the same losses on Paddle 1.8.5.
"""

import numpy as np
import paddle.fluid as fluid

layers = fluid.layers
KINDS, FIRST_NAME, FIRST_FILLER, WORDS = 2, 2, 10, 20
OUTSIDE = 2 * KINDS  # in IOB, each kind of name has a tag to begin it and a tag to go on
HIDDEN, BATCH, STEPS = 16, 16, 60


def sample(random):
    words, tags = [], []
    for _ in range(random.randint(1, 4)):
        kind, gap, size = random.randint(KINDS), random.randint(3), random.randint(1, 4)
        words += [*random.randint(FIRST_FILLER, WORDS, gap), kind]
        words += list(random.randint(FIRST_NAME, FIRST_FILLER, size))
        tags += [OUTSIDE] * (gap + 1) + [2 * kind] + [2 * kind + 1] * (size - 1)
    return words, tags


def emissions(words):
    vectors = layers.embedding(words, [WORDS, HIDDEN], is_sparse=True)
    directions = [
        layers.dynamic_gru(layers.fc(vectors, 3 * HIDDEN), HIDDEN, is_reverse=backwards)
        for backwards in (False, True)
    ]
    return layers.fc(layers.concat(directions, axis=1), OUTSIDE + 1)


def main():
    fluid.default_startup_program().random_seed = 1
    words = fluid.data("words", [None, 1], "int64", lod_level=1)
    tags = fluid.data("tags", [None, 1], "int64", lod_level=1)
    scores, transition = emissions(words), fluid.ParamAttr("transition")
    loss = layers.mean(layers.linear_chain_crf(scores, tags, transition))
    f1 = layers.chunk_eval(layers.crf_decoding(scores, transition), tags, "IOB", KINDS)[2]
    fluid.optimizer.Adam(0.01).minimize(loss)

    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    feeder, random = fluid.DataFeeder([words, tags], exe.place), np.random.RandomState(0)
    for step in range(STEPS):
        feed = feeder.feed([sample(random) for _ in range(BATCH)])
        cost, score = exe.run(feed=feed, fetch_list=[loss, f1])
        print(f"step {step} loss {cost[0]:.6f} F1 {score[0]:.3f}")


if __name__ == "__main__":
    main()
