"""conditional_block: a body that runs once or not at all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...graph import Operator
from ...graph.links import Signature
from ...ir import Lowering
from ...ops.base.checks import report
from ...ops.base.rows import NeedsHost
from ...values import Array, Ragged, Value, data_of, layout
from ..evaluation import Tape, plain
from .body import Values, WithBody, blank, passing


def truth(condition: Value) -> Array:
    data = data_of(plain(condition))
    if data.size != 1 and not isinstance(condition, Ragged):
        raise ValueError(f"a condition must have one element, not shape {list(data.shape)}")
    return data.reshape(-1)[0] if isinstance(data, jax.core.Tracer) else np.asarray(data).flat[0]


class Conditional(WithBody):
    def __init__(self, op: Operator, signature: Signature, body: Lowering) -> None:
        super().__init__(op, signature, body)
        # Before 1.0 the conditions were in X.
        self.conditions = op.input("Cond") or op.input("X")
        # A branch that is not taken needs no feed.
        reads = (op.block._var_recursive(name) for name in self.reads)
        self._may_lack |= {var.name for var in reads if var.is_data} - set(self.conditions)
        self.is_scalar = op.attrs.get("is_scalar_condition", False)

    def _taken(self, values: Values) -> Array:
        if self.is_scalar:
            return truth(values[self.conditions[0]])
        taken = np.True_
        for value in (plain(values[name]) for name in self.conditions):
            taken = taken & (value.rows > 0 if isinstance(value, Ragged) else value.size > 0)
        return taken

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        values = dict(zip(self.reads, inputs))
        taken = self._taken(values)
        if not isinstance(taken, jax.core.Tracer):
            old = {name: plain(values[name]) for name in self.writes}
            results, flags = self.body.traced(values, key) if taken else (old, [])
        else:
            results, flags = self._either(taken, values, key)
        for flag in flags:
            report(flag)
        return [results[name] for name in self.writes]

    def _either(self, taken: Array, values: Values, key: Array) -> Any:
        try:
            new, flags = self.body.traced.eval_shape(values, key)
        except ValueError:
            raise NeedsHost from None  # a fault in the body counts only if the branch is taken
        old = {n: blank(new[n]) if values[n] is None else plain(values[n]) for n in self.writes}
        if layout(old) != layout(new):
            raise NeedsHost
        return jax.lax.cond(
            taken, lambda: self.body.traced(values, key), lambda: (old, passing(flags))
        )

    def driven(self, inputs: Sequence[Value], key: Array, tape: Tape | None) -> list[Value]:
        values = dict(zip(self.reads, inputs))
        if self._taken(values):
            values.update(self.body.run(values, key, tape))
        return [values[name] for name in self.writes]

    def driven_gradient(
        self, inputs: Sequence[Value], seeds: Mapping[int, Value], key: Array, tape: Tape
    ) -> dict[int, Value]:
        gradients = {self.writes[position]: seed for position, seed in seeds.items()}
        for run in tape.runs:
            gradients = self.body.pull_back(run, gradients, {}, key)
        return self.by_position(gradients)
