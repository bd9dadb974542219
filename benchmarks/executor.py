"""What the Executor adds to a step, beside the same work as a bare `jax.jit` call."""

import os
import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np

from fluid_compat import fluid

# These time compiled steps, so the first one waits for its code.
os.environ.setdefault("FLUID_COMPAT_TIER", "whole")
L = fluid.layers
random = np.random.RandomState(0)


def side_by_side(first, second, calls):
    """The median seconds per call of each, in alternating rounds."""
    times = [], []
    for round_number in range(8):
        for function, found in zip((first, second), times):
            for _ in range(calls):
                start = time.perf_counter()
                function()
                found += [time.perf_counter() - start] if round_number else []
    return [statistics.median(found) for found in times]


def ours(build, make_feed):
    main, startup, scope = fluid.Program(), fluid.Program(), fluid.Scope()
    with fluid.program_guard(main, startup):
        fetches = [build()]
    exe = fluid.Executor()
    exe.run(startup, scope=scope)
    return lambda: exe.run(main, make_feed(), fetches, scope=scope)


def by_hand(loss, parameters, feed):
    """An SGD step in plain JAX, with its parameters donated and its loss read."""

    def update(parameters, *batch):
        value, slopes = jax.value_and_grad(loss)(parameters, *batch)
        return [p - 1e-3 * slope for p, slope in zip(parameters, slopes)], value

    step, state = jax.jit(update, donate_argnums=0), [jnp.asarray(p, "float32") for p in parameters]

    def run():
        state[:], value = step(state, *feed.values())
        return np.array(value)

    return run


def trained(loss):
    fluid.optimizer.SGD(1e-3).minimize(loss)
    return loss


def trivial():
    feed, double = {"x": np.ones(4, "float32")}, jax.jit(lambda x: x * 2)
    step = ours(lambda: fluid.data("x", [4]) * 2, lambda: feed)
    return step, lambda: np.array(double(feed["x"])), 2000


def many_parameters(count=500):
    feed = {"x": np.ones(8, "float32")}

    def build():
        x = fluid.data("x", [8])
        return trained(
            L.mean(L.sums([x * L.create_parameter([8], "float32") for _ in range(count)]))
        )

    bare = by_hand(lambda ps, x: sum(x * p for p in ps).mean(), np.ones((count, 8)), feed)
    return ours(build, lambda: feed), bare, 100


def lenet():
    feed = {"x": random.rand(64, 1, 28, 28).astype("float32"), "y": random.randint(0, 10, (64, 1))}

    def build():
        x = fluid.data("x", [None, 1, 28, 28])
        for filters in (20, 50):
            x = fluid.nets.simple_img_conv_pool(x, filters, 5, 2, 2, act="relu")
        label = fluid.data("y", [None, 1], "int64")
        return trained(L.mean(L.softmax_with_cross_entropy(L.fc(x, 10), label)))

    def loss(parameters, x, y):
        x = x.transpose(0, 2, 3, 1)
        for kernel, bias in (parameters[:2], parameters[2:4]):
            x = jax.lax.conv_general_dilated(
                x, kernel, (1, 1), "VALID", None, None, ("NHWC", "HWIO", "NHWC")
            )
            half = x.shape[1] // 2
            x = jax.nn.relu(x + bias).reshape(64, half, 2, half, 2, -1).max((2, 4))
        scores = jax.nn.log_softmax(x.reshape(64, -1) @ parameters[4] + parameters[5])
        return -jnp.take_along_axis(scores, y, 1).mean()

    shapes = (5, 5, 1, 20), (20,), (5, 5, 20, 50), (50,), (800, 10), (10,)
    return (
        ours(build, lambda: feed),
        by_hand(loss, [random.randn(*s) / 20 for s in shapes], feed),
        10,
    )


def sparse_step(height):
    def build():
        rows = L.embedding(fluid.data("ids", [None, 26, 1], "int64"), [height, 16], is_sparse=True)
        loss = L.mean(L.square(L.fc(L.fc(rows, 128, act="relu"), 1)))
        fluid.optimizer.Adagrad(0.01).minimize(loss)
        return loss

    return ours(build, lambda: {"ids": random.randint(0, height, (256, 26, 1))})


def larger_table():
    return sparse_step(20_000_000), sparse_step(2_000_000), 50


def sparse_rows_by_hand(height):
    """Only the part that touches the table: a lookup, and Adagrad on those rows."""

    def update(table, moment, ids):
        slope = table[ids] + 1
        moment = moment.at[ids].add(slope**2)
        return table.at[ids].add(-0.01 * slope / jnp.sqrt(moment[ids])), moment

    step = jax.jit(update, donate_argnums=(0, 1))
    state = [jnp.ones((height, 16)), jnp.ones((height, 16))]

    def run():
        state[:] = jax.block_until_ready(step(*state, random.randint(0, height, 256 * 26)))

    return run


def larger_table_by_hand():
    return sparse_rows_by_hand(20_000_000), sparse_rows_by_hand(2_000_000), 50


ROWS = {
    "A trivial program, against the bare call": trivial,
    "500 parameters, against the bare call": many_parameters,
    "LeNet, against NHWC JAX by hand": lenet,
    "A sparse table of 20 million rows, against 2 million": larger_table,
    "Those tables' rows alone, in JAX by hand": larger_table_by_hand,
}

if __name__ == "__main__":
    print("| Step | ms | The other's ms | Ratio |\n|---|--:|--:|--:|")
    for label, prepare in ROWS.items():
        first, second = side_by_side(*prepare())
        print(
            f"| {label} | {first * 1e3:.3f} | {second * 1e3:.3f} | {first / second:.2f} |",
            flush=True,
        )
