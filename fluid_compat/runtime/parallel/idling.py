"""A worker of an asynchronous job that has no batch, while others still train.

It must apply their gradients, since every worker holds the weights. So it runs its last step again,
sends zeros for its own gradients, and puts back the state that the batch would count in twice.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...graph import OpRole, Program
from ...values import Ragged, SelectedRows, Value, numpy_dtype
from ..scope import Scope
from ..tensor import LoDTensor
from .batches import Feed

is_idle = ContextVar("is_idle", default=False)


def nothing_like(gradient: Value) -> Value:
    if isinstance(gradient, SelectedRows):
        rows = np.full(gradient.rows.shape, gradient.height, np.int64)
        return SelectedRows(rows, np.zeros(gradient.values.shape, gradient.dtype), gradient.height)
    return np.zeros(gradient.shape, gradient.dtype)


def _made_up_feed(program: Program) -> Feed:
    """One example of zeros, for a worker that has had no batch at all."""
    feed = {}
    for var in program.global_block().vars.values():
        if var.is_data:
            array = np.zeros([abs(size) for size in var.shape], numpy_dtype(var.dtype))
            lod = [list(range(len(array) + 1))] * var.lod_level
            feed[var.name] = LoDTensor.holding(Ragged.from_lod(array, lod) if lod else array)
    return feed


@dataclasses.dataclass
class IdleStep:
    """`run` takes a program, a Scope, a feed for each place, the fetches and `as_numpy`."""

    run: Callable[..., Any]
    program: Program
    scope: Scope
    feeds: Sequence[Feed] | None = None

    def __call__(self) -> None:
        block, updating = self.program.global_block(), OpRole.Optimize | OpRole.LRSched
        written = {
            name for op in block.ops if not op.role & updating for name in op.output_arg_names
        }
        lasting = (name for name in written if block.has_var(name) and block.var(name).persistable)
        found = filter(None, map(self.scope.find_var, lasting))
        own = [(var.tensor, np.array(var.tensor)) for var in found if var.is_initialized()]
        token = is_idle.set(True)
        try:
            self.run(
                self.program, self.scope, self.feeds or [_made_up_feed(self.program)], (), False
            )
        finally:
            is_idle.reset(token)
            self.scope.guard.store(own)
