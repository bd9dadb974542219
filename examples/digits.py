"""Train a small convolutional net on scikit-learn's 8x8 digits. This is plain Fluid 1.8 code."""

import numpy as np
import paddle.fluid as fluid
from sklearn.datasets import load_digits

EPOCHS, BATCH, HELD_OUT = 12, 48, 357


def network(image):
    x = fluid.layers.conv2d(image, 16, 3, padding=1, bias_attr=False)
    x = fluid.layers.batch_norm(x, act="relu")
    x = fluid.nets.simple_img_conv_pool(x, 32, 3, pool_size=2, pool_stride=2, act="relu")
    return fluid.layers.fc(fluid.layers.fc(x, 64, act="relu"), 10, act="softmax")


def main():
    digits, random = load_digits(), np.random.RandomState(0)
    order = random.permutation(len(digits.target))
    images = (digits.images[order, None] / 16).astype("float32")
    labels = digits.target[order, None].astype("int64")

    fluid.default_startup_program().random_seed = 1
    image = fluid.data("image", [None, 1, 8, 8])
    label = fluid.data("label", [None, 1], "int64")
    probabilities = network(image)
    loss = fluid.layers.mean(fluid.layers.cross_entropy(probabilities, label))
    accuracy = fluid.layers.accuracy(probabilities, label)
    test_program = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.Adam(2e-3).minimize(loss)

    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    for epoch in range(EPOCHS):
        batches = (HELD_OUT + random.permutation(len(labels) - HELD_OUT)).reshape(-1, BATCH)
        feeds = ({"image": images[rows], "label": labels[rows]} for rows in batches)
        losses = [exe.run(feed=feed, fetch_list=[loss])[0] for feed in feeds]
        print(f"epoch {epoch + 1:2}  loss {np.mean(losses):.4f}")
    feed = {"image": images[:HELD_OUT], "label": labels[:HELD_OUT]}
    (score,) = exe.run(test_program, feed, [accuracy])
    print(f"accuracy on {HELD_OUT} held-out digits: {score[0]:.1%}")


if __name__ == "__main__":
    main()
