"""Products of matrices and vectors, diagonals and triangles."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper, apply_op
from .activations import named_output
from .arithmetic import Layer, elementwise_add, elementwise_mul, named
from .variables import assign

__all__ = [
    "addcmul",
    "addmm",
    "bmm",
    "cross",
    "diag",
    "diag_embed",
    "dot",
    "kron",
    "trace",
    "tril",
    "triu",
    "matmul",
]


def matmul(
    x: Variable,
    y: Variable,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
) -> Variable:
    """`alpha` times the matrix product over the last two axes; the others are batches."""
    attrs = {"transpose_X": transpose_x, "transpose_Y": transpose_y, "alpha": alpha}
    return apply_op("matmul", {"X": x, "Y": y}, attrs, name)


def bmm(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """The products of two batches of matrices."""
    return apply_op("bmm", {"X": x, "Y": y}, name=name)


def addmm(
    input: Variable,
    x: Variable,
    y: Variable,
    alpha: float = 1.0,
    beta: float = 1.0,
    name: Any = None,
) -> Variable:
    """`alpha * matmul(x, y) + beta * input`."""
    return apply_op("addmm", {"Input": input, "X": x, "Y": y}, {"Alpha": alpha, "Beta": beta}, name)


def addcmul(
    input: Variable,
    tensor1: Variable,
    tensor2: Variable,
    value: float = 1.0,
    out: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """`input + value * tensor1 * tensor2`."""
    total = elementwise_add(input, elementwise_mul(tensor1, tensor2) * value)
    return total if out is None else assign(total, out)


def dot(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """The inner product along the last axis, which keeps size 1."""
    helper = LayerHelper("dot", name=name)
    return helper.apply("dot", {"X": x, "Y": y}, Out=named_output(helper, name, x))


def kron(x: Variable, y: Variable, out: Variable | None = None, name: Any = None) -> Variable:
    """The Kronecker product: a copy of `y` scaled by each element of `x`."""
    return apply_op("kron", {"X": x, "Y": y}, name=name, Out=out)


def cross(input: Variable, other: Variable, dim: int | None = None) -> Variable:
    """The cross product along an axis of size 3, by default the first such."""
    return apply_op("cross", {"X": input, "Y": other}, {"dim": dim})


def trace(
    input: Variable,
    offset: int = 0,
    dim1: int = 0,
    dim2: int = 1,
    out: Any = None,
    name: Any = None,
) -> Variable:
    """The sum of a diagonal in the plane of two axes."""
    attrs = {"offset": offset, "dim1": dim1, "dim2": dim2}
    return apply_op("trace", {"Input": input}, attrs, name, Out=out)


def _variable(value: Any) -> Variable:
    return value if isinstance(value, Variable) else assign(value)


def diag(diagonal: Any) -> Variable:
    """A square matrix with this vector on its diagonal. It stops gradients."""
    return apply_op("diag", {"Diagonal": _variable(diagonal)}, outputs="Out!")


def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Variable:
    """The last axis laid along a diagonal in the plane of two axes. It stops gradients."""
    attrs = {"offset": offset, "dim1": dim1, "dim2": dim2}
    return apply_op("diag_embed", {"Input": _variable(input)}, attrs, outputs="Out!")


def _triangle(layer_type: str, side: str) -> Layer:
    def layer(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
        helper = LayerHelper(layer_type, name=name)
        attrs = {"diagonal": diagonal, "lower": layer_type == "tril"}
        out = named_output(helper, helper.name, input)
        return helper.apply("tril_triu", {"X": input}, attrs, Out=out)

    return named(layer, layer_type, f"Each matrix, with zeros {side} the given diagonal.")


tril = _triangle("tril", "above")
triu = _triangle("triu", "below")
