"""Paddle's places, and the JAX device behind each."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any

import jax

from .. import settings
from ..devices import current_device
from ..errors import FluidError, located, user_origin, warn_once
from ..systems import at_fork
from . import cuda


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

    def set_place(self, place: Place) -> None:
        """Become that place, as Paddle's generic `core.Place` does."""
        self.__class__, self._id = type(place), place._id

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


class _Started:
    """Whether we have started JAX's backends, and whether that was in a parent process."""

    here = before_fork = False


def _note_fork() -> None:
    _Started.before_fork |= _Started.here


at_fork(after_in_child=_note_fork)


def is_forked() -> bool:
    """Whether XLA is unusable here, since its threads and its GPUs stayed with a parent."""
    return _Started.before_fork


def require_xla(what: str) -> None:
    """For code that calls XLA directly, and so has no way to run in a forked child."""
    if _Started.before_fork:
        raise refusal_after_fork(what)
    _Started.here = True


def refusal_after_fork(what: str) -> FluidError:
    message = (
        f"{what} in a process that was forked after JAX had started. Start the process with "
        "multiprocessing.get_context('spawn'), or fork before making an Executor or a predictor."
    )
    return FluidError(located(message, user_origin()))


@functools.cache
def gpus() -> list[Any]:
    """Raises if JAX's GPU build is installed and cannot start: the CPU is no stand-in then."""
    _Started.here = True
    if settings.cpu_as_gpu():
        return []
    if reason := cuda.start():
        message = f"CUDA did not start: {reason}\nTo run on the CPU, set JAX_PLATFORMS=cpu."
        raise FluidError(located(message, user_origin()))
    try:
        return jax.local_devices(backend="gpu")
    except RuntimeError:
        return []


def has_cuda() -> bool:
    """What a script that asks for CUDA is told."""
    return settings.cpu_as_gpu() or bool(gpus())


@functools.cache
def device_of(place: Place) -> Any:
    if not isinstance(place, Place):
        raise TypeError(f"expected fluid.CPUPlace() or fluid.CUDAPlace(n), not {place!r}")
    if isinstance(place, CUDAPlace) and not settings.cpu_as_gpu():
        # By the GPU's own number: in a job, JAX shows a worker only those that it has selected.
        for device in gpus():
            if device.local_hardware_id == place._id:
                return device
        if gpus():
            raise FluidError(f"there is no {place}: JAX sees {len(gpus())} GPU(s)")
        warn_once(
            "JAX sees no GPU, so CUDAPlace runs on the CPU. For a GPU, install the cuda extra."
        )
    _Started.here = True
    cuda.start()  # a CPUPlace does not need it to succeed
    return jax.local_devices(backend="cpu")[0]


def devices_of(places: Sequence[Place]) -> list[Any]:
    """A device for each place. Where JAX has too few, places share them."""
    if not isinstance(places[0], CUDAPlace) or not gpus():
        device_of(places[0])
        return [_in_turn(jax.local_devices(backend="cpu"), at) for at in range(len(places))]
    numbered = {device.local_hardware_id: device for device in gpus()}
    if any(place._id not in numbered for place in places):
        warn_once(f"JAX sees {len(gpus())} GPU(s), so the places {list(places)} share them.")
    return [numbered.get(place._id) or _in_turn(gpus(), place._id) for place in places]


def _in_turn(devices: Sequence[Any], number: int) -> Any:
    return devices[number % len(devices)]


def is_on_cpu() -> bool:
    """Whether the step that is running, or being prepared, is for the CPU."""
    return current_device().platform == "cpu"


def selected_gpus() -> list[int] | None:
    """The GPUs that a launcher has given this process, if one has."""
    selected = os.environ.get("FLAGS_selected_gpus")  # noqa: SIM112
    return [int(part) for part in selected.split(",")] if selected else None


def forget_devices() -> None:
    """For when JAX's backends are made anew."""
    cuda.start.cache_clear()
    gpus.cache_clear()
    device_of.cache_clear()
