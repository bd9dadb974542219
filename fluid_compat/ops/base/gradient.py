"""The gradient of any computation, which is a computation too and so has a gradient of its own."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ...values import (
    Array,
    Ragged,
    SelectedRows,
    TensorArray,
    Value,
    data_of,
    is_floating,
    resize_rows,
)
from .checks import collecting
from .computation import Computation, Forward, flattened, grouped, is_traced
from .rows import lower_to_dense
from .shapes import assume_positive, has_symbols

Pullback = Callable[[Sequence[Value]], list[Value]]


def _floats(value: Value) -> list[Array]:
    return [leaf for leaf in jax.tree.leaves(value) if is_floating(leaf.dtype)]


def _with_floats(value: Value, floats: Sequence[Array]) -> Value:
    """The value with its floating-point arrays replaced; offsets and indices stay."""
    remaining = iter(floats)
    return jax.tree.map(lambda leaf: next(remaining) if is_floating(leaf.dtype) else leaf, value)


def zeros_like(value: Value) -> Value:
    """The gradient of a value that nothing depends on. Outside a trace it compiles nothing."""
    if isinstance(value, TensorArray):
        return TensorArray()

    def zeros(array: Array) -> Array:
        return (jnp if is_traced(array) else np).zeros(array.shape, array.dtype)

    if isinstance(value, jax.Array | np.ndarray):
        return zeros(value)
    return _with_floats(value, [zeros(leaf) for leaf in _floats(value)])


def cotangent_for(output: Value, given: Value) -> list[Array]:
    """The given gradient, laid out as the floating-point arrays of the output."""
    wanted = _floats(output)
    if given is None or not wanted:
        return [jnp.zeros_like(leaf) for leaf in wanted]
    if isinstance(given, SelectedRows) and not isinstance(output, SelectedRows):
        given = given.to_dense()
    if isinstance(output, Ragged) or isinstance(given, Ragged):
        rows = resize_rows(data_of(given), output.shape[0])
        given = output.with_data(rows).filled(0) if isinstance(output, Ragged) else rows
    pairs = zip(_floats(given), wanted, strict=True)
    return [_shaped_as(leaf, like.shape).astype(like.dtype) for leaf, like in pairs]


def _shaped_as(gradient: Array, shape: tuple[Any, ...]) -> Array:
    """A gradient that an earlier call made has the same sizes, but under symbols of its own."""
    if gradient.ndim == len(shape) and gradient.shape != shape and has_symbols(shape):
        ends = [(0, new - old, 0) for old, new in zip(gradient.shape, shape)]
        for _, gap, _ in ends:
            assume_positive(1 - gap * gap)
        return jax.lax.pad(gradient, np.zeros((), gradient.dtype), ends)
    return jnp.reshape(gradient, shape)


@dataclasses.dataclass(frozen=True)
class Gradient(Computation):
    """Takes the inputs of `of`, then the gradients of its outputs `seeded`.

    Gives the gradients of its inputs `wanted`. If `reads_outputs`, those come between the two.
    """

    of: Computation
    seeded: tuple[int, ...]
    wanted: tuple[int, ...]

    @property
    def host(self) -> bool:  # type: ignore[override]
        return self.of.host

    @property
    def random(self) -> bool:  # type: ignore[override]
        return self.of.random

    @property
    def needs_values(self) -> bool:  # type: ignore[override]
        return self.of.needs_values

    @property
    def has_body(self) -> bool:  # type: ignore[override]
        return self.of.has_body

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.of.name}_grad"

    def fingerprint(self) -> Any:
        forward = self.of.fingerprint()
        return forward and (forward, self.seeded, self.wanted)

    def optional_positions(self) -> Sequence[int]:
        return self.of.optional_positions()

    @property
    def custom(self) -> bool:
        return isinstance(self.of, Forward) and self.of.definition.gradient is not None

    def split(self, inputs: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
        count = len(inputs) - len(self.seeded)
        return inputs[: count - self.reads_outputs], inputs[count:]

    @property
    def reads_outputs(self) -> int:
        """How many outputs of the forward op it takes: all if it asks for them, or none."""
        forward = self.of
        if not isinstance(forward, Forward) or forward.definition.gradient is None:
            return 0
        asks = "outputs" in (forward.definition.gradient.__kwdefaults__ or ())
        return sum(forward.output_counts) if asks else 0

    def specialised(self, inputs: Sequence[Value]) -> Self:
        return dataclasses.replace(self, of=self.of.specialised(self.split(inputs)[0]))

    def linearise(
        self, run: Callable[[list[Value]], tuple[list[Value], Any]], primals: Sequence[Value]
    ) -> tuple[list[Value], Any, Pullback]:
        """Run the forward op, and keep what its gradient needs. `run` also returns its flags."""

        def differentiable(floats: list[list[Array]]) -> Any:
            inputs = list(primals)
            for index, leaves in zip(self.wanted, floats):
                inputs[index] = _with_floats(primals[index], leaves)
            outputs, flags = run(inputs)
            return [_floats(outputs[index]) for index in self.seeded], (outputs, flags)

        start = [_floats(primals[index]) for index in self.wanted]
        _, transpose, (outputs, flags) = jax.vjp(differentiable, start, has_aux=True)

        def pullback(given: Sequence[Value]) -> list[Value]:
            (found,) = transpose([cotangent_for(outputs[i], g) for i, g in zip(self.seeded, given)])
            return [
                _with_floats(primals[index], leaves) if leaves else zeros_like(primals[index])
                for index, leaves in zip(self.wanted, found)
            ]

        return outputs, flags, pullback

    def _stated(self, inputs: Sequence[Value], key: Array, xp: Any) -> Any:
        """The result of the op's own gradient function."""
        forward, (primals, given) = self.of, self.split(inputs)
        assert isinstance(forward, Forward) and forward.definition.gradient
        definition, keywords = forward.definition, forward.keywords(key, xp)
        dense, lead = lower_to_dense(definition, forward.arguments(primals), dict(forward.attrs))
        seeds: list[Value] = [None] * sum(forward.output_counts)
        for index, value in zip(self.seeded, given):
            if lead is not None:
                value = lead.with_data(resize_rows(data_of(value), lead.shape[0])).filled(0)
            seeds[index] = value if definition.ragged else data_of(value)
        seeds = grouped(definition.outputs, forward.output_counts, seeds)
        if self.reads_outputs:
            keywords["outputs"] = inputs[len(primals) :][: self.reads_outputs]
        found = forward.definition.gradient(*dense, *seeds, **keywords)
        if found is NotImplemented:
            return found
        entries = [found.get(slot.name) for slot in definition.inputs]
        values = flattened(definition.inputs, forward.input_counts, entries)
        return [_like(primals[index], values[index], lead) for index in self.wanted]

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        with collecting():  # the forward op has reported its checks already
            found = self._stated(inputs, key, xp) if self.custom else NotImplemented
        if found is not NotImplemented:
            return found
        primals, given = self.split(inputs)
        return self.linearise(functools.partial(_unchecked, self.of, key), primals)[2](given)


def _unchecked(computation: Computation, key: Array, inputs: list[Value]) -> Any:
    with collecting():
        return computation(inputs, key), []


def _like(primal: Value, gradient: Value, lead: Ragged | None) -> Value:
    if isinstance(gradient, SelectedRows) and lead is not None:
        real = jnp.repeat(lead.mask().ravel(), len(gradient.rows) // lead.shape[0])
        return dataclasses.replace(gradient, rows=jnp.where(real, gradient.rows, gradient.height))
    if gradient is None:
        return zeros_like(primal)
    if isinstance(primal, Ragged) and not isinstance(gradient, Ragged):
        return primal.with_data(resize_rows(gradient, primal.shape[0]))
    return gradient
