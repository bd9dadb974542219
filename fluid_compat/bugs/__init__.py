"""Paddle's bugs: which ones the user wants back, and which ones the script has met.

Code that can act either way asks `is_on(name)`, or `met(name)` where the two ways differ. An op
instead takes a boolean attribute with the bug's name, which so reaches the compile cache's key.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from contextvars import ContextVar

from .. import settings
from ..errors import FluidError, Origin, suggestion, user_origin, warn_once
from .table import BUGS, FIX, SWITCHABLE

VARIABLE, ALL = "FLUID_COMPAT_PADDLE_BUGS", "all"
# Each bug that this process has met, with the user's first line that met it.
encountered: dict[str, Origin | None] = {}
_on_cuda = ContextVar("on_cuda", default=False)


@functools.cache
def parse(setting: str) -> frozenset[str]:
    """The names in a value of FLUID_COMPAT_PADDLE_BUGS."""
    names = frozenset(setting.replace(",", " ").split())
    for name in sorted(names - SWITCHABLE - {ALL}):
        if name not in BUGS:
            near = suggestion(name, SWITCHABLE)
            raise FluidError(f"{VARIABLE}: {name!r} is not one of Paddle's bugs.{near}")
        state = "fixed" if BUGS[name].kind == FIX else "as in Paddle"
        raise FluidError(f"{VARIABLE}: {name} has no switch; it is always {state}.")
    return names


@contextlib.contextmanager
def on_cuda(is_cuda: bool) -> Iterator[None]:
    """Inside, a program is lowered for this kind of place. Paddle's CUDA kernels lack some bugs."""
    token = _on_cuda.set(is_cuda)
    try:
        yield
    finally:
        _on_cuda.reset(token)


def is_possible(name: str) -> bool:
    """Whether Paddle has this bug on the current kind of place."""
    return not (BUGS[name].cpu_only and _on_cuda.get())


def is_on(name: str) -> bool:
    """Whether to behave as Paddle does."""
    if name not in SWITCHABLE:
        return BUGS[name].kind != FIX
    wanted = parse(settings.paddle_bugs())
    return name in wanted or (ALL in wanted and is_possible(name))


def met(name: str, origin: Origin | None = None, *, quietly: bool = False) -> bool:
    """Note that the script has met this bug, tell the user once, and return `is_on(name)`.

    `quietly` is for a place that cannot tell whether the result differs, where it seldom does.
    """
    bug, repeats = BUGS[name], is_on(name)
    if name not in encountered:  # finding the line walks the stack
        encountered[name] = origin or user_origin()
    origin = encountered[name]
    was = f"Paddle's result was different ({name}). {bug.where}: {bug.paddle}"
    if bug.kind != FIX:
        warn_once(f"This follows Paddle ({name}). {bug.where}: {bug.paddle}", origin)
    elif not (repeats or quietly):
        way_back = f" For Paddle's, set {VARIABLE}={name}." if bug.stage else ""
        warn_once(f"{was} Here: {bug.right}{way_back}", origin)
    return repeats
