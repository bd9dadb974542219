"""Timing training steps, for the benchmarks that run on real Paddle too."""

import os
import statistics
import sys
import time

import numpy as np
import paddle.fluid as fluid

# These time compiled steps, so the first one waits for its code.
os.environ.setdefault("FLUID_COMPAT_TIER", "whole")
L = fluid.layers
RANDOM = np.random.RandomState(0)
WARM_UP_STEPS, SECONDS = 5, 2.0


def classified(features, rows):
    """A loss for ten classes, and the feed of its labels."""
    labels = fluid.data("labels", [None, 1], "int64")
    loss = L.mean(L.softmax_with_cross_entropy(L.fc(features, 10), labels))
    return loss, {"labels": RANDOM.randint(0, 10, (rows, 1))}


def milliseconds(step):
    """The median step on the clock, and the mean step in processor time."""
    for _ in range(WARM_UP_STEPS):
        step()
    steps, processor = [], time.process_time()
    while sum(steps) < SECONDS or len(steps) < WARM_UP_STEPS:
        start = time.perf_counter()
        step()
        steps.append(time.perf_counter() - start)
    return 1e3 * statistics.median(steps), 1e3 * (time.process_time() - processor) / len(steps)


def report(models, step_of):
    """Time each model, or those that the command line names. `step_of` takes a loss and a feed."""
    for model in models:
        if sys.argv[1:] and model.__name__ not in sys.argv:
            continue
        with fluid.program_guard(fluid.Program(), fluid.Program()):  # noqa: SIM117
            with fluid.scope_guard(fluid.Scope()):
                step, start = step_of(*model()), time.perf_counter()
                step()
                first = time.perf_counter() - start
                clock, processor = milliseconds(step)
        steady = f"{clock:8.2f} ms a step{processor:8.2f} ms of processor time"
        print(f"{model.__name__:14}{steady}{first:6.1f} s for the first")
