"""docs/bugs.md, from the table of Paddle's bugs."""

import re

from conformance.standing.markdown import rows
from fluid_compat.bugs.table import BUGS, CONVENTION, FIX, FORWARD

STAGES = {"graph": "Building", "op": "Lowering", "host": "Python", "": "No switch"}
INTRODUCTION = """# Paddle's bugs

`make conformance` writes this page from `fluid_compat/bugs/table.tsv`.

Where Paddle's result is wrong, the default here is the right one. The first time that a script
meets such a bug, a warning at its line says so. To reproduce old numbers, bring bugs back:

```sh
fluid-compat run --paddle-bugs train.py                            # all of them
FLUID_COMPAT_PADDLE_BUGS=lstm_gradient,ftrl_l2 fluid-compat run train.py
```

[`conform`](conform.md#paddles-bugs-in-your-results) lists the bugs that a script meets, and what
each does to its results. Two never warn, because they seldom change a result and their layers
cannot tell when: `logsumexp_overflow` and `decode_keeps_initial_state`.

Bugs marked CPU lie in Paddle's CPU kernels, so on a `CUDAPlace` only naming them brings them back.
The stage is when the switch is read. A bug that acts on *building* becomes part of the program, and
is saved with it.
"""


def _plain(text):
    return re.sub(r"([*_<\[])", r"\\\1", text)


def _table(kind, *headings):
    def cells(bug):
        name = f"`{bug.name}`" + " (CPU)" * bug.cpu_only
        stage = [STAGES[bug.stage]] if kind == FIX else []
        return [name, *map(_plain, (bug.where, bug.paddle, bug.right)), *stage]

    return rows(headings, [cells(bug) for bug in BUGS.values() if bug.kind == kind])


def page():
    return f"""{INTRODUCTION}
## Fixed

{_table(FIX, "Name", "Where", "In Paddle", "Here", "Stage")}

## Kept, because weights were trained that way

Each warns once.

{_table(FORWARD, "Name", "Where", "In Paddle and here", "Why it stays")}

## Conventions

{_table(CONVENTION, "Name", "Where", "In Paddle and here", "Why it stays")}
"""
