"""Squeeze scikit-learn's digits through a few categorical variables, with gumbel_softmax.

    fluid-compat run examples/categorical_autoencoder.py

Each 8x8 image becomes 12 choices out of 8. Training samples the choices and anneals their
temperature; testing takes the likeliest ones, so a test image is rebuilt from 36 bits.
"""

import argparse

import numpy as np
import paddle
import paddle.fluid as fluid
from sklearn.datasets import load_digits

layers = fluid.layers
PIXELS, VARIABLES, CHOICES, BATCH = 64, 12, 8, 100


def encode(images):
    hidden = layers.fc(images, 128, act="relu")
    return layers.reshape(layers.fc(hidden, VARIABLES * CHOICES), [-1, VARIABLES, CHOICES])


def decode(codes):
    """The pixels' logits. The parameters are named, so that every call shares them."""
    hidden = layers.fc(codes, 128, act="relu", param_attr="hidden.w", bias_attr="hidden.b")
    return layers.fc(hidden, PIXELS, param_attr="pixels.w", bias_attr="pixels.b")


def train(epochs):
    """Return the test images' squared error, and that of always answering the mean image."""
    paddle.seed(0)
    random = np.random.RandomState(0)
    digits = random.permutation(load_digits().data / 16).astype("float32")
    training, testing = digits[:1500], digits[1500:]

    images = fluid.data("images", [None, PIXELS])
    logits = encode(images)
    likeliest = fluid.one_hot(layers.argmax(logits, axis=2), CHOICES)
    error = layers.reduce_mean(layers.square(layers.sigmoid(decode(likeliest)) - images))
    test_program = fluid.default_main_program().clone(for_test=True)

    temperature = fluid.data("temperature", [1])
    codes = layers.gumbel_softmax(logits, temperature, hard=True)
    rebuilding = layers.sigmoid_cross_entropy_with_logits(decode(codes), images)
    belief = layers.softmax(logits)
    from_uniform = belief * layers.log(belief * CHOICES + 1e-8)
    loss = (layers.reduce_sum(rebuilding) + 0.05 * layers.reduce_sum(from_uniform)) / BATCH
    fluid.optimizer.Adam(3e-3).minimize(loss)

    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    for epoch, heat in enumerate(np.geomspace(1.5, 0.5, epochs), 1):
        for batch in random.permutation(training).reshape(-1, BATCH, PIXELS):
            feed = {"images": batch, "temperature": np.float32([heat])}
            (value,) = executor.run(feed=feed, fetch_list=[loss])
        if epoch % 10 == 0:
            print(f"epoch {epoch:3}  temperature {heat:.2f}  loss {value[0]:.2f}")
    (found,) = executor.run(test_program, {"images": testing}, [error])
    return found[0], np.square(testing - training.mean(0)).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=100)
    print("test error {:.4f}; the mean image has {:.4f}".format(*train(parser.parse_args().epochs)))
