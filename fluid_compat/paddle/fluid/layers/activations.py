"""Functions of each element, and clipping."""

from __future__ import annotations

import math
from typing import Any

from .... import bugs
from ....graph import Variable
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid
from .arithmetic import Layer, named

PLAIN = {
    "abs": "The magnitude",
    "acos": "The inverse cosine",
    "asin": "The inverse sine",
    "atan": "The inverse tangent",
    "ceil": "The whole number at or above",
    "cos": "The cosine",
    "exp": "e to the power",
    "floor": "The whole number at or below",
    "log": "The natural logarithm",
    "logsigmoid": "The logarithm of the sigmoid",
    "reciprocal": "`1 / x`",
    "relu": "`max(x, 0)`",
    "round": "The nearest whole number",
    "rsqrt": "`1 / sqrt(x)`",
    "sigmoid": "`1 / (1 + exp(-x))`",
    "sin": "The sine",
    "softplus": "`log(1 + exp(x))`",
    "softsign": "`x / (1 + abs(x))`",
    "sqrt": "The square root",
    "square": "`x * x`",
    "tanh": "The hyperbolic tangent",
    "tanh_shrink": "`x - tanh(x)`",
}
__all__ = [
    "brelu",
    "clamp",
    "clip",
    "clip_by_norm",
    "elu",
    "erf",
    "gelu",
    "hard_shrink",
    "hard_sigmoid",
    "hard_swish",
    "leaky_relu",
    "log1p",
    "mish",
    "pow",
    "relu6",
    "selu",
    "sign",
    "soft_relu",
    "softshrink",
    "stanh",
    "swish",
    "thresholded_relu",
]
__all__ += PLAIN


def _each(op_type: str, x: Any, name: str | None = None, **attrs: Any) -> Variable:
    helper = LayerHelper(op_type, name=name)
    return helper.apply(op_type, {"X": helper.to_variable(x)}, attrs)


def _plain(op_type: str, what: str) -> Layer:
    def layer(x: Variable, name: str | None = None) -> Variable:
        return _each(op_type, x, name)

    return named(layer, op_type, f"{what} of each element.")


globals().update({op_type: _plain(op_type, what) for op_type, what in PLAIN.items()})


def brelu(x: Variable, t_min: float = 0.0, t_max: float = 24.0, name: Any = None) -> Variable:
    """`x` held between two bounds."""
    return _each("brelu", x, name, t_min=t_min, t_max=t_max)


def elu(x: Variable, alpha: float = 1.0, name: str | None = None) -> Variable:
    """`x` above zero, and `alpha * (exp(x) - 1)` below."""
    return _each("elu", x, name, alpha=alpha)


def erf(x: Variable) -> Variable:
    """The error function of each element."""
    return _each("erf", x)


def gelu(x: Variable, approximate: bool = False) -> Variable:
    """`x` times the normal distribution function of `x`, or a tanh that is close to it."""
    return _each("gelu", x, approximate=approximate)


def hard_shrink(x: Variable, threshold: float | None = None) -> Variable:
    """Zero where `x` is within `threshold` of it, 0.5 by default."""
    return _each("hard_shrink", x, threshold=threshold)


def hard_sigmoid(
    x: Variable, slope: float = 0.2, offset: float = 0.5, name: Any = None
) -> Variable:
    """`slope * x + offset`, held between 0 and 1."""
    return _each("hard_sigmoid", x, name, slope=slope, offset=offset)


def hard_swish(
    x: Variable, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0, name: Any = None
) -> Variable:
    """`x * clip(x + offset, 0, threshold) / scale`."""
    return _each("hard_swish", x, name, threshold=threshold, scale=scale, offset=offset)


def leaky_relu(x: Variable, alpha: float = 0.02, name: str | None = None) -> Variable:
    """The larger of `x` and `alpha * x`."""
    return _each("leaky_relu", x, name, alpha=alpha)


def log1p(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    """`log(1 + x)`, accurate near zero."""
    return apply_op("log1p", {"X": x}, name=name, Out=out)


def mish(x: Variable, threshold: float = 20, name: str | None = None) -> Variable:
    """`x * tanh(softplus(x))`. Beyond `threshold`, softplus is replaced by its asymptote."""
    return _each("mish", x, name, threshold=threshold or -1)


def pow(x: Variable, factor: float | Variable = 1.0, name: str | None = None) -> Variable:
    """`x` to one power, which gets no gradient."""
    if not isinstance(factor, Variable):
        return _each("pow", x, name, factor=factor)
    factor.stop_gradient = True
    return apply_op("pow", {"X": x, "FactorTensor": factor}, name=name)


def relu6(x: Variable, threshold: float = 6.0, name: str | None = None) -> Variable:
    """`x` held between 0 and `threshold`."""
    return _each("relu6", x, name, threshold=threshold)


def selu(x: Variable, scale: Any = None, alpha: Any = None, name: Any = None) -> Variable:
    """`scale * elu(x, alpha)`. The defaults make a network normalise itself."""
    return _each("selu", x, name, scale=scale, alpha=alpha)


def sign(x: Any) -> Variable:
    """-1, 0 or 1 for each element."""
    return _each("sign", x)


def soft_relu(x: Variable, threshold: float = 40.0, name: str | None = None) -> Variable:
    """The softplus of `x`, once it is held within `threshold` of zero."""
    return _each("soft_relu", x, name, threshold=threshold)


def softshrink(x: Variable, alpha: float | None = None) -> Variable:
    """`x` moved towards zero by `alpha`, 0.5 by default, and no further than zero."""
    return apply_op("softshrink", {"X": x}, {"lambda": alpha})


def stanh(
    x: Variable, scale_a: float = 0.67, scale_b: float = 1.7159, name: Any = None
) -> Variable:
    """`scale_b * tanh(scale_a * x)`."""
    return _each("stanh", x, name, scale_a=scale_a, scale_b=scale_b)


def swish(x: Variable, beta: float = 1.0, name: str | None = None) -> Variable:
    """`x * sigmoid(x)`. As in Paddle 1.8.5, `beta` has no effect, and passing it warns."""
    if beta != 1:
        bugs.met("swish_beta")
    return _each("swish", x, name)


def thresholded_relu(x: Variable, threshold: float | None = None) -> Variable:
    """`x` where it is above `threshold`, 1 by default, and zero elsewhere."""
    return _each("thresholded_relu", x, threshold=threshold)


def named_output(helper: LayerHelper, name: str | None, like: Variable) -> Variable | None:
    """For the few layers whose `name` is the whole name of their output."""
    return None if name is None else helper.create_variable(name=name, dtype=like.dtype)


def _limit(op_type: str, x: Variable, name: str | None, **attrs: Any) -> Variable:
    helper = LayerHelper(op_type, name=name)
    return helper.apply(op_type, {"X": x}, attrs, Out=named_output(helper, name, x))


def clip(x: Variable, min: float, max: float, name: str | None = None) -> Variable:
    """`x` held between two numbers."""
    return _limit("clip", x, name, min=min, max=max)


def clip_by_norm(x: Variable, max_norm: float, name: str | None = None) -> Variable:
    """`x`, scaled down if its L2 norm is above `max_norm`."""
    return _limit("clip_by_norm", x, name, max_norm=max_norm)


def clamp(
    input: Variable, min: Any = None, max: Any = None, output: Any = None, name: Any = None
) -> Variable:
    """As `clip`, where a bound may be a Variable. One that is left out is infinite."""
    if min is None and max is None:
        raise invalid("clamp needs min, max or both")
    lowest = -math.inf if min is None and not bugs.met("clamp_without_min") else 0.0
    inputs, attrs = {"X": input}, {"min": lowest, "max": math.inf}
    for key, bound in (("min", min), ("max", max)):
        if isinstance(bound, Variable):
            bound.stop_gradient = True
            inputs[key.title()] = bound
        elif bound is not None:
            attrs[key] = bound
    return LayerHelper("clamp", name=name).apply("clip", inputs, attrs, Out=output)
