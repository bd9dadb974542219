"""Memory while shapes keep changing, which should level off, and the cost of very long programs.

Each case runs in a process of its own, with the compile cache off.
"""

import os
import resource
import subprocess
import sys
import time

import numpy as np

os.environ["FLUID_COMPAT_CACHE"] = "off"
from fluid_compat import fluid  # noqa: E402

L = fluid.layers
SIZES, REPORTS = 2000, 5
OPS_PER_LAYER = 13


def resident_mib() -> float:
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def started(loss: fluid.Variable) -> fluid.Executor:
    fluid.optimizer.Adam().minimize(loss)
    exe = fluid.Executor()
    exe.run(fluid.default_startup_program())
    return exe


def image_sizes() -> None:
    x = fluid.data("x", [None, 3, None, None])
    small = L.pool2d(L.batch_norm(L.conv2d(x, 8, 3, 2, 1), act="relu"), 2, "max", 2)
    loss = L.mean(L.square(L.resize_bilinear(L.conv2d(small, 3, 3), L.shape(x)[2:]) - x))
    exe, start = started(loss), time.perf_counter()
    print("| Image sizes | Seconds | Resident MiB |\n|--:|--:|--:|")
    for count, number in enumerate(np.random.default_rng(0).permutation(80 * 80)[:SIZES], 1):
        shape = 1, 3, 32 + number // 80, 32 + number % 80
        exe.run(feed={"x": np.ones(shape, "float32")}, fetch_list=[loss])
        if count % (SIZES // REPORTS) == 0:
            print(f"| {count} | {time.perf_counter() - start:.0f} | {resident_mib():.0f} |")


def long_program(ops: int) -> None:
    """The first step, and the peak once all of its code has been compiled."""
    h = fluid.data("x", [None, 16])
    for _ in range(ops // OPS_PER_LAYER):
        h = h + L.fc(h, 16, act="tanh") * 0.01
    loss, feed = L.mean(h * h), {"x": np.ones((8, 16), "float32")}
    exe, start = started(loss), time.perf_counter()
    exe.run(feed=feed, fetch_list=[loss])
    first = f"{time.perf_counter() - start:.1f} | {peak_mib():.0f}"
    os.environ["FLUID_COMPAT_TIER"] = "whole"
    program, start = fluid.default_main_program().clone(), time.perf_counter()
    exe.run(program, feed, [loss])
    print(f"| {ops} | {first} | {time.perf_counter() - start:.1f} | {peak_mib():.0f} |")


def main() -> None:
    if sys.argv[1:]:
        return image_sizes() if sys.argv[1] == "images" else long_program(int(sys.argv[1]))
    subprocess.run([sys.executable, __file__, "images"], check=True)
    print("\n| Ops | First step, s | Peak MiB | Compiling it all, s | Peak MiB |", flush=True)
    print("|--:|--:|--:|--:|--:|", flush=True)
    for ops in ("2000", "20000"):
        subprocess.run([sys.executable, __file__, ops], check=True)


if __name__ == "__main__":
    main()
