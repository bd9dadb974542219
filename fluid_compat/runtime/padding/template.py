"""A span traced with symbols for its changing sizes, which gives a segment of any capacity."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from ...ops.base.settings import paddle_numerics
from ...values import Array, Value
from ..evaluation import Env
from ..segment import Body, Wiring, body_of, lower
from ..span import Span
from .operands import CannotPad, Extent, is_symbolic
from .replay import Formulas, Replay
from .sizes import LARGEST, SMALLEST, Size, Symbols, evaluate

# The number of the extra input that holds the true sizes.
SIZES = -2
Shapes = Mapping[int, tuple[Size, ...]]


@dataclasses.dataclass
class PaddedWiring(Wiring):
    """The call takes the values of `formulas`. Its `trimmed` outputs have padding to cut off."""

    formulas: list[str]
    lengths: list[str]
    trimmed: Shapes


def shape_at(shape: tuple[Size, ...], symbols: Symbols) -> tuple[int, ...]:
    return tuple(evaluate(size, symbols) for size in shape)


class Template:
    """`shapes` has the inputs whose sizes are symbols. An op that needs numbers raises."""

    def __init__(self, span: Span, shapes: Shapes, env: Env, key: Array) -> None:
        self.span, self.shapes, self.body = span, shapes, body_of(span)
        names = {n for shape in shapes.values() for n in map(str, shape) if n.isidentifier()}
        limits = f">= {SMALLEST}", f"<= {LARGEST}"
        scope = jax.export.SymbolicScope(
            [f"{n} {limit}" for n in sorted(names) for limit in limits]
        )
        inputs = {value: env[value] for value in span.inputs}
        for value, shape in shapes.items():
            symbolic = jax.export.symbolic_shape(",".join(map(str, shape)), scope=scope)
            inputs[value] = jax.ShapeDtypeStruct(symbolic, env[value].dtype)
        with paddle_numerics():
            tracer = jax.make_jaxpr(self.body.function, return_shape=True)
            self.trace, results = tracer([*inputs.values()], key if span.random else None)
        self.structure, self.formulas = jax.tree.structure(results), Formulas(self.trace)
        self.trimmed: dict[int, tuple[Size, ...]] = {}
        for value, result in results[0].items():
            if any(is_symbolic(size) for leaf in jax.tree.leaves(result) for size in leaf.shape):
                if not isinstance(result, jax.ShapeDtypeStruct):
                    raise CannotPad(f"a {type(result).__name__} of a changing size")
                self.trimmed[value] = tuple(str(n) if is_symbolic(n) else n for n in result.shape)

    def lower(
        self, capacity: Symbols, env: Env, key: Array, updates: Mapping[int, int]
    ) -> tuple[Wiring, Any]:
        formulas, lengths = sorted(self.formulas.every), sorted(self.formulas.lengths)

        @jax.jit
        def padded(inputs: list[Value], key: Array) -> Any:
            replay = Replay(self.formulas, Extent(capacity, dict(zip(formulas, inputs[-1]))))
            results = replay(self.trace, *jax.tree.leaves((inputs[:-1], key)))
            return jax.tree.unflatten(self.structure, results)

        env = env | {SIZES: np.zeros(len(formulas), np.int64)}
        for value, shape in self.shapes.items():
            env[value] = np.empty(shape_at(shape, capacity), env[value].dtype)
        in_place = {old: new for old, new in updates.items() if new not in self.trimmed}
        body = Body(padded, [*self.span.inputs, SIZES], self.body.checks, self.body.notices)
        wiring, lowered = lower(self.span, env, key, in_place, body)
        extra: Any = {"formulas": formulas, "lengths": lengths, "trimmed": self.trimmed}
        return PaddedWiring(**vars(wiring), **extra), lowered
