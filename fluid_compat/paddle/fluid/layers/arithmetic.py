"""Element-wise arithmetic, comparisons and logic. An operand may be a number or an array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....graph import Variable, default_main_program
from ....graph.constants import as_variable
from ....values import is_floating
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid

__all__ = [
    "elementwise_add",
    "elementwise_div",
    "elementwise_floordiv",
    "elementwise_max",
    "elementwise_min",
    "elementwise_mod",
    "elementwise_mul",
    "elementwise_pow",
    "elementwise_sub",
    "equal",
    "greater_equal",
    "greater_than",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
    "scale",
    "sum",
    "sums",
]
Layer = Callable[..., Variable]


def _operands(x: Any, y: Any) -> dict[str, Variable]:
    """Both as Variables. A constant takes the dtype of the Variable beside it."""
    like = next((value for value in (x, y) if isinstance(value, Variable)), None)
    for value in (x, y):
        if not isinstance(value, int | float | list | tuple) and not hasattr(value, "__array__"):
            raise invalid(f"expected a Variable or a number, not {value!r:.60}", TypeError)
        if like and isinstance(value, float) and not is_floating(like.spec.dtype) and value % 1:
            raise invalid(f"{like.name!r} holds integers, so {value} would be cut", TypeError)
    block, dtype = default_main_program().current_block(), like and like.dtype
    return {"X": as_variable(x, block, dtype), "Y": as_variable(y, block, dtype)}


def named(function: Layer, name: str, summary: str) -> Layer:
    """Give a layer that comes from a table its name and its one line of help."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return function


def _arithmetic(op_type: str, what: str) -> Layer:
    def layer(x: Any, y: Any, axis: int = -1, act: Any = None, name: str | None = None) -> Variable:
        inputs, helper = _operands(x, y), LayerHelper(op_type, name=name, act=act)
        return helper.append_activation(helper.apply(op_type, inputs, {"axis": axis}))

    return named(layer, op_type, f"{what}. The operand of lower rank lines up at `axis`.")


def _comparison(op_type: str, sign: str) -> Layer:
    def layer(x: Any, y: Any, cond: Variable | None = None) -> Variable:
        return apply_op(op_type, _operands(x, y), outputs="Out!", dtype="bool", Out=cond)

    return named(layer, op_type, f"Where `x {sign} y`.")


def _logic(op_type: str, what: str) -> Layer:
    def layer(x: Any, y: Any, out: Variable | None = None, name: str | None = None) -> Variable:
        return apply_op(op_type, _operands(x, y), name=name, Out=out)

    return named(layer, op_type, f"Where {what} of two boolean masks.")


elementwise_add = _arithmetic("elementwise_add", "x + y")
elementwise_sub = _arithmetic("elementwise_sub", "x - y")
elementwise_mul = _arithmetic("elementwise_mul", "x * y")
elementwise_div = _arithmetic("elementwise_div", "x / y, towards zero for integers")
elementwise_floordiv = _arithmetic("elementwise_floordiv", "x / y, cut towards zero")
elementwise_mod = _arithmetic("elementwise_mod", "The remainder of x / y")
elementwise_pow = _arithmetic("elementwise_pow", "x to the power y")
elementwise_max = _arithmetic("elementwise_max", "The larger of x and y")
elementwise_min = _arithmetic("elementwise_min", "The smaller of x and y")
less_equal = _comparison("less_equal", "<=")
greater_than = _comparison("greater_than", ">")
greater_equal = _comparison("greater_equal", ">=")
equal = _comparison("equal", "==")
not_equal = _comparison("not_equal", "!=")
logical_and = _logic("logical_and", "both are true")
logical_or = _logic("logical_or", "either is true")
logical_xor = _logic("logical_xor", "just one is true")


def less_than(x: Any, y: Any, force_cpu: bool | None = None, cond: Any = None) -> Variable:
    """Where `x < y`."""
    attrs = {"force_cpu": force_cpu}
    return apply_op("less_than", _operands(x, y), attrs, outputs="Out!", dtype="bool", Out=cond)


def logical_not(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    """Where a boolean mask is false."""
    return apply_op("logical_not", {"X": x}, name=name, Out=out)


def scale(
    x: Variable,
    scale: float | Variable = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: Any = None,
    name: str | None = None,
) -> Variable:
    """`x * scale + bias`, or `(x + bias) * scale`."""
    inputs: dict[str, Any] = {"X": x}
    attrs: dict[str, Any] = {"bias": bias, "bias_after_scale": bias_after_scale}
    if isinstance(scale, Variable):
        inputs["ScaleTensor"] = scale
    else:
        attrs["scale"] = scale
    helper = LayerHelper("scale", name=name, act=act)
    return helper.append_activation(helper.apply("scale", inputs, attrs))


def sums(input: Any, out: Variable | None = None) -> Variable:
    """The sum of a list of tensors of one shape."""
    return apply_op("sum", {"X": input}, Out=out)


def sum(x: Any) -> Variable:
    """The sum of a list of tensors of one shape."""
    return sums(x)
