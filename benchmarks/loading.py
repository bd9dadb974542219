"""Time and peak memory of loading a large model from each layout. Linux only."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fluid_compat
from fluid_compat import fluid

SIDE = 4096  # A square float32 weight of 64 MiB.
LAYOUTS = ["separate", "combined", "checkpoint", "w.safetensors", "w.npz"]
COMMAND = [sys.executable, "-m", "fluid_compat"]


def build(count):
    out = fluid.data("x", [None, SIDE])
    for _ in range(count):
        out = fluid.layers.fc(out, SIDE, bias_attr=False)
    return fluid.default_main_program(), out


def write(folder, count):
    (program, out), exe = build(count), fluid.Executor(fluid.CPUPlace())
    values = np.random.default_rng(0).standard_normal((SIDE, SIDE), "float32") / 64
    fluid.set_program_state(program, {p.name: values for p in program.all_parameters()})
    fluid.io.save_inference_model(folder / "separate", ["x"], [out], exe)
    fluid.io.save_inference_model(folder / "combined", ["x"], [out], exe, params_filename="params")
    fluid.save(program, folder / "checkpoint" / "step")
    for name in LAYOUTS[3:]:
        command = [*COMMAND, "convert", folder / "combined", folder / name]
        subprocess.run(command, check=True, capture_output=True)


def memory(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def measure(call, path, count):
    """Print one load's seconds, and its growth in resident memory over the weights' size."""
    (program, out), exe = build(count), fluid.Executor(fluid.CPUPlace())
    before, start = memory("VmRSS"), time.perf_counter()
    if call == "load_weights":
        fluid_compat.load_weights(path)
    else:
        fluid.load(program, path, exe)
    if call == "load_and_run":
        exe.run(program, {"x": np.ones((1, SIDE), "float32")}, [out])
    growth = (memory("VmHWM") - before) / (count * SIDE * SIDE * 4)
    print(f"{time.perf_counter() - start:.1f} s, {growth:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=float, default=1, help="the size of the weights")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    count = round(arguments.gib * 16)
    if arguments.measure:
        return measure(*arguments.measure, count)
    calls = ["load_weights", "load", "load_and_run"]
    print("".join(f"{title:16}" for title in ["", "inspect", *calls]))
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), count)
        for layout in LAYOUTS:
            path, start = Path(folder, layout), time.perf_counter()
            subprocess.run([*COMMAND, "inspect", path], check=True, capture_output=True)
            cells = [layout, f"{time.perf_counter() - start:.2f} s"]
            for call in calls:
                command = [sys.executable, __file__, f"--gib={arguments.gib}", "--measure", call]
                cells.append(subprocess.check_output([*command, path], text=True).strip())
            print("".join(f"{cell:16}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
