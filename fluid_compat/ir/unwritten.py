"""Reading a variable that only a branch or a loop writes, when that may not have run.

Compiled code has to give the variable some value, so a read checks the conditions instead.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from ..graph import Operator
from ..ops.base import check
from ..ops.base.computation import Computation
from ..values import Array, Value, data_of


def condition_of(op: Operator) -> str | None:
    """The variable that says whether this op's body runs at all, if one number does."""
    if op.type == "conditional_block" and op.attrs.get("is_scalar_condition"):
        return (op.input("Cond") or op.input("X"))[0]
    return op.input("Condition")[0] if op.type == "while" else None


@dataclasses.dataclass(frozen=True)
class RequireWritten(Computation):
    """Takes a variable's value, its value before any writer, and each writer's condition."""

    variable: str
    name = "read"

    def fingerprint(self) -> Any:
        return self.name, self.variable

    def optional_positions(self) -> Sequence[int]:
        return (1,)

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        value, fed, *conditions = inputs
        if fed is None:
            ran = functools.reduce(operator.or_, (data_of(c).reshape(-1)[0] for c in conditions))
            check(
                ran & (value is not None),
                f"{self.variable!r} has no value: no op that ran wrote it",
            )
        return [value]
