"""Check this package on a GPU, time it there, and write a report. On a CPU it uses toy sizes."""

from __future__ import annotations

import argparse
import importlib.metadata
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import jax

from fluid_compat import fluid
from fluid_compat.kernels.dispatch import unfit_device
from fluid_compat.runtime import cuda

from . import bert, kernels, resnet, training

ROOT = Path(__file__).parents[2]
CASES, KERNELS = "conformance/test_ops.py::test_case", "tests/kernels/test_kernels_for_gpu.py"
ON_A_GPU = {
    "Conformance cases, one in eight": [CASES, "--gpu", "--every=8"],
    "Kernels against their references": [KERNELS],
    "Rounding, waiting and readers": ["tests/gpu", "-k", "rounding or waiting or double_buffer"],
    "Starting CUDA, and workers": ["tests/gpu", "-k", "starting_cuda or workers"],
}
ON_A_CPU = {
    "Conformance cases, one in 200": [CASES, "--every=200"],
    "Kernels, lowered for CUDA": [KERNELS, "--every=20"],
}


def _test(suites: dict[str, list[str]]) -> tuple[list[str], bool]:
    """Run the suites side by side. Returns the lines of a table, and whether all have passed."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    logs = {name: tempfile.TemporaryFile("w+") for name in suites}  # noqa: SIM115
    runs = {
        name: subprocess.Popen([*command, *suites[name]], cwd=ROOT, stdout=log, stderr=log)
        for name, log in logs.items()
    }
    lines = ["| Tests | Result |", "|---|---|"]
    for name, log in logs.items():
        runs[name].wait()
        with log:
            log.seek(0)
            output = log.read()
        if runs[name].returncode:
            print(output, file=sys.stderr)
        results = [line for line in output.splitlines() if " passed" in line or " failed" in line]
        lines.append(f"| {name} | {(results or ['did not run'])[-1]} |")
    return lines, not any(run.returncode for run in runs.values())


def _machine() -> str:
    device = jax.local_devices()[0]
    versions = f"Python {sys.version.split()[0]}, JAX {jax.__version__}"
    if device.platform == "cpu":
        return f"No GPU: toy sizes, and interpreted kernels. The times mean nothing. {versions}."
    versions += f", {device.client.platform_version.splitlines()[-1]}, cuDNN {cuda.cudnn_version()}"
    peers = [f", PyTorch {each.version}" for each in importlib.metadata.distributions(name="torch")]
    return f"{device.device_kind}. {versions}{''.join(peers)}."


def _timings(has_gpu: bool) -> Iterator[str]:
    if has_gpu and (reason := unfit_device()):
        yield f"The kernels were not timed: {reason}."
    else:
        yield from kernels.table(
            *((kernels.JOBS, "gpu") if has_gpu else (kernels.TOYS, "interpret"))
        )
    yield ""
    full = {"ResNet-50, 64 images": resnet.ResNet(), "BERT-base, 32 × 128 words": bert.Bert()}
    toys = {"A toy ResNet": resnet.TOY, "A toy BERT": bert.TOY}
    yield from training.table(full if has_gpu else toys, fluid.Executor().place)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--report", type=Path, default=ROOT / "build" / "gpu-check.md")
    path, start = parser.parse_args().report, time.monotonic()
    has_gpu = fluid.is_compiled_with_cuda()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as report:

        def write(*lines: str) -> None:
            for file in (report, sys.stdout):
                print(*lines, sep="\n", file=file, flush=True)

        write("# GPU check", "", _machine(), "")
        lines, has_passed = _test(ON_A_GPU if has_gpu else ON_A_CPU)
        write(*lines, "")
        for line in _timings(has_gpu):
            write(line)
        write("", f"It took {time.monotonic() - start:.0f} s.")
    print(f"The report is {path}")
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
