"""Applies a computation to eager Tensors, as a routine of one instruction."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ...ir.instruction import InNumPy
from ...ops.base.checks import collecting, report
from ...ops.base.computation import Computation, Forward
from ...ops.base.gradient import Gradient
from ...ops.base.randomness import next_key
from ...ops.base.settings import paddle_numerics
from ...runtime.places import require_xla
from ...runtime.shapes.policy import Mode
from ...runtime.single import Single
from ...values import Array, Ragged, SelectedRows, Value, is_floating
from ...values.sparse import Sparse
from .eager import Edge, Node, Tensor, filled_like, holding, on_device
from .mode import is_grad_enabled

_carries_gradient = functools.cache(is_floating)


def _numbers(value: Value) -> Array:
    """The array that holds a value's numbers, and that its gradient is shaped like."""
    return value.data if type(value) in (Sparse, Ragged) else value


@dataclasses.dataclass(frozen=True)
class Glue(Computation):
    """A plain function of values and fixed arguments, for the jobs that Fluid has no op for."""

    function: Callable[..., Value]
    arguments: tuple[Any, ...] = ()

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.function.__name__.strip("_")

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        return [self.function(*inputs, *self.arguments)]


@dataclasses.dataclass(frozen=True)
class _WithPullback(Computation):
    """The outputs of `of`, then the pullback to its `wanted` inputs, which is a pytree too."""

    of: Computation
    wanted: tuple[int, ...]
    checked: bool

    @property
    def random(self) -> bool:  # type: ignore[override]
        return self.of.random

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.of.name

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        def run(chosen: list[Value]) -> Any:
            given = dict(zip(self.wanted, chosen))
            with collecting() as flags:
                outputs = self.of([given.get(at, value) for at, value in enumerate(inputs)], key)
            floats = [_numbers(v) for v in outputs if v is not None and is_floating(v.dtype)]
            return floats, (outputs, flags)

        _, pullback, (outputs, flags) = jax.vjp(run, [inputs[i] for i in self.wanted], has_aux=True)
        for flag in flags if self.checked else ():
            report(flag)
        return [*outputs, pullback if self.wanted else None]


@dataclasses.dataclass(frozen=True)
class _Pullback(Computation):
    """Applies a pullback of this `structure` to the gradients of an op's outputs."""

    op_type: str
    structure: Any

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.op_type}_grad"

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        return [inputs[0](list(inputs[1:]))[0]]


@dataclasses.dataclass(eq=False)
class Applied(Node):
    """A computation that has run. `pullback` is None where its gradient must run it again."""

    operation: Operation
    key: Array
    inputs: list[Value]
    edges: list[Edge | None]
    wanted: tuple[int, ...]
    outputs: list[Value]
    pullback: Any

    def __post_init__(self) -> None:
        Node.__init__(self)

    def input_gradients(self, gradient: Gradient, seeds: Sequence[Tensor]) -> list[Tensor]:
        """Run a gradient of its computation, given those of the outputs that it is seeded with."""
        compiles = self.operation.compiles
        if self.pullback is None or is_grad_enabled():
            inputs = [*map(holding, self.inputs, self.edges)]
            inputs += map(holding, self.outputs[: gradient.reads_outputs])
            operation = operation_for(gradient) if compiles else Operation(gradient, compiles=False)
            return operation([*inputs, *seeds], self.key)
        known = dict(zip(gradient.seeded, seeds))
        given = [
            _numbers(known[at]._value if at in known else filled_like(output, 0))
            for at, output in enumerate(self.outputs)
            if at in known or (output is not None and _carries_gradient(output.dtype))
        ]
        # Outside compiled code, mask_as can build its dense gradient in NumPy's faster memory.
        compiles = compiles and Sparse not in map(type, self.outputs)
        pull = _Pullback(self.operation.computation.name, jax.tree.structure(self.pullback))
        (found,) = _results(pull, 1, [self.pullback, *given], None, compiles)
        return [holding(found[self.wanted.index(at)]) for at in gradient.wanted]

    def release(self) -> None:
        """Let go of the values that a gradient needs."""
        self.inputs, self.edges, self.outputs, self.pullback = [], [], [], None


class Operation:
    """A computation on Tensors. Without `checked`, callers check the inputs' values themselves.

    One that holds arrays is new at each call, so it runs as it is, without `compiles`.
    """

    def __init__(self, computation: Computation, checked: bool = True, compiles: bool = True):
        self.differentiable, self._has_own_gradient, self._specialises = True, False, False
        self._count = len(computation.wanted) if isinstance(computation, Gradient) else 1
        if isinstance(computation, Forward):
            definition, self._count = computation.definition, sum(computation.output_counts)
            self.differentiable = definition.differentiable
            self._has_own_gradient = definition.gradient is not None
            self._specialises = computation.needs_values
            if not computation.input_slots and "xp" in definition.injected:
                computation = InNumPy.like(computation)
        self.computation, self.checked, self.compiles = computation, checked, compiles
        self._random, self._host = computation.random, computation.host

    def __call__(self, tensors: Sequence[Tensor], key: Array = None) -> list[Any]:
        values = [tensor._value for tensor in tensors]
        operation = self
        if self._specialises:
            operation = operation_for(self.computation.specialised(values), self.checked)
        if key is None and self._random:
            key = next_key()
        edges = [tensor._edge for tensor in tensors]
        wanted: tuple[int, ...] = ()
        if any(edges) and self.differentiable and is_grad_enabled():
            wanted = tuple(
                i for i, e in enumerate(edges) if e and _carries_gradient(values[i].dtype)
            )
        outputs, pullback = operation._run(values, key, wanted)
        if not wanted:
            return [None if output is None else holding(output) for output in outputs]
        node = Applied(operation, key, values, edges, wanted, outputs, pullback)
        return [
            None
            if out is None
            else holding(out, (node, i) if _carries_gradient(out.dtype) else None)
            for i, out in enumerate(outputs)
        ]

    def _run(self, values: list[Value], key: Array, wanted: tuple[int, ...]) -> Any:
        """The outputs, and their pullback if JAX can give one."""
        if not self._host:
            require_xla("eager Tensors cannot be computed with")
        if self._host or self._has_own_gradient or Sparse in [type(values[i]) for i in wanted]:
            wanted = ()
        if self.checked and not wanted:
            outputs = _results(self.computation, self._count, values, key, self.compiles)
            return list(map(_tensor_value, outputs)), None
        linearised = _WithPullback(self.computation, wanted, self.checked)
        *outputs, pullback = _results(linearised, self._count + 1, values, key, self.compiles)
        return list(map(_tensor_value, outputs)), None if Ragged in map(type, outputs) else pullback


operation_for = functools.lru_cache(maxsize=4096)(Operation)


@functools.lru_cache(maxsize=4096)
def _single(computation: Computation, inputs: int, outputs: int) -> Single:
    """Padding a single op would cost more than the op does, so each shape is compiled."""
    return Single(computation, inputs, outputs, mode=Mode.EXACT)


def _results(
    computation: Computation, count: int, values: list[Value], key: Array, compiles: bool
) -> list[Value]:
    if compiles:
        return _single(computation, len(values), count)(values, key)
    with paddle_numerics():
        return computation(values, key)


def _tensor_value(output: Value) -> Value:
    if output is None or isinstance(output, jax.Array):
        return output
    if isinstance(output, Sparse) and isinstance(output.data, jax.Array):
        return output
    if isinstance(output, SelectedRows):
        with jax.enable_x64(True):
            return output.to_dense()
    return on_device(output.trimmed().data if isinstance(output, Ragged) else output)


def glue(function: Callable[..., Value], tensors: Sequence[Tensor], *arguments: Any) -> Tensor:
    """Run a plain function of values, compiled for its hashable `arguments`."""
    return operation_for(Glue(function, arguments))(tensors)[0]
