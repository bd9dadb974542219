"""Large host arrays in NumPy's memory, which has huge pages where XLA's does not.

Filling a large array is mostly page faults, and gathering from one is mostly TLB misses.
"""

import math
from typing import Any

import numpy as np

HUGE_PAGES_FROM = 2**22  # bytes
_ALIGNMENT = 64


def adoptable_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that are aligned so that `jax.device_put` takes them over without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)
