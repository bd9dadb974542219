"""Runs one computation on eager Tensors, and records it on the tape."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...ops.base.checks import report
from ...ops.base.computation import Computation, Forward
from ...ops.base.gradient import Gradient
from ...ops.base.randomness import next_key
from ...ops.base.rows import NeedsHost
from ...ops.base.settings import paddle_numerics
from ...runtime.places import require_xla
from ...values import Array, Ragged, SelectedRows, Value, is_floating
from ...values.sparse import Sparse
from .compiled import Compiled, Pullback, Results, numbers_of, uncompiled
from .eager import Edge, Node, Tensor, filled_like, holding, on_device
from .mode import is_grad_enabled

_carries_gradient = functools.cache(is_floating)


@dataclasses.dataclass(frozen=True)
class Glue(Computation):
    """A plain function of values and fixed arguments, for the jobs that Fluid has no op for."""

    function: Callable[..., Value]
    arguments: tuple[Any, ...] = ()

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        return [self.function(*inputs, *self.arguments)]


class _DenseGradient(Gradient):
    """A gradient that is never a set of rows."""

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        found = super().__call__(inputs, key, xp)
        return [value.to_dense() if isinstance(value, SelectedRows) else value for value in found]


@dataclasses.dataclass(eq=False)
class Step(Node):
    """A computation that has run. `pullback` is None where its gradient must run it again."""

    operation: Operation
    key: Array
    inputs: list[Value]
    edges: list[Edge | None]
    wanted: tuple[int, ...]
    outputs: list[Value]
    pullback: Pullback | None

    def __post_init__(self) -> None:
        Node.__init__(self)

    def input_gradients(self, seeds: dict[int, Tensor]) -> list[Tensor]:
        """The gradients of the wanted inputs, from those of some of the outputs."""
        if self.pullback is None or is_grad_enabled():
            gradient = _DenseGradient(self.operation.computation, tuple(seeds), self.wanted)
            inputs = [*map(holding, self.inputs, self.edges), *seeds.values()]
            if self.operation.compiles:
                return operation_for(gradient)(inputs, self.key)
            return Operation(gradient, compiles=False)(inputs, self.key)
        given = [
            numbers_of(seeds[index]._value if index in seeds else filled_like(output, 0))
            for index, output in enumerate(self.outputs)
            if index in seeds or (output is not None and _carries_gradient(output.dtype))
        ]
        with jax.enable_x64(True):
            return [holding(value) for value in self.pullback(given)]

    def release(self) -> None:
        """Let go of the values that a gradient needs."""
        self.inputs, self.edges, self.outputs, self.pullback = [], [], [], None


class Operation:
    """A computation on Tensors. Without `checked`, callers check the inputs' values themselves."""

    def __init__(self, computation: Computation, checked: bool = True, compiles: bool = True):
        self.computation, self.checked, self.compiles = computation, checked, compiles
        self.random, self.in_numpy = computation.random, computation.host
        self.differentiable, self.has_own_gradient, self.specialises = True, False, False
        if isinstance(computation, Forward):
            definition = computation.definition
            self.in_numpy |= not computation.input_slots and "xp" in definition.injected
            self.differentiable = definition.differentiable
            self.has_own_gradient = definition.gradient is not None
            self.specialises = computation.needs_values
        self._compiled: dict[tuple[int, ...], Compiled] = {}

    def __call__(self, tensors: Sequence[Tensor], key: Array = None) -> list[Any]:
        values = [tensor._value for tensor in tensors]
        operation = self
        if self.specialises:
            operation = operation_for(self.computation.specialised(values), self.checked)
        if key is None and self.random:
            key = next_key()
        edges = [tensor._edge for tensor in tensors]
        wanted: tuple[int, ...] = ()
        if any(edges) and self.differentiable and is_grad_enabled():
            wanted = tuple(
                i for i, e in enumerate(edges) if e and _carries_gradient(values[i].dtype)
            )

        outputs, flags, pullback = operation._results(values, key, wanted)
        for flag in flags:
            report(flag)
        if not wanted:
            return [None if output is None else holding(output) for output in outputs]
        step = Step(operation, key, values, edges, wanted, outputs, pullback)
        return [
            None
            if out is None
            else holding(out, (step, i) if _carries_gradient(out.dtype) else None)
            for i, out in enumerate(outputs)
        ]

    def _results(self, values: list[Value], key: Array, wanted: tuple[int, ...]) -> Results:
        if self.in_numpy:
            return self._from_numpy(values, key)
        require_xla("eager Tensors cannot be computed with")
        if wanted and (self.has_own_gradient or Sparse in [type(values[i]) for i in wanted]):
            wanted = ()
        if not self.compiles:
            return uncompiled(self.computation, wanted, values, key)
        if wanted not in self._compiled:
            self._compiled[wanted] = Compiled(self.computation, wanted, self.checked)
        try:
            outputs, flags, pullback = self._compiled[wanted](values, key)
        except NeedsHost:
            return self._from_numpy(values, key)
        if Ragged in map(type, outputs):
            return [_unpadded(output) for output in outputs], flags, None
        return outputs, flags, pullback

    def _from_numpy(self, values: list[Value], key: Array) -> Results:
        with paddle_numerics():
            outputs = self.computation(jax.tree.map(np.asarray, values), key, np)
        return [_unpadded(output) for output in outputs], [], None


operation_for = functools.lru_cache(maxsize=4096)(Operation)


def _unpadded(output: Value) -> Value:
    return on_device(output.trimmed().data if isinstance(output, Ragged) else output)


def glue(function: Callable[..., Value], tensors: Sequence[Tensor], *arguments: Any) -> Tensor:
    """Run a plain function of values, compiled for its hashable `arguments`."""
    return operation_for(Glue(function, arguments))(tensors)[0]
