"""Checks on values. Compiled code cannot raise, so each check leaves as a flag."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...values import Array

_collected: contextvars.ContextVar[list[Flag] | None] = contextvars.ContextVar(
    "flags", default=None
)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Flag:
    """Whether a check passed. `culprit` fills the `{}` in its message, and `source` is the op."""

    passed: Array
    culprit: Array
    message: str = dataclasses.field(metadata={"static": True})
    source: Any = dataclasses.field(default=None, metadata={"static": True})

    def text(self, culprit: Any) -> str:
        return self.message.replace("{}", str(int(culprit)), 1)


@contextlib.contextmanager
def collecting() -> Iterator[list[Flag]]:
    """Gather the flags of the ops that run inside."""
    flags: list[Flag] = []
    token = _collected.set(flags)
    try:
        yield flags
    finally:
        _collected.reset(token)


_noticed: contextvars.ContextVar[dict[str, Array] | None] = contextvars.ContextVar(
    "noticed", default=None
)


@contextlib.contextmanager
def noticing() -> Iterator[dict[str, Array]]:
    """Gather what the op that runs inside passes to `notice`."""
    found: dict[str, Array] = {}
    token = _noticed.set(found)
    try:
        yield found
    finally:
        _noticed.reset(token)


def notice(bug: str, differs: Array) -> None:
    """Say where this bug of Paddle's would change the op's result, so that the user is told.

    As with `check`, call it from the op's own body.
    """
    found = _noticed.get()
    if found is not None and differs is not False:
        found[bug] = (jnp if isinstance(differs, jax.Array) else np).any(differs)


def report(flag: Flag) -> None:
    """Hand a flag to whoever collects them. With no collector, a known failure raises here."""
    flags = _collected.get()
    if flags is not None:
        flags.append(flag)
    elif not isinstance(flag.passed, jax.core.Tracer) and not flag.passed:
        raise ValueError(flag.text(flag.culprit))


def check(passed: Array, message: str, values: Array = 0) -> None:
    """Fail the step unless all of `passed` is true. `{}` shows an integer that failed.

    Call it from the op's own body, not from inside a `lax` loop or a `vmap`.
    """
    if jax.export.is_symbolic_dim(values):
        values = jnp.asarray(values) if isinstance(passed, jax.Array) else 0
    xp = jnp if any(isinstance(x, jax.Array) for x in (passed, values)) else np
    passed, values = xp.broadcast_arrays(passed, values)
    if passed.size:
        # A maximum, not an argmin: it fuses with the comparison and is cheap to compile.
        culprit = xp.max(xp.where(passed, np.iinfo(np.int32).min, values.astype(int)))
        report(Flag(xp.all(passed), culprit, message))


def check_range(indices: Array, size: int, what: str, skip: Array = False) -> None:
    """Fail the step unless each index is in [0, size), apart from those marked in `skip`."""
    if not jnp.issubdtype(indices.dtype, jnp.integer):
        raise TypeError(f"each {what} must be an integer, not {indices.dtype}; use int64")
    inside = (indices >= 0) & (indices < size)
    check(inside | skip, f"{what} {{}} is out of range: it must be in [0, {size})", indices)


def same_dtype(*values: Any) -> None:
    """Raise unless the values share a dtype. JAX would promote quietly; Paddle refuses."""
    dtypes = list(dict.fromkeys(str(value.dtype) for value in values if value is not None))
    if len(dtypes) > 1:
        raise TypeError(f"its inputs mix {' and '.join(dtypes)}; convert one with layers.cast")
