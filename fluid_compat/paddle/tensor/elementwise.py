"""Arithmetic, comparisons and logic, element by element, with NumPy's broadcasting."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...values import is_floating
from .dispatch import Operand, apply, deliver, dtype_of, operand, operands
from .promotion import cast, floating, promoted

_FLOAT_FUNCTIONS = (
    *("acos", "asin", "atan", "cos", "cosh", "erf", "exp", "expm1", "log", "log1p", "log2"),
    *("log10", "reciprocal", "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh"),
)
_BINARY_OPS = {
    "add": "elementwise_add",
    "subtract": "elementwise_sub",
    "multiply": "elementwise_mul",
    "pow": "elementwise_pow",
    **{name: name for name in ("less_than", "less_equal", "greater_than", "greater_equal")},
    **{name: name for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
}
_LOGICAL_OPS = ("logical_and", "logical_or", "logical_xor")

__all__ = [
    *_FLOAT_FUNCTIONS,
    *_BINARY_OPS,
    *_LOGICAL_OPS,
    *("abs", "add_n", "bitwise_not", "ceil", "clip", "divide", "equal", "floor", "floor_divide"),
    *("floor_mod", "isfinite", "isinf", "isnan", "logical_not", "maximum", "minimum", "mod", "neg"),
    *("not_equal", "remainder", "round", "scale", "sign", "square"),
]


def _named(name: str, function: Callable[..., Operand]) -> Callable[..., Operand]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = (function.__doc__ or "").format(name=name)
    return function


def of_floats(op_type: str, name: str | None = None) -> Callable[..., Operand]:
    """The 2.x function for an op on one float tensor."""

    def function(x: Operand, name: str | None = None) -> Operand:
        """The {name} of each element."""
        return apply(op_type, {"X": floating(x)})

    return _named(name or op_type, function)


def binary(op_type: str, x: Any, y: Any) -> Operand:
    """An op on two operands, once they share a dtype."""
    return apply(op_type, dict(zip("XY", promoted(x, y))))


def _of_two(name: str, op_type: str) -> Callable[..., Operand]:
    def function(x: Any, y: Any, name: str | None = None) -> Operand:
        """`{name}` of two operands, element by element, with broadcasting."""
        return binary(op_type, x, y)

    return _named(name, function)


def _logical(op_type: str) -> Callable[..., Operand]:
    def function(x: Any, y: Any, out: Operand | None = None, name: str | None = None) -> Operand:
        """`{name}` of two operands' truth values, element by element."""
        x, y = (cast(value, "bool") for value in operands(x, y))
        return deliver(apply(op_type, {"X": x, "Y": y}), out)

    return _named(op_type, function)


globals().update({name: of_floats(name) for name in _FLOAT_FUNCTIONS})
globals().update({name: _of_two(name, op_type) for name, op_type in _BINARY_OPS.items()})
globals().update({name: _logical(name) for name in _LOGICAL_OPS})


def logical_not(x: Operand, out: Operand | None = None, name: str | None = None) -> Operand:
    """True where `x` is zero or false."""
    return deliver(apply("logical_not", {"X": cast(x, "bool")}), out)


def bitwise_not(x: Operand, name: str | None = None) -> Operand:
    """Flip each bit of integers or booleans."""
    return apply("bitwise_not", {"X": operand(x)})


def equal(x: Any, y: Any, name: str | None = None) -> Operand:
    """True where two operands are exactly equal."""
    return binary("equal", *promoted(x, y))


def not_equal(x: Any, y: Any, name: str | None = None) -> Operand:
    """True where two operands differ."""
    return logical_not(equal(x, y))


def _extreme(op_type: str, x: Any, y: Any) -> Operand:
    x, y = promoted(x, y)
    if not is_floating(dtype_of(x)):
        return binary(op_type, x, y)
    # Fluid's op picks its second input on a tie or a NaN. The mean of both orders shares the
    # gradient and keeps the NaN.
    halves = [binary("elementwise_mul", binary(op_type, *pair), 0.5) for pair in ((x, y), (y, x))]
    return binary("elementwise_add", *halves)


def maximum(x: Any, y: Any, name: str | None = None) -> Operand:
    """The larger of two operands, element by element."""
    return _extreme("elementwise_max", x, y)


def minimum(x: Any, y: Any, name: str | None = None) -> Operand:
    """The smaller of two operands, element by element."""
    return _extreme("elementwise_min", x, y)


def remainder(x: Any, y: Any, name: str | None = None) -> Operand:
    """What `floor_divide` leaves over, which has the sign of `y`."""
    x, y = promoted(x, y)
    left = binary("elementwise_mod", x, y)
    if is_floating(dtype_of(x)):
        return left
    # For integers, Fluid's op gives the sign of `x`.
    signs_differ = binary("logical_xor", binary("less_than", left, 0), binary("less_than", y, 0))
    wraps = cast(binary("logical_and", signs_differ, not_equal(left, 0)), x.dtype)
    return binary("elementwise_add", left, binary("elementwise_mul", wraps, y))


mod = floor_mod = remainder


def divide(x: Any, y: Any, name: str | None = None) -> Operand:
    """True division, which gives floats for integers."""
    return binary("elementwise_div", *map(floating, promoted(x, y)))


def floor_divide(x: Any, y: Any, name: str | None = None) -> Operand:
    """Division rounded down."""
    x, y = promoted(x, y)
    # Fluid's own op rounds towards zero, so make the division exact first.
    multiple = binary("elementwise_sub", x, remainder(x, y))
    if is_floating(dtype_of(x)):
        return apply("round", {"X": divide(multiple, y)})
    return binary("elementwise_floordiv", multiple, y)


def abs(x: Operand, name: str | None = None) -> Operand:
    """The absolute values."""
    return apply("abs", {"X": operand(x)})


def neg(x: Operand, name: str | None = None) -> Operand:
    """The negated values."""
    return binary("elementwise_mul", x, -1)


def square(x: Operand, name: str | None = None) -> Operand:
    """The squares."""
    return apply("square", {"X": operand(x)})


def sign(x: Operand, name: str | None = None) -> Operand:
    """-1, 0 or 1, by each element's sign."""
    x = operand(x)
    return cast(apply("sign", {"X": floating(x)}), x.dtype)


def _rounded(op_type: str, x: Operand) -> Operand:
    x = operand(x)
    return apply(op_type if is_floating(dtype_of(x)) else "assign", {"X": x})


def floor(x: Operand, name: str | None = None) -> Operand:
    """Round down."""
    return _rounded("floor", x)


def ceil(x: Operand, name: str | None = None) -> Operand:
    """Round up."""
    return _rounded("ceil", x)


def round(x: Operand, *, name: str | None = None) -> Operand:
    """Round to the nearest whole number, and halves to the even one."""
    x = operand(x)
    away = _rounded("round", x)
    if not is_floating(dtype_of(x)):
        return away
    halves = equal(abs(binary("elementwise_sub", away, x)), 0.5)
    even = binary("elementwise_mul", _rounded("round", divide(x, 2)), 2)
    return apply("where", {"Condition": halves, "X": even, "Y": away})


def isnan(x: Operand, name: str | None = None) -> Operand:
    """True where `x` is NaN."""
    return logical_not(binary("less_equal", x, x))


def isinf(x: Operand, name: str | None = None) -> Operand:
    """True where `x` is infinite."""
    return binary("greater_equal", abs(floating(x)), np.inf)


def isfinite(x: Operand, name: str | None = None) -> Operand:
    """True where `x` is neither infinite nor NaN."""
    return binary("less_than", abs(floating(x)), np.inf)


def scale(
    x: Operand,
    scale: Any = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Operand:
    """`x * scale + bias`, or `(x + bias) * scale`, in the dtype of `x`; then `act`."""
    x = operand(x)
    if not is_floating(dtype_of(x)):  # as in Paddle, integers cut both numbers first
        scale, bias = cast(scale, x.dtype) if hasattr(scale, "shape") else int(scale), int(bias)
    if bias_after_scale:
        out = binary("elementwise_add", binary("elementwise_mul", x, scale), bias)
    else:
        out = binary("elementwise_mul", binary("elementwise_add", x, bias), scale)
    out = cast(out, x.dtype)
    return out if act is None else apply(act, {"X": out})


def clip(x: Operand, min: Any = None, max: Any = None, name: str | None = None) -> Operand:
    """Limit the values to a range. The gradient passes at the limits too."""
    x = operand(x)
    # On a tie, Fluid's maximum and minimum give the gradient to their second input.
    x = x if min is None else binary("elementwise_max", min, x)
    return x if max is None else binary("elementwise_min", max, x)


def add_n(inputs: Any, name: str | None = None) -> Operand:
    """The sum of tensors of one shape."""
    first, *rest = operands(*inputs) if isinstance(inputs, list | tuple) else [operand(inputs)]
    for part in rest:
        first = binary("elementwise_add", first, part)
    return first
