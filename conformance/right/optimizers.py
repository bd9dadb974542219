"""Optimizers and their helpers."""

import numpy as np

from conformance.right.toolkit import (
    case,
    exe,
    given,
    layers,
    noise,
    optimizers,
    parameter,
    run,
    same,
    table_gradient,
    trained_table,
    value,
)
from fluid_compat import fluid


@case
def momentum_sparse_rows():
    table, ids = noise(6, 2), [5, 3, 0, 1]
    found = trained_table(optimizers.Momentum(0.1, 0.9), table, [ids])
    same("the table", found, table - 0.1 * table_gradient(table, ids))


@case
def adam_sparse_bias_correction():
    table, batches, first, second = noise(4, 2), [[0, 1, 1], [2], [1, 3]], 0, 0
    found = trained_table(optimizers.Adam(0.1), table, batches)
    for step, ids in enumerate(batches, 1):
        slope = table_gradient(table, ids)
        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
        rate = 0.1 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        table = table - rate * first / (np.sqrt(second) + 1e-8)
    same("the table", found, table)


@case
def adadelta_step():
    table, ids, slopes, steps = noise(2, 2), [0, 1], 0, 0
    found = trained_table(optimizers.Adadelta(1.0, 0.01, 0.5), table, [ids] * 3, sparse=False)
    for _ in range(3):
        slope = table_gradient(table, ids)
        slopes = 0.5 * slopes + 0.5 * slope**2
        step = np.sqrt((steps + 0.01) / (slopes + 0.01)) * slope
        table, steps = table - step, 0.5 * steps + 0.5 * step**2
    same("the table", found, table)


@case
def ftrl_l2():
    table, ids = noise(2, 2), [0, 1]
    found = trained_table(optimizers.Ftrl(0.5, l2=3.0), table, [ids], sparse=False)
    slope = table_gradient(table, ids)
    linear = slope - abs(slope) / 0.5 * table
    same("the table", found, -linear / (abs(slope) / 0.5 + 2 * 3.0))


@case
def sparse_padding_row():
    table = noise(4, 2)
    found = trained_table(optimizers.SGD(0.1), table, [[0, 2, 0]], padding_idx=0)
    same("the table", found, table - 0.1 * table_gradient(table, [2]))


@case
def dpsgd_noise():
    weight = parameter("w", np.zeros(4000))
    optimizers.Dpsgd(1.0, clip=1.0, batch_size=1.0, sigma=1.0).minimize(layers.mean(weight))
    run()
    same("the spread of the noise among the weights", value("w").std(), 1, 0.05)


@case
def gradient_clip_of_some():
    clipped, free = parameter("clipped", [0.0]), parameter("free", [0.0])
    loss = layers.reduce_sum(clipped * 10.0 + free * 10.0)
    fluid.clip.set_gradient_clip(fluid.clip.GradientClipByValue(1.0), [clipped])
    optimizers.SGD(1.0).minimize(loss)
    run()
    same("the weights", [value("clipped"), value("free")], [-1, -10])


@case
def moving_average_applied_twice():
    optimizers.SGD(1.0).minimize(layers.reduce_sum(parameter("w", [10.0])))
    average = optimizers.ExponentialMovingAverage(0.5)
    average.update()
    wanted = 0
    for step in (1, 2):
        run()
        wanted = 0.5 * wanted + 0.5 * (10 - step)
        with average.apply(exe):
            same(f"average {step}", value("w"), wanted / (1 - 0.5**step))


@case
def recomputed_batch_norm():
    x = noise(4, 2) + 3
    scaled = layers.elementwise_mul(given(x), parameter("w", [1.0, 1.0]))
    kept = layers.tanh(scaled)
    later = layers.tanh(layers.batch_norm(kept, moving_mean_name="mean"))
    optimizer = optimizers.RecomputeOptimizer(optimizers.SGD(0.0))
    optimizer._set_checkpoints([kept, later])
    optimizer.minimize(layers.mean(layers.square(later)))
    run()
    same("the running mean", value("mean"), 0.1 * np.tanh(x).mean(0))


@case
def rmsprop_sparse_rows():
    table, ids = noise(6, 2), [5, 3, 0, 1]
    gradient = table_gradient(table, ids)
    wanted = table - 0.1 * gradient / np.sqrt(0.05 * gradient**2 + 1e-6)
    same("the table", trained_table(optimizers.RMSProp(0.1), table, [ids]), wanted)


@case
def moving_average_integer_steps():
    weight = parameter("w", [4.0])
    optimizers.SGD(0.0).minimize(layers.mean(weight))
    average = optimizers.ExponentialMovingAverage(0.999, layers.fill_constant([1], "int64", 8))
    average.update()
    run(weight)
    same("the average", value(average._ema_vars["w"].name), 4 * (1 - 9 / 18))


@case
def loss_scaling_period():
    amp = fluid.contrib.mixed_precision
    lists = amp.AutoMixedPrecisionLists(custom_black_list=["mul"])
    optimizer = amp.decorate(optimizers.SGD(0.01), lists, 4.0, incr_every_n_steps=2)
    optimizer.minimize(layers.mean(layers.fc(given(noise(2, 3)), 1)))
    same("the scales", [run(optimizer.get_loss_scaling()) for _ in range(4)], [4, 8, 8, 16])


@case
def batch_norm_variable_momentum():
    x = noise(4, 2)
    run(layers.batch_norm(given(x), momentum=given([0.25]), moving_mean_name="mean"))
    same("the running mean", value("mean"), 0.75 * x.mean(0))
