"""Judging uses of Python and its libraries by the table of what newer releases break."""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import re
import sys
from collections.abc import Iterator

from ..oldpython import CHANGES, Change
from ..oldpython.calls import Call
from .findings import Severity
from .project import Meaning

_OPENCV = [f"opencv{a}-python{b}" for a in ("", "-contrib") for b in ("", "-headless")]
METHODS = {name.rpartition(".")[2]: each for name, each in CHANGES.items() if each.is_method}


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


@functools.cache
def _has_happened(gone: str) -> bool:
    """Whether this environment has that release. A library that is absent would come newer."""
    library, version = gone.split()
    if library == "Python":
        return sys.version_info >= _numbers(version)
    for distribution in _OPENCV if library == "OpenCV" else [library]:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return _numbers(importlib.metadata.version(distribution)) >= _numbers(version)
    return True


@functools.cache
def _changes_along(name: str) -> list[Change]:
    parts = name.split(".")
    starts = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
    return [CHANGES[start] for start in starts if start in CHANGES]


def change_in_import(name: str) -> Change | None:
    """The change that importing this name meets."""
    return next((each for each in _changes_along(name) if not each.breaks), None)


def changes_in_use(name: str, call: Call | None) -> Iterator[Change]:
    """The changes that a use meets. A module's is met where it is imported."""
    for change in _changes_along(name):
        if change.breaks:
            if call and name == change.name and change.breaks(call):
                yield change
        elif not change.is_module:
            yield change


def judge(change: Change, meaning: Meaning, strict: bool) -> tuple[Severity, str] | None:
    """How bad it is, and why. Code that is meant for Python 2 alone is no fault."""
    if meaning.guarded and change.gone == "Python 3.0":
        return None
    message = f"{change.title} is gone since {change.gone}; use {change.instead}"
    is_imported = change.breaks or not meaning.starred or change.name.startswith("numpy.")
    comes_back = change.stand_in and is_imported
    if comes_back and not strict:
        return Severity.RESTORED, message
    if not _has_happened(change.gone):
        return Severity.WARNING, f"{change.title} goes in {change.gone}; use {change.instead}"
    return Severity.WARNING if meaning.guarded else Severity.BLOCKS, message
