"""Normalisation over a batch, a layer, groups of channels or one axis."""

from __future__ import annotations

from typing import Any

from .... import bugs
from ....graph import Variable
from ....ops.base import product
from ....values import VarType
from ..initializer import Constant
from ..layer_helper import LayerHelper, apply_op
from ..param_attr import ParamAttr
from ._arguments import invalid
from .conv_arguments import channels_of, layout_of, one_of

__all__ = [
    "affine_channel",
    "batch_norm",
    "group_norm",
    "inplace_abn",
    "instance_norm",
    "l2_normalize",
    "layer_norm",
    "lrn",
]


def _scale_and_bias(
    helper: LayerHelper, size: int, dtype: Any, scale: Any = True, shift: Any = True
) -> dict[str, Variable]:
    """The parameters that are asked for, starting as 1 and as 0."""
    wanted = [("Scale", "param_attr", 1.0)] * bool(scale) + [("Bias", "bias_attr", 0.0)] * bool(
        shift
    )
    made = {}
    for slot, argument, start in wanted:
        attr = getattr(helper, argument)
        if attr is False:
            raise invalid(f"{argument} cannot be False in {helper.layer_type}")
        made[slot] = helper.create_parameter(attr, [size], dtype, slot == "Bias", Constant(start))
    return made


def _statistics_dtype(x: Variable) -> VarType:
    return VarType.FP32 if x.dtype == VarType.FP16 else x.dtype


def _batch_normalised(
    helper: LayerHelper,
    x: Variable,
    attrs: dict[str, Any],
    moving_names: tuple[str | None, str | None],
    averaged: bool,
    in_place: bool,
) -> Variable:
    size, dtype = channels_of(x, layout_of(attrs["data_layout"])), _statistics_dtype(x)
    inputs = {"X": x, **_scale_and_bias(helper, size, dtype)}
    for slot, name, start in zip(("Mean", "Variance"), moving_names, (0.0, 1.0)):
        attr = ParamAttr(name, Constant(start), trainable=False, do_model_average=averaged)
        inputs[slot] = helper.create_parameter(attr, [size], dtype)
        inputs[slot].stop_gradient = True
    if isinstance(attrs["momentum"], Variable):
        if not bugs.met("batch_norm_variable_momentum"):
            inputs["MomentumTensor"] = attrs["momentum"]
        del attrs["momentum"]
    kept = {"MeanOut": inputs["Mean"], "VarianceOut": inputs["Variance"]}
    outputs, given = "SavedMean! SavedVariance! Y", {**kept, "Y": x if in_place else None}
    return helper.apply(helper.layer_type, inputs, attrs, outputs, **given)[-1]


def batch_norm(
    input: Variable,
    act: Any = None,
    is_test: bool = False,
    momentum: Any = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
    fuse_with_relu: bool = False,  # older releases had it, as a hint for MKL-DNN
) -> Variable:
    """Normalise each channel over the batch; in inference, by the running statistics."""
    helper = LayerHelper(
        "batch_norm", param_attr=param_attr, bias_attr=bias_attr, act=act, name=name
    )
    attrs = {"momentum": momentum, "epsilon": epsilon, "data_layout": data_layout}
    attrs.update(is_test=is_test, use_global_stats=use_global_stats)
    names, averaged = (moving_mean_name, moving_variance_name), do_model_average_for_mean_and_var
    out = _batch_normalised(helper, input, attrs, names, averaged, in_place)
    return helper.append_activation(out)


def inplace_abn(
    input: Variable,
    act: str | None = None,
    is_test: bool = False,
    momentum: Any = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
    act_alpha: float = 1.0,
) -> Variable:
    """`batch_norm` and an activation as one op, which overwrites its input."""
    helper = LayerHelper("inplace_abn", param_attr=param_attr, bias_attr=bias_attr, name=name)
    one_of(act, (None, "identity", "leaky_relu", "elu"), "act")
    attrs = {"activation": act or "", "alpha": act_alpha, "momentum": momentum, "epsilon": epsilon}
    attrs.update(data_layout=data_layout, is_test=is_test, use_global_stats=use_global_stats)
    names = moving_mean_name, moving_variance_name
    return _batch_normalised(helper, input, attrs, names, do_model_average_for_mean_and_var, True)


def layer_norm(
    input: Variable,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: Any = None,
    name: str | None = None,
) -> Variable:
    """Normalise over all dimensions from `begin_norm_axis` on."""
    helper = LayerHelper(
        "layer_norm", param_attr=param_attr, bias_attr=bias_attr, act=act, name=name
    )
    size = product(input.shape[begin_norm_axis:])
    if size < 0 and (scale or shift):
        raise invalid(f"layer_norm needs to know its features, but {input.name!r} is {input.shape}")
    inputs = {"X": input, **_scale_and_bias(helper, size, input.dtype, scale, shift)}
    attrs = {"epsilon": epsilon, "begin_norm_axis": begin_norm_axis}
    return helper.append_activation(
        helper.apply("layer_norm", inputs, attrs, "Mean! Variance! Y")[-1]
    )


def group_norm(
    input: Variable,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: Any = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """Normalise within groups of channels. It has a scale or a bias only if its attr is given."""
    helper = LayerHelper(
        "group_norm", param_attr=param_attr, bias_attr=bias_attr, act=act, name=name
    )
    size = channels_of(input, layout_of(data_layout))
    if param_attr is None or bias_attr is None:
        bugs.met("group_norm_parameters")
    inputs = {"X": input, **_scale_and_bias(helper, size, input.dtype, param_attr, bias_attr)}
    outputs = {
        slot: helper.create_variable(dtype=input.dtype, stop_gradient=slot != "Y")
        for slot in ("Mean", "Variance", "Y")
    }
    attrs = {"epsilon": epsilon, "groups": groups, "data_layout": data_layout}
    helper.append_op("group_norm", inputs, outputs, attrs)
    return helper.append_activation(outputs["Y"])


def instance_norm(
    input: Variable,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Variable:
    """Normalise each channel of each example by itself."""
    helper = LayerHelper("instance_norm", param_attr=param_attr, bias_attr=bias_attr, name=name)
    inputs = {"X": input, **_scale_and_bias(helper, channels_of(input), _statistics_dtype(input))}
    outputs = "SavedMean! SavedVariance! Y"
    return helper.apply("instance_norm", inputs, {"epsilon": epsilon}, outputs)[-1]


def l2_normalize(
    x: Variable, axis: int | None, epsilon: float = 1e-12, name: str | None = None
) -> Variable:
    """`x / sqrt(sum(x ** 2) + epsilon)` along an axis."""
    attrs = {"axis": 0 if len(x.shape) == 1 else 1 if axis is None else axis, "epsilon": epsilon}
    return LayerHelper("l2_normalize", name=name).apply("norm", {"X": x}, attrs, "Out Norm")[0]


def lrn(
    input: Variable,
    n: int = 5,
    k: float = 1.0,
    alpha: float = 0.0001,
    beta: float = 0.75,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    """Divide by `(k + alpha * sum of squares of n nearby channels) ** beta`."""
    attrs = {"n": n, "k": k, "alpha": alpha, "beta": beta, "data_format": layout_of(data_format)}
    return apply_op("lrn", {"X": input}, attrs, name, "MidOut! Out")[-1]


def affine_channel(
    x: Variable,
    scale: Variable | None = None,
    bias: Variable | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    act: Any = None,
) -> Variable:
    """Scale and shift each channel, as a frozen batch norm does."""
    helper = LayerHelper("affine_channel", act=act, name=name)
    inputs = {"X": x, "Scale": scale, "Bias": bias}
    out = helper.apply("affine_channel", inputs, {"data_layout": data_layout})
    return helper.append_activation(out)
