"""Chooses between a kernel and its reference function."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import jax

from .. import devices, explaining, settings

VARIABLE = "FLUID_COMPAT_KERNELS"
MODES = ("auto", "reference", "interpret", "gpu")
# Kernels address memory with int32, and their last tile reaches past the end.
MAX_ELEMENTS = 2**31 - 2**16
# Hopper and the data-centre Blackwells, which Mosaic GPU serves in every JAX that we support.
COMPUTE_CAPABILITIES = ("9.0", "10.0")
# Under `portable(True)` the references are traced whatever the device: to infer shapes, or to
# export. Such a trace does not run here, so `--explain` leaves it out.
portable = jax.make_user_context(False)
_PORTABLE = "portable"
_explained: set[str] = set()


def resolve_mode(mode: str | None = None) -> str:
    """Return `mode`, or else the environment's choice, having checked its spelling."""
    chosen = mode or settings.kernels()
    if chosen not in MODES:
        source = "mode" if mode else VARIABLE
        raise ValueError(f"{source} is {chosen!r}; it must be one of {', '.join(MODES)}.")
    return _PORTABLE if portable.value else chosen


def unfit_device() -> str | None:
    """Why the current device cannot run the kernels, or None if it can."""
    device = devices.tuning_target()
    if device.platform != "gpu" or not device.device_kind.startswith(("NVIDIA", "Tesla")):
        return f"the device ({device.device_kind}) is not an NVIDIA GPU"
    if device.compute_capability not in COMPUTE_CAPABILITIES:
        return (
            f"{device.device_kind} has compute capability {device.compute_capability}, "
            f"not {' or '.join(COMPUTE_CAPABILITIES)}"
        )
    return None


def unfit_sizes(*sizes: int) -> str | None:
    """Why the kernels cannot address arrays with these numbers of elements, or None."""
    if 0 in sizes:
        return "an array is empty"
    return f"an array has over {MAX_ELEMENTS} elements" if max(sizes) > MAX_ELEMENTS else None


def _explain(label: str, mode: str, what: str, why: str) -> None:
    line = f"{label} runs {what}, because {why}"
    if mode != _PORTABLE and settings.explains() and line not in _explained:
        _explained.add(line)
        explaining.say(line)


def run(
    kernel_name: str,
    reference: Callable[..., Any],
    *arrays: Any,
    label: str,
    mode: str,
    unfit: Callable[[], str | None],
    **options: Any,
) -> Any:
    """Call the kernel named "module.function", or `reference` where the kernel does not serve.

    `unfit` says why the kernel cannot take these arrays, and `label` is what users call the job.
    """
    reference, asked = functools.partial(reference, **options), f"the mode is {mode!r}"
    if mode in ("reference", _PORTABLE):
        obstacle: str | None = asked
    else:
        obstacle = (unfit_device() if mode == "auto" else None) or unfit()
    if obstacle:
        _explain(label, mode, "its XLA reference", obstacle)
        return reference(*arrays)

    if mode == "interpret":
        _explain(label, mode, "its kernel in Pallas's interpreter", asked)
        from .tiles import Tile as tile_type
    else:
        fits = f"it serves {devices.tuning_target().device_kind}" if mode == "auto" else asked
        _explain(label, mode, "its Mosaic GPU kernel", fits)
        from .mosaic import MosaicTile as tile_type  # type: ignore[assignment]
    module, name = kernel_name.split(".")
    function = getattr(importlib.import_module(f"{__package__}.{module}"), name)

    @jax.custom_batching.custom_vmap
    def launch(*arrays: Any) -> Any:
        kernel = functools.partial(function, tile_type=tile_type, **options)
        if mode == "auto":  # The arrays may yet turn out to be on the CPU.
            return jax.lax.platform_dependent(*arrays, cuda=kernel, default=reference)
        return kernel(*arrays)

    @launch.def_vmap
    def mapped(_size: int, batched: Any, *arrays: Any) -> Any:
        _explain(label, mode, "its XLA reference", "it is under vmap")
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
        results = jax.vmap(reference, axes)(*arrays)
        return results, jax.tree.map(lambda _: True, results)

    # First derivatives have kernels of their own, so only higher ones come this way.
    differentiable = jax.custom_jvp(launch)
    differentiable.defjvp(lambda primals, tangents: jax.jvp(reference, primals, tangents))
    return differentiable(*arrays)
