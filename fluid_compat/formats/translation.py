"""Rewrite the ops to which Paddle 2.x gave new attributes or meanings.

An attribute that no rule here takes away stays on its op, where the executor refuses it by name.
Rank-0 tensors, which Fluid lacks, run as shape [1] and get their rank back when fetched.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fluid_compat.formats.attributes import VariableName
from fluid_compat.graph import Operator, Program
from fluid_compat.graph.constants import array_attrs
from fluid_compat.values import VarType, numpy_dtype

# Hints for other devices, libraries and quantisers, which Paddle's plain CPU kernels ignore.
_HINT = re.compile(
    r"fused?_.*|Scale_.*|.*mkldnn.*|force_fp32_output|(out|(Input|X|Y)\d*)_threshold"
    r"|skip_quant|place_type|use_gpudnn|dist_attr"
)
# Attributes that 2.x added, with the value at which the op is the one of 1.8.
_NEUTRAL: dict[str, dict[str, Any]] = {
    "affine_grid": {"align_corners": True},
    "assign_value": {"fp64_values": []},
    "grid_sampler": {"mode": "bilinear", "padding_mode": "zeros", "align_corners": True},
    "lookup_table": {"entry_config": "", "entry": "none", "table_class": "none", "slot": 0},
    "roi_align": {"aligned": False},
    "softmax_with_cross_entropy": {"use_softmax": True},
    "temporal_shift": {"data_format": "NCHW"},
    "yolo_box": {"iou_aware": False, "iou_aware_factor": 0.5},
}
# These changed enough to be other ops: `gather` runs as `gather_2x`.
_REPLACED = (
    "arg_max",
    "arg_min",
    "elementwise_floordiv",
    "elementwise_mod",
    "flip",
    "gather",
    "linspace",
    "p_norm",
    "pixel_shuffle",
    "prelu",
    "roll",
    "softplus",
    "squeeze2",
    "strided_slice",
)
# Ops whose output has an axis too many, or too few, when [1] stands in for rank 0.
_RANK_SENSITIVE = (
    "gather",
    "gather_nd",
    "lookup_table_v2",
    "one_hot_v2",
    "stack",
    "unbind",
    "unsqueeze2",
    "unstack",
)


def _refuse(op: Operator, what: str) -> None:
    op.attrs[f"{what} (Paddle 2.x)"] = True


def _variable(op: Operator, name: str) -> Any:
    return op.block._find_var_recursive(name)


def _convert_input(op: Operator, op_type: str, dtype: VarType, **attrs: Any) -> list[Operator]:
    """Pass the op's X through another op first."""
    converted = op.block.create_var(name=f"{op.output('Out')[0]}@{op_type}", dtype=dtype)
    before = Operator(op.block, op_type, {"X": op.input("X")}, {"Out": converted}, attrs)
    op.inputs["X"] = [converted.name]
    return [before]


def _reduction(op: Operator) -> list[Operator] | None:
    if not op.attrs.get("dim", [0]):
        op.attrs.update(dim=[0], reduce_all=True)
    op.attrs.update(in_dtype=-1, out_dtype=-1)
    given, wanted = (_variable(op, name).dtype for name in (*op.input("X"), *op.output("Out")))
    if op.type == "reduce_sum" and given != wanted:
        return _convert_input(op, "cast", wanted, in_dtype=given, out_dtype=wanted)
    return None


def _cumsum(op: Operator) -> list[Operator] | None:
    if op.attrs.pop("flatten", False):
        op.attrs["axis"] = 0
        return _convert_input(op, "reshape2", _variable(op, op.input("X")[0]).dtype, shape=[-1])
    return None


def _conv_transpose(op: Operator) -> None:
    extra, paddings = op.attrs.get("output_padding", []), op.attrs.get("paddings", [])
    if not any(extra) or op.attrs.get("output_size"):
        op.attrs.pop("output_padding", None)
    elif op.attrs.get("padding_algorithm", "EXPLICIT") == "EXPLICIT":
        # Padding crops a transposed convolution's output, so growing it is cropping less.
        sides = paddings if len(paddings) > len(extra) else np.repeat(paddings, 2).tolist()
        op.attrs["paddings"] = [side - i % 2 * extra[i // 2] for i, side in enumerate(sides)]
        del op.attrs["output_padding"]


def _pool(op: Operator) -> None:
    attrs = op.attrs
    counts_padding = attrs.get("pooling_type") == "avg" and not attrs.get("exclusive", True)
    if counts_padding and attrs.get("ceil_mode") and not attrs.get("adaptive"):
        _refuse(op, "ceil_mode together with exclusive=False")


def _leaky_relu(op: Operator) -> None:
    if op.attrs.get("alpha", 0) > 1:
        _refuse(op, "alpha over 1")


def _shaped(op: Operator) -> None:
    """An empty `shape` means rank 0, unless an input gives the shape."""
    if not op.attrs.get("shape") and not any(op.input(s) for s in op.inputs if "Shape" in s):
        op.attrs["shape"] = [1]


def _assign_value(op: Operator) -> None:
    if values := op.attrs.pop("values", None):
        array = np.array(values, numpy_dtype(op.attrs["dtype"])).reshape(op.attrs["shape"])
        for name, value in array_attrs(array).items():
            op._set_attr(name, value)
    _shaped(op)


def _set_value(op: Operator) -> None:
    """Before 2.5, each dtype had an attribute of its own for the values."""
    for name in [name for name in op.attrs if name.endswith("_values")]:
        if values := op.attrs.pop(name):
            op.attrs["values"] = values


def _share_data(op: Operator) -> None:
    op.type = "assign"


def _transpose(op: Operator) -> None:
    axes = op.attrs.get("axis") or [0]
    op.attrs["axis"] = [axis % len(axes) for axis in axes]


_RULES: dict[str, Callable[[Operator], list[Operator] | None]] = {
    **{
        f"reduce_{name}": _reduction for name in ("all", "any", "max", "mean", "min", "prod", "sum")
    },
    **dict.fromkeys(("conv2d_transpose", "conv3d_transpose"), _conv_transpose),
    **dict.fromkeys(("fill_constant", "reshape2", "uniform_random", "gaussian_random"), _shaped),
    "assign_value": _assign_value,
    "cumsum": _cumsum,
    "depthwise_conv2d_transpose": _conv_transpose,
    "leaky_relu": _leaky_relu,
    "pool2d": _pool,
    "pool3d": _pool,
    "set_value": _set_value,
    "share_data": _share_data,
    "transpose2": _transpose,
}


def _clean_attributes(op: Operator) -> bool:
    """Drop what cannot matter. Gives False if the op is refused, and so needs no more work."""
    neutral, literal = _NEUTRAL.get(op.type, {}), True
    for name, value in list(op.attrs.items()):
        if any(
            isinstance(v, VariableName) for v in (value if isinstance(value, list) else [value])
        ):
            _refuse(op, f"{name} given as a variable")
            literal = False
        elif _HINT.fullmatch(name) or (name in neutral and neutral[name] == value):
            del op.attrs[name]
    return literal


def _with_rank(op: Operator, name: str, rank: int, axis: int = 0) -> Operator:
    attrs = {"rank": rank, "axis": axis}
    return Operator(op.block, "with_rank_2x", {"X": name}, {"Out": name}, attrs)


def _rank_repairs(op: Operator) -> list[Operator]:
    def is_scalar(name: str) -> bool:
        variable = _variable(op, name)
        return variable is not None and variable.type == VarType.LOD_TENSOR and not variable.shape

    outputs = [name for slot in ("Out", "Y") for name in op.output(slot)]
    if op.type == "shape" and any(map(is_scalar, op.input("Input"))):
        _refuse(op, "a rank-0 input")
    if op.type not in (*_RANK_SENSITIVE, "feed"):
        return []
    if not any(map(is_scalar, [*op.input_arg_names, *outputs])):
        return []
    axis = op.attrs.get("axis", 0)
    spare = {"gather": axis, "stack": int(axis == 0)}.get(op.type, 0)
    return [_with_rank(op, name, len(_variable(op, name).shape) or 1, spare) for name in outputs]


def translate(program: Program, has_rank_0: bool) -> None:
    """Rewrite a 2.x program in place."""
    for block in program.blocks:
        ops: list[Operator] = []
        for op in block.ops:
            declared = all(_variable(op, name) is not None for name in op.input_arg_names)
            if not _clean_attributes(op) or not declared:
                ops.append(op)
                continue
            if op.type in _RULES:
                ops += _RULES[op.type](op) or []
            if has_rank_0 and op.type == "fetch":
                scalars = [name for name in op.input("X") if not _variable(op, name).shape]
                ops += [_with_rank(op, name, 0) for name in scalars]
            ops += [op, *(_rank_repairs(op) if has_rank_0 else [])]
            if op.type in _REPLACED:
                op.type += "_2x"
        block.ops = ops
    program.edited()
