"""Chooses between a kernel and its reference function."""

import functools
import importlib
import importlib.util
import os
from collections.abc import Callable
from typing import Any

import jax

VARIABLE = "FLUID_COMPAT_KERNELS"
MODES = ("auto", "reference", "interpret", "gpu")
# Kernels address memory with int32, and their last tile reaches past the end.
MAX_ELEMENTS = 2**31 - 2**16


def resolve_mode(mode: str | None = None) -> str:
    """Return `mode`, or else the environment's choice, having checked its spelling."""
    chosen = mode or os.environ.get(VARIABLE) or "auto"
    if chosen not in MODES:
        source = "mode" if mode else VARIABLE
        raise ValueError(f"{source} is {chosen!r}; it must be one of {', '.join(MODES)}.")
    return chosen


@functools.cache
def has_kernel_device() -> bool:
    """Say whether the default device is a GPU that this JAX can compile our kernels for."""
    device = jax.devices()[0]
    if device.platform != "gpu" or not device.device_kind.startswith(("NVIDIA", "Tesla")):
        return False
    has_triton = importlib.util.find_spec("jax.experimental.pallas.triton") is not None
    return has_triton and float(device.compute_capability) >= 8.0


def run(
    kernel_name: str,
    reference: Callable[..., Any],
    *arrays: Any,
    mode: str,
    served: bool,
    **options: Any,
) -> Any:
    """Call `reference`, or the kernel named "module.function" if `mode` and `served` allow."""
    reference = functools.partial(reference, **options)
    if not served or mode == "reference" or (mode == "auto" and not has_kernel_device()):
        return reference(*arrays)

    module, name = kernel_name.split(".")
    launch = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    launch = functools.partial(launch, interpret=mode == "interpret", **options)

    @jax.custom_jvp
    def kernel(*arrays: Any) -> Any:
        if mode == "auto":  # A machine with a GPU can still run this call on its CPU.
            return jax.lax.platform_dependent(*arrays, cuda=launch, default=reference)
        return launch(*arrays)

    # First derivatives have kernels of their own, so only higher ones come this way.
    kernel.defjvp(lambda primals, tangents: jax.jvp(reference, primals, tangents))
    return kernel(*arrays)
