"""Layers that cut a block out of a tensor, or put a border around one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper, apply_op
from ._sizes import listed, sizes_argument

__all__ = ["pad", "slice", "strided_slice"]


def _cut(op_type: str, input: Variable, axes: Any, **bounds: Any) -> Variable:
    helper, axes = LayerHelper(op_type), listed(axes)
    inputs, attrs, flags = {"Input": input}, {"axes": axes}, [1] * len(axes)
    for name, value in bounds.items():
        slot = f"{name.title()}Tensor"
        tensors, numbers = sizes_argument(helper, value, name, slot, f"{slot}List")
        inputs, attrs = inputs | tensors, attrs | numbers
        if not isinstance(value, Variable):
            flags = [-1 if isinstance(v, Variable) else flag for v, flag in zip(value, flags)]
        elif op_type == "slice":
            flags = [-1] * len(axes)
    return helper.apply(op_type, inputs, {**attrs, "infer_flags": flags})


def slice(input: Variable, axes: Sequence[int], starts: Any, ends: Any) -> Variable:
    """`start:end` along each of the axes, as Python would read it."""
    return _cut("slice", input, axes, starts=starts, ends=ends)


def strided_slice(input: Variable, axes: Any, starts: Any, ends: Any, strides: Any) -> Variable:
    """`start:end:stride` along each of the axes."""
    return _cut("strided_slice", input, axes, starts=starts, ends=ends, strides=strides)


def pad(x: Variable, paddings: Sequence[int], pad_value: float = 0.0, name: Any = None) -> Variable:
    """A border of `pad_value`. `paddings` has two widths for each axis: before and after."""
    return apply_op("pad", {"X": x}, {"paddings": paddings, "pad_value": pad_value}, name)
