"""Normalisation by statistics that are parameters, and the counters of click models."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ....ops.base import product
from ..initializer import Constant, Normal
from ..layer_helper import LayerHelper
from ..param_attr import ParamAttr
from .conv_arguments import channels_of, layout_of

__all__ = ["continuous_value_model", "data_norm", "spectral_norm"]

# For each of data_norm's slots, the parameter's name and what it starts as.
AFFINE = {"scale_w": ("scale_w", 1.0), "bias": ("bias", 0.0)}
TOTALS = {
    "BatchSize": ("batch_size", 1e4),
    "BatchSum": ("batch_sum", 0.0),
    "BatchSquareSum": ("batch_square_sum", 1e4),
}


def data_norm(
    input: Variable,
    act: Any = None,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    slot_dim: int = -1,
    sync_stats: bool = False,
    summary_decay_rate: float = 0.9999999,
    enable_scale_and_shift: bool = False,
) -> Variable:
    """Normalise columns by running totals, whose gradients are the batch's own totals."""
    helper = LayerHelper("data_norm", act=act, name=name)
    size, inputs = channels_of(input, layout_of(data_layout)), {"X": input}
    starts = param_attr if isinstance(param_attr, dict) else {}
    for slot, (suffix, start) in (
        {**AFFINE, **TOTALS} if enable_scale_and_shift else TOTALS
    ).items():
        value = starts.get("batch_square" if slot == "BatchSquareSum" else suffix, start)
        attr = ParamAttr(f"{name or 'dn'}.{suffix}", Constant(float(value)))
        inputs[slot] = helper.create_parameter(attr, [size], input.dtype)
    outputs = {
        slot: helper.create_variable(dtype=input.dtype, stop_gradient=True)
        for slot in ("Means", "Scales")
    }
    outputs["Y"] = input if in_place else helper.create_variable(dtype=input.dtype)
    attrs = {"epsilon": epsilon, "slot_dim": slot_dim, "summary_decay_rate": summary_decay_rate}
    attrs.update(sync_stats=sync_stats, enable_scale_and_shift=enable_scale_and_shift)
    helper.append_op("data_norm", inputs, outputs, attrs)
    return helper.append_activation(outputs["Y"])


def spectral_norm(
    weight: Variable, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: Any = None
) -> Variable:
    """Divide a weight by its largest singular value, estimated from two fixed random vectors."""
    helper, inputs = LayerHelper("spectral_norm", name=name), {"Weight": weight}
    height = weight.shape[dim]
    for slot, size in (("U", height), ("V", product(weight.shape) // height)):
        inputs[slot] = helper.create_parameter(None, [size], weight.dtype, False, Normal(0.0, 1.0))
        inputs[slot].stop_gradient = True
    attrs = {"dim": dim, "power_iters": power_iters, "eps": eps}
    out = helper.create_variable(dtype=weight.dtype)
    return helper.apply("spectral_norm", inputs, attrs, Out=out)


def continuous_value_model(input: Variable, cvm: Variable, use_cvm: bool = True) -> Variable:
    """Turn the first two columns, shows and clicks, into log shows and log rate; or drop them."""
    helper = LayerHelper("cvm")
    out = helper.create_variable(dtype=input.dtype)
    return helper.apply("cvm", {"X": input, "CVM": cvm}, {"use_cvm": use_cvm}, "Y", Y=out)
