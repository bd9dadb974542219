"""The switches that 2.x functions read: eager or graph, gradients, the seed and the float type."""

from __future__ import annotations

import contextlib
import contextvars
from typing import Any

import numpy as np

from ...ops.base.randomness import reseed
from ...values import is_floating, numpy_dtype

_static = False
_default_dtype = np.dtype("float32")
_recording = contextvars.ContextVar("recording", default=True)


def enable_static() -> None:
    """Make 2.x functions add ops to the default program, whatever they are given."""
    global _static
    _static = True


def disable_static(place: Any = None) -> None:
    """Make 2.x functions compute at once, unless they are given a Variable."""
    global _static
    _static = False


def in_dynamic_mode() -> bool:
    """Whether 2.x functions compute at once."""
    return not _static


def seed(seed: int) -> None:
    """Make every later unseeded draw repeatable, eager or in a program."""
    reseed(int(seed) % 2**64)


def get_default_dtype() -> str:
    """The dtype that Python floats get."""
    return _default_dtype.name


def set_default_dtype(d: Any) -> None:
    """Choose the dtype that Python floats get."""
    global _default_dtype
    dtype = numpy_dtype(d)
    if not is_floating(dtype) or dtype.kind == "c":
        raise TypeError(f"the default dtype must be a float type, not {dtype}")
    _default_dtype = dtype


def dtype_or_default(dtype: Any) -> np.dtype:
    """The NumPy dtype for a `dtype` argument that may be None."""
    return _default_dtype if dtype is None else numpy_dtype(dtype)


def is_grad_enabled() -> bool:
    """Whether eager ops are recorded for `backward`."""
    return _recording.get()


class set_grad_enabled(contextlib.ContextDecorator):
    """Record eager ops inside the block, or do not."""

    def __init__(self, mode: bool) -> None:
        self.mode = bool(mode)

    def _recreate_cm(self) -> set_grad_enabled:
        return set_grad_enabled(self.mode)  # a decorated function may call itself

    def __enter__(self) -> None:
        self._token = _recording.set(self.mode)

    def __exit__(self, *_: Any) -> None:
        _recording.reset(self._token)


def no_grad(func: Any = None) -> Any:
    """Record nothing for `backward`, as a `with` block or as a decorator."""
    return set_grad_enabled(False) if func is None else set_grad_enabled(False)(func)
