"""Conditional random fields."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper
from ._arguments import invalid

__all__ = ["crf_decoding", "linear_chain_crf"]


def linear_chain_crf(
    input: Variable, label: Variable, param_attr: Any = None, length: Variable | None = None
) -> Variable:
    """Each sequence's negative log-likelihood. With `length`, the input is padded, not LoD."""
    helper, tags = LayerHelper("linear_chain_crf"), input.shape[-1]
    transition = helper.create_parameter(param_attr, [tags + 2, tags], input.dtype)
    inputs = {"Emission": input, "Transition": transition, "Label": label, "Length": length}
    outputs = "Alpha EmissionExps TransitionExps LogLikelihood"
    return helper.apply("linear_chain_crf", inputs, outputs=outputs)[-1]


def crf_decoding(
    input: Variable, param_attr: Any, label: Variable | None = None, length: Variable | None = None
) -> Variable:
    """The likeliest tags or, given `label`, a 1 where each is right."""
    helper = LayerHelper("crf_decoding", param_attr=param_attr)
    if not helper.param_attr.name:
        raise invalid("crf_decoding needs the named ParamAttr that linear_chain_crf was given")
    transition = helper.get_parameter(helper.param_attr.name)
    inputs = {"Emission": input, "Transition": transition, "Label": label, "Length": length}
    return helper.apply("crf_decoding", inputs, outputs="ViterbiPath")
