"""Layers that cut a block out of a tensor, or put a border around one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid
from ._sizes import listed, sizes_argument

__all__ = ["crop", "crop_tensor", "pad_constant_like", "pad", "slice", "strided_slice"]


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


def pad_constant_like(
    x: Variable, y: Variable, pad_value: float = 0.0, name: Any = None
) -> Variable:
    """`y`, padded at the end of each axis to the shape of `x`."""
    return apply_op("pad_constant_like", {"X": x, "Y": y}, {"pad_value": pad_value}, name)


def crop(x: Variable, shape: Any = None, offsets: Any = None, name: str | None = None) -> Variable:
    """A block that starts at `offsets`. A Variable as `shape` lends its own shape."""
    if shape is None:
        raise invalid("crop needs a shape, as a list or as a Variable of that shape", TypeError)
    inputs, attrs = {"X": x}, {}
    offsets = [0] * len(x.shape) if offsets is None else offsets
    for slot, attribute, value in (("Y", "shape", shape), ("Offsets", "offsets", offsets)):
        if isinstance(value, Variable):
            inputs[slot] = value
        else:
            attrs[attribute] = value
    return apply_op("crop", inputs, attrs, name)


def crop_tensor(x: Variable, shape: Any = None, offsets: Any = None, name: Any = None) -> Variable:
    """A block that starts at `offsets`. A size of -1 takes the rest; a Variable holds sizes."""
    helper, rank = LayerHelper("crop_tensor", name=name), len(x.shape)
    out = helper.create_variable_for_type_inference(x.dtype)
    offsets = [0] * rank if offsets is None else offsets
    corner, attrs = sizes_argument(helper, offsets, "offsets", "Offsets", "OffsetsTensor")
    attrs.setdefault("offsets", [-1] * rank)
    sizes, _ = sizes_argument(helper, shape, "shape", "Shape", "ShapeTensor")
    if not isinstance(shape, Variable):  # -1 has a meaning here, so 0 stands for a Variable
        attrs["shape"] = [0 if isinstance(size, Variable) else size for size in shape]
    return helper.apply("crop_tensor", {"X": x, **corner, **sizes}, attrs, Out=out)
