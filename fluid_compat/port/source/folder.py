"""Ports a model into a folder, once the result has passed its own test."""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import runpy
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax

from ...errors import FluidError, UnsupportedError, located
from ...formats import folders
from ...graph import Operator
from ...settings import full_tracebacks
from ..examples import TOLERANCE, Example, Feed, examples_for, relative_error, run_example
from ..model import Model, Plan
from .files import NAMES, Source


class Ported(NamedTuple):
    lines: int
    error: float
    examples: int


class MismatchError(FluidError):
    """The generated code does not do what the model does."""


@contextlib.contextmanager
def staged(model: Model, examples: Sequence[Example]) -> Iterator[Path]:
    """A temporary folder with the model's files."""
    with tempfile.TemporaryDirectory(prefix="fluid-port-") as name:
        Source(model, examples).write(Path(name))
        yield Path(name)


def _error_of(folder: Path) -> float:
    """Run the folder's own test, as its user will."""
    worst = 0.0
    try:
        with jax.enable_x64(False):
            for found, wanted in runpy.run_path(str(folder / "test_model.py"))["results"]():
                worst = max(worst, relative_error(found, wanted))
    except Exception as error:
        if full_tracebacks():
            raise
        reason = str(error).strip().split("\n")[0][:200]
        raise MismatchError(f"fails with {type(error).__name__}: {reason}") from error
    if worst > TOLERANCE:
        raise MismatchError(f"differs from the original by {worst:.1e} of the largest value")
    return worst


def _culprit(model: Model, examples: Sequence[Example]) -> Operator | None:
    """The first op whose result is wrong, found by porting ever shorter parts of the model."""
    plan = Plan(model.for_test())
    live = {each: op for op, each in plan.lowering.by_op.items()}
    ops = [(live[each], each) for each in plan.routine.instructions]
    named = {value: name for name, value in plan.lowering.written.items()}
    results = [
        [named[v] for v in i.outputs if v in named and v in plan.routine.needed] for _, i in ops
    ]

    def fails(stop: int) -> bool:
        fetches = tuple(name for names in results[: stop + 1] for name in names)
        if not fetches:
            return False
        part = dataclasses.replace(model, fetches=fetches).forward()
        shorter = [run_example(part.for_test(), dict(zip(model.feeds, e.inputs))) for e in examples]
        try:
            with staged(part, shorter) as folder:
                _error_of(folder)
        except MismatchError:
            return True
        return False

    with contextlib.suppress(FluidError, IndexError):
        return ops[bisect.bisect_left(range(len(ops)), True, key=fails)][0]
    return None


def port(model: Model, target: Path, given: Feed | None = None) -> Ported:
    """Write the files all together, or leave the folder as it was."""
    Plan(model)  # An op that cannot be ported should be named before any is run.
    examples = examples_for(model, given)
    with staged(model, examples) as folder:
        try:
            error = _error_of(folder)
        except MismatchError as mismatch:
            op = _culprit(model, examples)
            what = f"op {op.type} cannot be ported: its code" if op else "the ported code"
            message = f"{what} {mismatch}. Nothing was written; to_flax can still take the model."
            raise UnsupportedError(located(message, op.origin if op else None)) from mismatch
        folders.save_copies(target, [folder / name for name in NAMES])
        lines = (folder / "model.py").read_text("utf-8").count("\n")
    return Ported(lines, error, len(examples))
