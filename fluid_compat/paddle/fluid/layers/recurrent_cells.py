"""LSTM and GRU layers."""

from __future__ import annotations

import math
from typing import Any

from .... import bugs
from ....graph import Variable
from ....ops.recurrent_stack import packed_shapes
from ....values import VarType
from ..layer_helper import LayerHelper
from ._arguments import invalid
from .dense import fc

__all__ = ["dynamic_gru", "dynamic_lstm", "dynamic_lstmp", "gru_unit", "lstm", "lstm_unit"]


def _lstm_inputs(
    helper: LayerHelper, x: Variable, size: int, peepholes: bool, dtype: Any, h_0: Any, c_0: Any
) -> dict[str, Any]:
    if helper.bias_attr is False:
        raise invalid("an LSTM needs its bias, so bias_attr cannot be False")
    shape = [1, size // 4 * (7 if peepholes else 4)]
    bias = helper.create_parameter(helper.bias_attr, shape, dtype, is_bias=True)
    return {"Input": x, "Bias": bias, "H0": h_0, "C0": c_0}


def dynamic_lstm(
    input: Variable,
    size: int,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Each step's hidden state and cell. `size` is the input's width: 4 times the hidden size."""
    helper = LayerHelper("lstm", bias_attr=bias_attr, name=name)
    weight = helper.create_parameter(param_attr, [size // 4, size // 4 * 4], dtype)
    inputs = _lstm_inputs(helper, input, size, use_peepholes, dtype, h_0, c_0)
    attrs = {
        "use_peepholes": use_peepholes,
        "is_reverse": is_reverse,
        "gate_activation": gate_activation,
        "cell_activation": cell_activation,
        "candidate_activation": candidate_activation,
    }
    outputs = "Hidden Cell BatchGate BatchCellPreAct"
    return helper.apply("lstm", {**inputs, "Weight": weight}, attrs, outputs)[:2]


def dynamic_lstmp(
    input: Variable,
    size: int,
    proj_size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    cell_clip: float | None = None,
    proj_clip: float | None = None,
) -> tuple[Variable, Variable]:
    """`dynamic_lstm`, with the hidden state projected to `proj_size` at each step."""
    if min(cell_clip or 0, proj_clip or 0) < 0:
        raise invalid("cell_clip and proj_clip cannot be negative")
    helper = LayerHelper("lstmp", bias_attr=bias_attr, name=name)
    weights = {
        "Weight": helper.create_parameter(param_attr, [proj_size, size // 4 * 4], dtype),
        "ProjWeight": helper.create_parameter(param_attr, [size // 4, proj_size], dtype),
    }
    inputs = _lstm_inputs(helper, input, size, use_peepholes, dtype, h_0, c_0)
    attrs = {
        "use_peepholes": use_peepholes,
        "is_reverse": is_reverse,
        "gate_activation": gate_activation,
        "cell_activation": cell_activation,
        "candidate_activation": candidate_activation,
        "proj_activation": proj_activation,
        "cell_clip": float(cell_clip or 0),
        "proj_clip": float(proj_clip or 0),
    }
    # Paddle makes a third variable that nothing uses, and the later names count it.
    projection, cell, _ = (helper.create_variable_for_type_inference(dtype) for _ in range(3))
    scratch = "BatchHidden BatchGate BatchCellPreAct"
    helper.apply("lstmp", inputs | weights, attrs, scratch, Projection=projection, Cell=cell)
    return projection, cell


def _gru_parameters(
    helper: LayerHelper, size: int, dtype: Any, param_attr: Any, bias_attr: Any
) -> dict[str, Any]:
    return {
        "Weight": helper.create_parameter(param_attr, [size, 3 * size], dtype),
        "Bias": helper.create_parameter(bias_attr, [1, 3 * size], dtype, is_bias=True),
    }


def dynamic_gru(
    input: Variable,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Variable | None = None,
    origin_mode: bool = False,
) -> Variable:
    """Each step's hidden state. `size` is the hidden size, and the input is 3 times as wide."""
    helper = LayerHelper("gru")
    parameters = _gru_parameters(helper, size, input.dtype, param_attr, bias_attr)
    attrs = {"is_reverse": is_reverse, "origin_mode": origin_mode}
    activations = {"gate_activation": gate_activation, "activation": candidate_activation}
    outputs = "Hidden BatchGate BatchResetHiddenPrev BatchHidden"
    inputs = {"Input": input, "H0": h_0, **parameters}
    return helper.apply("gru", inputs, {**attrs, **activations}, outputs)[0]


def gru_unit(
    input: Variable,
    hidden: Variable,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    origin_mode: bool = False,
) -> tuple[Variable, Variable, Variable]:
    """One GRU step: the new state, the old one after its reset, and the gates, `size` wide."""
    helper = LayerHelper("gru_unit")
    if (activation, gate_activation) != ("tanh", "sigmoid"):
        bugs.met("gru_unit_activations")
    parameters = _gru_parameters(helper, size // 3, input.dtype, param_attr, bias_attr)
    inputs = {"Input": input, "HiddenPrev": hidden, **parameters}
    return helper.apply(
        "gru_unit", inputs, {"origin_mode": origin_mode}, "Gate ResetHiddenPrev Hidden"
    )[::-1]


def lstm_unit(
    x_t: Variable,
    hidden_t_prev: Variable,
    cell_t_prev: Variable,
    forget_bias: float = 0.0,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """One LSTM step, with its own fc over the input and the state: the new state and cell."""
    from . import concat

    helper = LayerHelper("lstm_unit", name=name)
    if len(x_t.shape) != 2 or hidden_t_prev.shape[1:] != cell_t_prev.shape[1:]:
        raise invalid("lstm_unit takes matrices, and a state and a cell of one width")
    joined = concat([x_t, hidden_t_prev], axis=1)
    gates = fc(joined, 4 * cell_t_prev.shape[1], param_attr=param_attr, bias_attr=bias_attr)
    inputs = {"X": gates, "C_prev": cell_t_prev}
    return helper.apply("lstm_unit", inputs, {"forget_bias": forget_bias}, "C H")[::-1]


def lstm(
    input: Variable,
    init_h: Variable,
    init_c: Variable,
    max_len: int,
    hidden_size: int,
    num_layers: int,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    is_test: bool = False,
    name: str | None = None,
    default_initializer: Any = None,
    seed: int = -1,
) -> tuple[Variable, Variable, Variable]:
    """Stacked LSTMs over [steps, batch, width]: the outputs, and each one's last state and cell."""
    helper, width = LayerHelper("cudnn_lstm", name=name), input.shape[-1]
    size = sum(map(math.prod, packed_shapes(width, hidden_size, num_layers, 1 + is_bidirec)))
    weight = helper.create_parameter(None, [size], input.dtype, False, default_initializer)
    cache = helper.create_variable(persistable=True, type=VarType.RAW, stop_gradient=True)
    inputs = {"Input": input, "InitH": init_h, "InitC": init_c, "W": weight, "Cache": cache}
    attrs = {
        "max_len": max_len,
        "is_bidirec": is_bidirec,
        "input_size": width,
        "hidden_size": hidden_size,
        "num_layers": num_layers,
        "is_test": is_test,
        "dropout_prob": dropout_prob,
        "seed": seed,
    }
    return helper.apply("cudnn_lstm", inputs, attrs, "Out last_h last_c")
