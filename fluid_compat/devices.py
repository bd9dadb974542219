"""The JAX device that the code being traced or run is meant for."""

from __future__ import annotations

from typing import Any

import jax


def chosen_device() -> Any:
    """The device of the enclosing `jax.default_device`, or None."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen


def current_device() -> Any:
    return chosen_device() or jax.local_devices()[0]


def tuning_target() -> Any:
    """The device to choose a form of an op for. Every form gives the same results anywhere."""
    return current_device()


def is_remote(array: Any) -> bool:
    """Whether NumPy could read an array only by waiting for a device and copying from it."""
    return isinstance(array, jax.Array) and any(each.platform != "cpu" for each in array.devices())
