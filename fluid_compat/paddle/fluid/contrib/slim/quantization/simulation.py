"""Putting ops that simulate quantization in front of other ops.

Gradient ops stay as they were, so a gradient passes straight through the rounding.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from ......graph import Block, Operator, Variable
from ......graph.dataflow import writes
from ......graph.links import Links, forward_type
from ......graph.names import generate
from ......runtime import Scope, tensor_in
from ....layers._arguments import invalid

ACTIVATION_KINDS = ("abs_max", "range_abs_max", "moving_average_abs_max")
WEIGHT_KINDS = (*ACTIVATION_KINDS, "channel_wise_abs_max")
CONVOLUTIONS = ("conv2d", "depthwise_conv2d")
COUNTER = "@STEP_COUNTER@"
_FIRST_SCALE = 0.001
# Gives a new persistable variable its first value.
Start = Callable[[Variable, float], None]


def require_among(given: Any, choices: Collection[Any], what: str) -> None:
    for each in given if isinstance(given, list | tuple) else [given]:
        if each not in choices:
            raise invalid(f"{what} must be among {list(choices)}, not {each!r}")


def top_level(bits: int) -> int:
    return 2 ** (bits - 1) - 1


def held(scope: Scope, name: str) -> np.ndarray:
    found = scope.find_var(name)
    if found is None:
        raise invalid(f"the Scope has no value for {name!r}; run or load the program first")
    return np.array(found.get_tensor())


def hold(scope: Scope, name: str, value: Any) -> None:
    tensor_in(scope, name).set(value)


def starting_in(scope: Scope | None) -> Start:
    def start(var: Variable, value: float) -> None:
        if scope is None:
            raise invalid("this kind of quantization keeps state, so the pass needs a scope")
        hold(scope, var.name, np.full(var.shape, value, var.spec.dtype))

    return start


def like(var: Variable, suffix: str, shape: Any = None) -> Variable:
    """A variable named after another, by default of its shape."""
    layout = {"shape": shape} if shape else {"shape": var.shape, "lod_level": var.lod_level}
    return var.block.create_var(name=var.name + suffix, dtype=var.dtype, **layout)


def rewire(ops: Iterable[Operator], replaced: Callable[[Operator, Variable], Variable]) -> None:
    """Give each op, and its gradient, what `replaced` makes of each float input."""
    ops, made = list(ops), dict[str, str]()
    if not ops:
        return
    block, links = ops[0].block, Links(ops[0].block)
    gradients = [op for op in block.ops if forward_type(op.type)]
    for gradient in gradients:  # a loaded program links them by the names that are about to change
        gradient.forward = links.signature(gradient).forward.identity  # type: ignore[union-attr]
    for op in list(block.ops):
        for name in data_inputs(op) if op in ops else ():
            if name not in made:
                made[name] = replaced(op, block.var(name)).name
            for each in [op, *(g for g in gradients if g.forward == op.identity)]:
                each._rename_input(name, made[name])
        made = {name: new for name, new in made.items() if name not in writes(op)}


def _floats(op: Operator, names: Iterable[str]) -> list[str]:
    return [n for n in dict.fromkeys(names) if op.block.var(n).spec.dtype in ("float32", "float64")]


def data_inputs(op: Operator) -> list[str]:
    """The inputs that hold numbers to quantize, and not sizes or statistics."""
    return _floats(op, (n for slot in ("Input", "X", "Filter", "Y") for n in op.input(slot)))


def data_outputs(op: Operator) -> list[str]:
    return _floats(op, (n for slot in ("Output", "Out", "Y") for n in op.output(slot)))


@dataclasses.dataclass
class Simulator:
    """Inserts the ops. With `is_test` they use their scales, and do not update them."""

    block: Block
    start: Start
    is_test: bool
    moving_rate: float = 0.9
    window_size: int = 10000

    def state(self, name: str, value: float, dtype: Any, size: int = 1) -> Variable:
        var = self.block.create_var(name=name, shape=[size], dtype=dtype, persistable=True)
        self.start(var, value)
        return var

    def averaging(self, scale: Variable, names: str = "{}") -> tuple[dict[str, Any], ...]:
        """The inputs, outputs and attributes with which an op keeps a moving average."""
        words = () if self.is_test else ("State", "Accum")
        kept = {w: self.state(generate(names.format(w.lower())), 1, scale.dtype) for w in words}
        outputs = {"OutScale": scale, **{f"Out{word}": var for word, var in kept.items()}}
        attrs = {"moving_rate": self.moving_rate, "is_test": self.is_test}
        return {f"In{word}": var for word, var in kept.items()}, outputs, attrs

    def _windowed(self, scale: Variable) -> tuple[dict[str, Any], ...]:
        attrs = {"window_size": self.window_size, "is_test": self.is_test}
        if self.is_test:
            return {}, {}, attrs
        if not self.block.has_var(COUNTER):
            counter = self.state(COUNTER, 0, "int64")
            self.block._prepend_op("increment", {"X": counter}, {"Out": counter})
        window = self.state(generate("scales"), 0, scale.dtype, self.window_size)
        return {"Iter": COUNTER}, {"OutScales": window}, attrs

    def _rounding(
        self, before: Operator, op_type: str, x: Variable, out: Variable, name: str, bits: int
    ) -> Variable:
        """Insert one rounding op, and return its scale, which is called `name`."""
        inputs, outputs, attrs = dict[str, Any](), dict[str, Any](), dict[str, Any]()
        if "range" in op_type or "moving" in op_type:
            scale = self.state(name, _FIRST_SCALE, x.dtype)
            names = "quant_dequant.{}" if "dequantize" in op_type else "{}"
            kept = self._windowed(scale) if "range" in op_type else self.averaging(scale, names)
            inputs, outputs, attrs = {"InScale": scale, **kept[0]}, kept[1], kept[2]
        else:
            scale = self.block.create_var(name=name, dtype=x.dtype)
        slots = {"X": x, **inputs}, {"Out": out, "OutScale": scale, **outputs}
        self.block._insert_op(before.idx, op_type, *slots, {"bit_length": bits, **attrs})
        return scale

    def in_two_ops(self, before: Operator, x: Variable, kind: str, bits: int) -> Variable:
        """To whole levels, and back. Freezing later moves the way back behind `before`."""
        by_channel = kind == "channel_wise_abs_max"
        if by_channel and before.type not in CONVOLUTIONS:
            kind, by_channel = "abs_max", False
        op_type = "fake_channel_wise_quantize_abs_max" if by_channel else f"fake_quantize_{kind}"
        levels, out = like(x, ".quantized"), like(x, ".quantized.dequantized")
        scale = self._rounding(before, op_type, x, levels, f"{x.name}.scale", bits)
        back = dequantizing(levels, out, [scale], [bits] if by_channel else top_level(bits))
        self.block._insert_op(before.idx, *back)
        return out

    def in_one_op(self, before: Operator, x: Variable, bits: int) -> Variable:
        out, op_type = like(x, ".quant_dequant"), "fake_quantize_dequantize_moving_average_abs_max"
        self._rounding(before, op_type, x, out, f"{out.name}.scale", bits)
        return out


def dequantizing(x: Variable, out: Variable, scales: list[Any], levels: Any) -> tuple[Any, ...]:
    """The op from levels back to numbers. `levels` is their range, or the bits of each scale."""
    if isinstance(levels, list):
        inputs, attrs = {"X": x, "Scales": scales}, {"quant_bits": levels}
        return "fake_channel_wise_dequantize_max_abs", inputs, {"Out": out}, attrs
    return "fake_dequantize_max_abs", {"X": x, "Scale": scales}, {"Out": out}, {"max_range": levels}
