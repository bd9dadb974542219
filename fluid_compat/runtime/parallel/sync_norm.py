"""`sync_batch_norm`: each batch norm is cut in two around a sum, and so is its gradient."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...errors import UnsupportedError, located
from ...ir import Instruction, nested
from ...ops.base.computation import Computation, Forward
from ...ops.base.gradient import Gradient
from ...ops.conv_geometry import from_channels_last, to_channels_last
from ...ops.real_rows import only_real, real_rows, with_rows_of
from ...ops.softmax import widened
from ...values import Array, Ragged, Value, data_of
from .collectives import Collective


@dataclasses.dataclass(frozen=True)
class Sums(Computation):
    """For each channel, the count, sum and sum of squares. In float64, as they will cancel."""

    layout: str
    name = "batch_norm_sums"

    def fingerprint(self) -> Any:
        return self.name, self.layout

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        (data,), real = real_rows(inputs[0])
        x = to_channels_last(widened(data), self.layout)
        axes, count = tuple(range(x.ndim - 1)), real.sum() * math.prod(x.shape[1:-1])
        mean = only_real(x, real).sum(axes) / jnp.maximum(count, 1).astype(x.dtype)
        spread, mean = jnp.square(only_real(x - mean, real)).sum(axes), mean.astype(np.float64)
        return [jnp.stack([jnp.full_like(mean, count), count * mean, spread + count * mean**2])]


@dataclasses.dataclass(frozen=True)
class Normalise(Computation):
    """The op `of`, given everyone's `Sums` after its own inputs."""

    of: Forward
    name = "sync_batch_norm"

    def fingerprint(self) -> Any:
        return self.name, self.of.fingerprint()

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        (batch, scale, bias, *running), (count, total, squares) = inputs[:5], inputs[-1]
        attrs = dict(self.of.attrs)
        momentum = inputs[5].reshape(()) if len(inputs) > 6 else attrs["momentum"]
        (data,), _ = real_rows(batch)
        x = to_channels_last(widened(data), attrs["data_layout"])
        mean = total / count
        mean, variance = mean.astype(x.dtype), (squares / count - mean**2).astype(x.dtype)
        inverse = jax.lax.rsqrt(variance + attrs["epsilon"])
        y = ((x - mean) * (scale * inverse) + bias).astype(batch.dtype)
        kept = [
            (old * momentum + jax.lax.stop_gradient(new) * (1 - momentum)).astype(old.dtype)
            for old, new in zip(running, (mean, variance))
        ]
        out = with_rows_of(batch, from_channels_last(y, attrs["data_layout"]))
        return [out, *kept, mean, inverse, None][: sum(self.of.output_counts)]


@dataclasses.dataclass(frozen=True)
class Add(Computation):
    name = "sum"

    def fingerprint(self) -> Any:
        return self.name

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        total = data_of(inputs[0]) + data_of(inputs[1])
        return [inputs[0].with_data(total) if isinstance(inputs[0], Ragged) else total]


def _learns_statistics(each: Instruction) -> bool:
    op = each.computation
    if not isinstance(op, Forward) or op.name not in ("batch_norm", "inplace_abn"):
        return False
    return not (op.definition.unwritten and op.definition.unwritten(**dict(op.attrs)))


class Synchronised:
    """The instructions, with batch statistics summed by each of `sums` in turn."""

    def __init__(
        self, instructions: Sequence[Instruction], sums: list[Collective], numbers: Iterator[int]
    ) -> None:
        self._sums, self._numbers = sums, numbers
        self._halves: dict[Instruction, tuple[Instruction, Instruction]] = {}
        self.instructions: list[Instruction] = []
        for each in instructions:
            if each.op_type == "batch_norm" and _learns_statistics(each):
                self._forward(each)
            elif each.forward in self._halves:
                self._gradient(each)
            elif any(map(_learns_statistics, nested([each]))) or (
                each.forward and each.forward.forward in self._halves
            ):
                message = f"sync_batch_norm cannot be applied to op {each.op_type}"
                raise UnsupportedError(located(message, each.origin))
            else:
                self.instructions.append(each)

    def _add(
        self, like: Instruction, what: Computation, inputs: Sequence[int], outputs: Any = None
    ) -> Instruction:
        outputs = outputs or (next(self._numbers),)
        source = like.op_type, like.origin, like.input_names, like.position
        self.instructions.append(Instruction(what, tuple(inputs), outputs, *source))
        return self.instructions[-1]

    def _summed(self, like: Instruction, value: int) -> int:
        for collective in self._sums:
            (value,) = self._add(like, collective, [value]).outputs
        return value

    def _forward(self, each: Instruction) -> None:
        op = each.computation
        assert isinstance(op, Forward)
        sums = self._add(each, Sums(dict(op.attrs)["data_layout"]), each.inputs[:1])
        inputs = *each.inputs, self._summed(each, sums.outputs[0])
        self._halves[each] = sums, self._add(each, Normalise(op), inputs, each.outputs)

    def _gradient(self, each: Instruction) -> None:
        old = each.computation
        assert isinstance(old, Gradient) and each.forward is not None
        sums, normalise = self._halves[each.forward]
        seeds, wanted, outputs = each.inputs[-len(old.seeded) :], old.wanted, each.outputs
        direct, of_total, indirect = (next(self._numbers) for _ in range(3))
        if 0 in wanted:  # x reaches the result directly, and through everyone's sums
            wanted, outputs = (*wanted, len(normalise.inputs) - 1), (direct, *outputs[1:], of_total)
        gradient = Gradient(normalise.computation, old.seeded, wanted)
        self.instructions.append(normalise.gradient(gradient, seeds, outputs, saved=0))
        if 0 in wanted:
            of_sums, gradient = self._summed(each, of_total), Gradient(sums.computation, (0,), (0,))
            self.instructions.append(sums.gradient(gradient, [of_sums], [indirect], saved=0))
            self._add(each, Add(), [direct, indirect], each.outputs[:1])
