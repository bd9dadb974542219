"""Reading the status of compiled calls, which makes the host wait for the device.

A step launches all its calls and reads their statuses at its end, so that it waits once.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import jax
import jax.numpy as jnp
import numpy as np

from ..devices import current_device
from ..values import Array, Value
from .places import is_on_cpu

# The number of the input by which a call that donates learns whether earlier calls have failed.
EARLIER_STATUS = -3
_PASSED = np.zeros(3, np.int64)
# Unread statuses, each with the function that reads it.
_pending: ContextVar[list[tuple[Array, Callable[[], None]]] | None] = ContextVar(
    "pending", default=None
)


def when_ready(array: Array, action: Callable[[], None]) -> None:
    """Call `action`, which waits for `array`: at the step's next `settle`, or now if in no step."""
    pending = _pending.get()
    if pending is None:
        action()
    else:
        pending.append((array, action))


def settle() -> None:
    """Wait for the calls launched so far, and raise the error of the first that failed."""
    if pending := _pending.get():
        due, pending[:] = list(pending), []
        start_copying([array for array, _ in due])
        for _, action in due:
            action()


def earlier_status() -> Array:
    """A status that shows a failure if an unread one does. Making it does not wait."""
    statuses = [array for array, _ in _pending.get() or ()]
    if not statuses:
        return _PASSED
    if is_on_cpu():
        return np.max(statuses, 0)
    return functools.reduce(jnp.maximum, jax.device_put(statuses, current_device()))


def start_copying(values: list[Value]) -> None:
    """Queue their copies to the host behind the work, so that reading them is a single wait."""
    for leaf in jax.tree.leaves(values):
        # On the CPU nothing is copied, and a pending copy would keep the array from being donated.
        if isinstance(leaf, jax.Array) and leaf.device.platform != "cpu":  # type: ignore[union-attr]
            leaf.copy_to_host_async()


@contextlib.contextmanager
def settled_at_end() -> Iterator[None]:
    """A failed check outranks any later error, which may only come of its bad values."""
    token = _pending.set([])
    try:
        yield
    except Exception:
        settle()
        raise
    else:
        settle()
    finally:
        _pending.reset(token)
