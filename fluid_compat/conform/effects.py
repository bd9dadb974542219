"""What each of Paddle's bugs did to a run, found by replaying the run with that bug fixed."""

from __future__ import annotations

from collections.abc import Callable

from ..bugs import BUGS, SWITCHABLE
from ..bugs.table import FIX
from .result import Bug, Difference, Result
from .text import counted

# Paddle's draws are handed to our side, so a replay cannot show a fault in drawing.
ABOUT_DRAWS = {"seeded_dropout_varies", "randn_draws_anew", "uniform_sample_range", "dpsgd_noise"}


def _identity(difference: Difference) -> tuple[str, str | None, str]:
    return difference.kind, difference.variable, difference.message


def _described(difference: Difference) -> str:
    worst, what = difference.worst, difference.message.partition("\n")[0]
    if worst is None:
        return f"without the bug, {what}."
    return (
        f"{difference.variable} is wrong in {worst.outside:,} of {counted(worst.size, 'element')} "
        f"in run {difference.run}; {worst.index} is {worst.reference} and should be {worst.ours}."
    )


def measure(bug: Bug, compared: Result, replay: Callable[[frozenset[str]], Result]) -> None:
    """Fill in the bug's effect. `replay` runs the script again with just the given bugs on."""
    if BUGS[bug.name].kind != FIX:
        bug.effect = f"the same on both sides. {BUGS[bug.name].right}"
        return
    if bug.name not in SWITCHABLE:
        bug.effect = "not measured, since this bug cannot be switched on."
        return
    fixed = replay(SWITCHABLE - {bug.name})
    known = set(map(_identity, compared.differences))
    new = [each for each in fixed.differences if _identity(each) not in known]
    if new:
        bug.effect = _described(min(new, key=lambda each: each.worst is None))
        bug.changes_results = True
    elif fixed.reason:
        bug.effect = f"not measured: {fixed.reason}"
    elif BUGS[bug.name].stage == "host" or bug.name in ABOUT_DRAWS:
        bug.effect = "not measured, since it acts on values that are handed over from Paddle."
    else:
        bug.effect, bug.changes_results = "no result changed by more than the tolerance.", False
