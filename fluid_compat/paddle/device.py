"""Choosing a device by name, as Paddle 2.x does."""

from __future__ import annotations

import re

from ..runtime.places import CPUPlace, CUDAPlace, Place
from .fluid.core import (
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_ipu,
    is_compiled_with_mlu,
    is_compiled_with_npu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)

__all__ = [
    "get_device",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_ipu",
    "is_compiled_with_mlu",
    "is_compiled_with_npu",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "set_device",
]
_chosen: str | None = None


def set_device(device: str) -> Place:
    """The place for "cpu", "gpu" or "gpu:N". Give it to the Executor."""
    global _chosen
    found = re.fullmatch(r"cpu|gpu(?::(\d+))?", device.lower())
    if not found:
        raise ValueError(f"the device must be 'cpu', 'gpu' or 'gpu:N', not {device!r}")
    index = int(found[1] or 0)
    _chosen = "cpu" if found[0] == "cpu" else f"gpu:{index}"
    return CPUPlace() if _chosen == "cpu" else CUDAPlace(index)


def get_device() -> str:
    """What `set_device` chose; before that, the first GPU if there is one."""
    return _chosen or ("gpu:0" if is_compiled_with_cuda() else "cpu")
