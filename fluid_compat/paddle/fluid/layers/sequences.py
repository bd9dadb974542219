"""Layers on LoD tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....graph import Variable
from ....values import var_type
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid

__all__ = [
    "filter_by_instag",
    "im2sequence",
    "lod_append",
    "lod_reset",
    "row_conv",
    "sequence_concat",
    "sequence_conv",
    "sequence_enumerate",
    "sequence_expand",
    "sequence_expand_as",
    "sequence_first_step",
    "sequence_last_step",
    "sequence_mask",
    "sequence_pad",
    "sequence_pool",
    "sequence_reshape",
    "sequence_reverse",
    "sequence_scatter",
    "sequence_slice",
    "sequence_softmax",
    "sequence_unpad",
]


def sequence_conv(
    input: Variable,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: Any = None,
    param_attr: Any = None,
    act: Any = None,
    name: str | None = None,
) -> Variable:
    """A convolution along each sequence. It always pads, as in Paddle, whatever `padding` says."""
    helper = LayerHelper("sequence_conv", bias_attr=bias_attr, act=act, name=name)
    shape = [filter_size * input.shape[1], num_filters]
    weight = helper.create_parameter(param_attr, shape, input.dtype)
    start = -(filter_size // 2) if padding_start is None else padding_start
    attrs = {"contextStride": filter_stride, "contextStart": start, "contextLength": filter_size}
    out = helper.apply("sequence_conv", {"X": input, "Filter": weight}, attrs)
    return helper.append_activation(helper.append_bias_op(out))


def row_conv(
    input: Variable, future_context_size: int, param_attr: Any = None, act: Any = None
) -> Variable:
    """Mix each feature with its values in the next few steps."""
    helper = LayerHelper("row_conv", act=act)
    shape = [future_context_size + 1, input.shape[-1]]
    weight = helper.create_parameter(param_attr, shape, input.dtype)
    return helper.append_activation(helper.apply("row_conv", {"X": input, "Filter": weight}))


def sequence_softmax(input: Variable, use_cudnn: bool = False, name: Any = None) -> Variable:
    """A softmax over each sequence of single numbers."""
    return apply_op("sequence_softmax", {"X": input}, {"use_cudnn": use_cudnn}, name)


def sequence_pool(
    input: Variable, pool_type: str, is_test: bool = False, pad_value: float = 0.0
) -> Variable:
    """One row per sequence: its average, sum, sqrt, max, first or last. Empty gives `pad_value`."""
    attrs = {"pooltype": pool_type.upper(), "is_test": is_test, "pad_value": pad_value}
    outputs = "Out MaxIndex!" if pool_type.upper() == "MAX" else "Out MaxIndex"
    return apply_op("sequence_pool", {"X": input}, attrs, outputs=outputs)[0]


def sequence_first_step(input: Variable) -> Variable:
    """The first row of each sequence."""
    return sequence_pool(input, "first")


def sequence_last_step(input: Variable) -> Variable:
    """The last row of each sequence."""
    return sequence_pool(input, "last")


def sequence_concat(input: Sequence[Variable], name: str | None = None) -> Variable:
    """Join the inputs' first sequences, then their second ones, and so on."""
    if not isinstance(input, list | tuple):
        raise invalid("sequence_concat takes a list of Variables", TypeError)
    return apply_op("sequence_concat", {"X": input}, name=name)


def sequence_slice(
    input: Variable, offset: Variable, length: Variable, name: str | None = None
) -> Variable:
    """From each sequence, `length` rows that begin at `offset`."""
    offset.stop_gradient = length.stop_gradient = True
    return apply_op("sequence_slice", {"X": input, "Offset": offset, "Length": length}, name=name)


def sequence_expand(x: Variable, y: Variable, ref_level: int = -1, name: Any = None) -> Variable:
    """Repeat each sequence of `x`, or each row if it has no LoD, by a level of `y`'s lengths."""
    return apply_op("sequence_expand", {"X": x, "Y": y}, {"ref_level": ref_level}, name)


def sequence_expand_as(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """Repeat each row of `x` along the matching sequence of `y`."""
    return apply_op("sequence_expand_as", {"X": x, "Y": y}, name=name)


def sequence_pad(
    x: Variable, pad_value: Variable, maxlen: int | None = None, name: str | None = None
) -> tuple[Variable, Variable]:
    """The sequences as [batch, steps, ...], and their lengths."""
    pad_value.stop_gradient = True
    attrs = {"padded_length": -1 if maxlen is None else maxlen}
    return apply_op("sequence_pad", {"X": x, "PadValue": pad_value}, attrs, name, "Out Length!")


def sequence_unpad(x: Variable, length: Variable, name: str | None = None) -> Variable:
    """A LoD tensor with the first `length` steps of each entry of the batch."""
    length.stop_gradient = True
    return apply_op("sequence_unpad", {"X": x, "Length": length}, name=name)


def sequence_reshape(input: Variable, new_dim: int) -> Variable:
    """Regroup each sequence's numbers into rows of `new_dim`."""
    return apply_op("sequence_reshape", {"X": input}, {"new_dim": new_dim})


def sequence_scatter(
    input: Variable, index: Variable, updates: Variable, name: str | None = None
) -> Variable:
    """Add each sequence of updates to its row of `input`, at the columns in `index`."""
    return apply_op("sequence_scatter", {"X": input, "Ids": index, "Updates": updates}, name=name)


def sequence_enumerate(
    input: Variable, win_size: int, pad_value: int = 0, name: str | None = None
) -> Variable:
    """For each id, the `win_size` ids that begin with it."""
    attrs = {"win_size": win_size, "pad_value": pad_value}
    return apply_op("sequence_enumerate", {"X": input}, attrs, name, "Out!")


def sequence_mask(
    x: Variable, maxlen: int | Variable | None = None, dtype: Any = "int64", name: Any = None
) -> Variable:
    """For each length, that many ones and then zeros, up to `maxlen` or the greatest length."""
    inputs, attrs = {"X": x}, {"out_dtype": int(var_type(dtype))}
    if isinstance(maxlen, Variable):
        inputs["MaxLenTensor"] = maxlen
    elif maxlen is not None:
        attrs["maxlen"] = maxlen
    return apply_op("sequence_mask", inputs, attrs, name, "Y!")


def sequence_reverse(x: Variable, name: str | None = None) -> Variable:
    """Each sequence, backwards."""
    return apply_op("sequence_reverse", {"X": x}, name=name)


def _with_level(layer: str, x: Variable, level: Any, append: bool) -> Variable:
    helper = LayerHelper(layer)
    if isinstance(level, Variable):
        return helper.apply("lod_reset", {"X": x, "Y": level}, {"append": append})
    if not hasattr(level, "__iter__"):
        raise invalid(f"{layer} needs a Variable or a list of offsets, not {level!r}")
    return helper.apply("lod_reset", {"X": x}, {"target_lod": list(level), "append": append})


def lod_reset(x: Variable, y: Variable | None = None, target_lod: Any = None) -> Variable:
    """`x` with the LoD of `y`, or with the offsets that `y` or `target_lod` holds."""
    return _with_level("lod_reset", x, target_lod if y is None else y, append=False)


def lod_append(x: Variable, level: Any) -> Variable:
    """`x` with one more LoD level, innermost, given as offsets."""
    return _with_level("lod_append", x, level, append=True)


def pair(size: int | Sequence[int]) -> list[int]:
    return list(size) if isinstance(size, Sequence) else [size, size]


def im2sequence(
    input: Variable,
    filter_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    input_image_size: Variable | None = None,
    out_stride: Any = 1,
    name: str | None = None,
) -> Variable:
    """Each image as a sequence of flattened patches, in reading order."""
    inputs, sides = {"X": input}, pair(padding)
    attrs = {"kernels": pair(filter_size), "strides": pair(stride)}
    attrs["paddings"] = sides * 2 if len(sides) == 2 else sides
    if input_image_size is not None:
        inputs["Y"], attrs["out_stride"] = input_image_size, pair(out_stride)
    return apply_op("im2sequence", inputs, attrs, name)


def filter_by_instag(
    ins: Variable, ins_tag: Variable, filter_tag: Variable, is_lod: bool, out_val_if_empty: int = 0
) -> list[Variable]:
    """The sequences, or rows, that carry one of the tags, and a loss weight for each."""
    inputs = {"Ins": ins, "Ins_tag": ins_tag, "Filter_tag": filter_tag}
    attrs = {"is_lod": is_lod, "out_val_if_empty": out_val_if_empty}
    return list(apply_op("filter_by_instag", inputs, attrs)[:2])
