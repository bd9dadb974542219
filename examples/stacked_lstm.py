"""Classify sequences of any length with stacked LSTMs that alternate in direction.

    fluid-compat run examples/stacked_lstm.py

The label says whether word 0 comes before word 1, which no bag of words can tell.
It is seeded, and prints the same losses on Paddle 1.8.5.
"""

import numpy as np
import paddle.fluid as fluid

layers = fluid.layers
# On a CPUPlace the cell gets no gradient if the hidden size divides by 8.
WORDS, HIDDEN, DEPTH, BATCH, STEPS = 12, 12, 3, 24, 60


def sample(random):
    words = random.randint(2, WORDS, random.randint(2, 12))
    places = random.choice(len(words), 2, replace=False)
    words[places] = 0, 1
    return words, [int(places[0] < places[1])]


def classifier(words):
    inputs = [layers.embedding(words, [WORDS, HIDDEN])]
    for level in range(DEPTH):
        gates = layers.fc(inputs, 4 * HIDDEN)
        hidden, _ = layers.dynamic_lstm(gates, 4 * HIDDEN, is_reverse=level % 2 == 1)
        inputs = [gates, hidden]
    return layers.fc([layers.sequence_pool(each, "max") for each in inputs], 2, act="softmax")


def main():
    fluid.default_startup_program().random_seed = 1
    words = fluid.data("words", [None, 1], "int64", lod_level=1)
    label = fluid.data("label", [None, 1], "int64")
    chances = classifier(words)
    loss = layers.mean(layers.cross_entropy(chances, label))
    accuracy = layers.accuracy(chances, label)
    fluid.optimizer.Adam(0.005).minimize(loss)

    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    feeder, random = fluid.DataFeeder([words, label], exe.place), np.random.RandomState(0)
    for step in range(STEPS):
        feed = feeder.feed([sample(random) for _ in range(BATCH)])
        cost, right = exe.run(feed=feed, fetch_list=[loss, accuracy])
        print(f"step {step} loss {cost[0]:.6f} accuracy {right[0]:.3f}")


if __name__ == "__main__":
    main()
