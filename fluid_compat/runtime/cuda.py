"""Starting JAX's CUDA back end as Paddle's FLAGS_ ask, and saying why when it does not start."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import logging
import os
import pkgutil
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

CLIENT_OPTIONS = "jax_pjrt_client_create_options"
# With any of these set, the user has told JAX how to take memory, and Paddle's flags stand back.
MEMORY_VARIABLES = (
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_CLIENT_MEM_FRACTION",
)
# FLAGS_cudnn_deterministic
is_deterministic = False


@functools.cache
def is_installed() -> bool:
    """Whether this environment has JAX's CUDA plug-in."""
    spec = importlib.util.find_spec("jax_plugins")
    plugins = pkgutil.iter_modules(spec.submodule_search_locations) if spec else ()
    return any(plugin.name.startswith("xla_cuda") for plugin in plugins)


def _is_turned_off() -> bool:
    platforms = jax.config.jax_platforms  # type: ignore[attr-defined]
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1")
    return is_hidden or bool(platforms and {"cuda", "gpu"}.isdisjoint(platforms.split(",")))


def is_wanted() -> bool:
    return is_installed() and not _is_turned_off()


def set_client_options(**options: Any) -> None:
    """They take effect when JAX next starts CUDA."""
    current = getattr(jax.config, CLIENT_OPTIONS) or {}
    if isinstance(current, str):
        current = dict(pair.split(":") for pair in current.split(";"))
    if is_wanted():  # any other plug-in would be given them too
        jax.config.update(CLIENT_OPTIONS, current | options)


def allocate_as(strategy: str, fraction: float) -> None:
    """Take memory on demand or, as Paddle's older allocators did, `fraction` of it at the start."""
    if any(map(os.environ.get, MEMORY_VARIABLES)):
        return
    if strategy == "auto_growth" or not fraction:
        set_client_options(allocator="default", preallocate=False, memory_fraction=1.0)
    else:  # Unlike JAX's own pool, CUDA's grows past its first size, as Paddle's did.
        set_client_options(allocator="cuda_async", preallocate=True, memory_fraction=fraction)


def reserve(device: Any, megabytes: int) -> None:
    """Grow a GPU's pool to at least this size, or as far as the card has room."""
    if device.platform == "gpu" and megabytes > 0:
        try:
            block = jnp.zeros((megabytes, 2**20), np.uint8, device=device).block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
        else:
            block.delete()  # the pool keeps what it frees


class _Failures(logging.Handler):
    """JAX only logs the exception of a plug-in that cannot load its driver or its libraries."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.reasons: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and "cuda" in record.getMessage():
            self.reasons.append(str(record.exc_info[1]))


@functools.cache
def start() -> str | None:
    """Start JAX's back ends. Returns why CUDA has failed, if it was meant to start.

    JAX reports a failure once, and from then on behaves as if the machine had only a CPU.
    """
    logger, failures = logging.getLogger("jax"), _Failures()
    logger.addHandler(failures)
    try:
        is_on_cpu = jax.local_devices()[0].platform == "cpu"
    except RuntimeError as error:
        if "'cuda'" not in str(error):
            raise
        return None if _is_turned_off() else str(error)
    finally:
        logger.removeHandler(failures)
    if not is_wanted() or not is_on_cpu or _has_started():
        return None
    return "\n".join(failures.reasons) or "JAX found no NVIDIA GPU, or has logged its reason above."


def _has_started() -> bool:
    try:
        return bool(jax.local_devices(backend="cuda"))
    except RuntimeError:
        return False


@functools.cache
def cudnn_version() -> int | None:
    """That of the library that JAX has loaded, whether it came from a wheel or from the system."""
    try:
        return ctypes.CDLL("libcudnn.so.9").cudnnGetVersion()
    except OSError:
        return None
