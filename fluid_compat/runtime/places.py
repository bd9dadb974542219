"""Paddle's places, and the JAX device behind each."""

from __future__ import annotations

import functools
from typing import Any

import jax

from ..errors import FluidError, warn_once


class Place:
    """Where a program runs. Places of one kind and number are equal."""

    _id = 0

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._id == self._id  # type: ignore[attr-defined]

    _equals = __eq__

    def __hash__(self) -> int:
        return hash((type(self), self._id))

    def __repr__(self) -> str:
        return type(self).__name__

    def is_cpu_place(self) -> bool:
        return isinstance(self, CPUPlace)

    def is_gpu_place(self) -> bool:
        return isinstance(self, CUDAPlace)


class CPUPlace(Place):
    """The host's processors."""


class CUDAPinnedPlace(Place):
    """Host memory. It runs as CPUPlace does."""


class CUDAPlace(Place):
    """One of JAX's GPUs. On a machine with none, the CPU."""

    def __init__(self, id: int = 0) -> None:
        if int(id) < 0:
            raise ValueError(f"CUDAPlace takes a device number from 0, not {id}")
        self._id = int(id)

    def get_device_id(self) -> int:
        return self._id

    gpu_device_id = get_device_id

    def __repr__(self) -> str:
        return f"CUDAPlace({self._id})"


@functools.cache
def gpus() -> list[Any]:
    try:
        return jax.local_devices(backend="gpu")
    except RuntimeError:
        return []


@functools.cache
def device_of(place: Place) -> Any:
    if not isinstance(place, Place):
        raise TypeError(f"expected fluid.CPUPlace() or fluid.CUDAPlace(n), not {place!r}")
    if isinstance(place, CUDAPlace):
        if place._id < len(gpus()):
            return gpus()[place._id]
        if gpus():
            raise FluidError(f"there is no {place}: JAX sees {len(gpus())} GPU(s)")
        warn_once(
            "JAX sees no GPU, so CUDAPlace runs on the CPU. For a GPU, install the cuda extra."
        )
    return jax.local_devices(backend="cpu")[0]


def chosen_device() -> Any:
    """The device of the enclosing `jax.default_device`, or None."""
    return jax.config.jax_default_device  # type: ignore[attr-defined]


def current_device() -> Any:
    return chosen_device() or jax.local_devices()[0]
