"""Time a saved model's inference on whichever runtime this Python has. Python 3.7 and later.

    fluid-compat run benchmarks/inference.py MODEL 1,3,224,224 [--params FILE]
    PADDLE_PYTHON benchmarks/inference.py MODEL 1,3,224,224 [--params FILE]
    python benchmarks/inference.py MODEL.onnx 1,3,224,224

The first output's sum of squares is printed too, to show that all ran the same model.
"""

import argparse
import os
import statistics
import time

import numpy as np

# These time compiled steps, so the first one waits for its code.
os.environ.setdefault("FLUID_COMPAT_TIER", "whole")


def on_onnx_runtime(arguments):
    import onnxruntime

    session = onnxruntime.InferenceSession(arguments.model)
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})


def on_fluid(arguments):
    import paddle.fluid as fluid

    exe = fluid.Executor(fluid.CPUPlace())
    files = arguments.program, arguments.params
    program, feeds, fetches = fluid.io.load_inference_model(arguments.model, exe, *files)
    return lambda x: exe.run(program, {feeds[0]: x}, fetches, use_program_cache=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("shape")
    parser.add_argument("--program")
    parser.add_argument("--params")
    arguments = parser.parse_args()
    run = (on_onnx_runtime if arguments.model.endswith(".onnx") else on_fluid)(arguments)
    x = np.random.RandomState(0).rand(*map(int, arguments.shape.split(","))).astype("float32")
    times = []
    for _ in range(200):
        start = time.perf_counter()
        outputs = run(x)
        times.append(time.perf_counter() - start)
    size = float(np.square(outputs[0]).sum())
    print(f"{statistics.median(times[50:]) * 1e3:.2f} ms; sum of squares {size:.5g}")


if __name__ == "__main__":
    main()
