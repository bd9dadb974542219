"""Products of vectors and matrices, and functions that are short formulas of others."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import elementwise as E
from . import reduction as R
from .creation import rand
from .dispatch import Operand, Several, apply, operand, ranked
from .manipulation import flatten, shape, unsqueeze
from .promotion import cast, floating, promoted
from .search import where

__all__ = [
    *("addmm", "bernoulli", "count_nonzero", "cross", "dist", "einsum", "kron", "lerp", "mv"),
    *("nan_to_num", "outer", "stanh", "trace", "trunc"),
]


def einsum(equation: str, *operands: Operand) -> Operand:
    """Sum products over the axes that an equation such as "ij,jk->ik" names."""
    inputs = {"Operands": Several(promoted(*operands))}
    return ranked(apply("einsum", inputs, equation=equation), equation.strip().endswith("->"))


def mv(x: Operand, vec: Operand, name: str | None = None) -> Operand:
    """A matrix times a vector."""
    return R.matmul(x, vec)


def outer(x: Operand, y: Operand, name: str | None = None) -> Operand:
    """Each element of `x` times each of `y`, as a matrix."""
    return E.binary("elementwise_mul", unsqueeze(flatten(x), 1), unsqueeze(flatten(y), 0))


def addmm(
    input: Operand,
    x: Operand,
    y: Operand,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Operand:
    """`alpha * matmul(x, y) + beta * input`."""
    return E.binary("elementwise_add", E.scale(R.matmul(x, y), alpha), E.scale(input, beta))


def kron(x: Operand, y: Operand, name: str | None = None) -> Operand:
    """The Kronecker product: a copy of `y` scaled by each element of `x`."""
    return E.binary("kron", x, y)


def cross(x: Operand, y: Operand, axis: int = 9, name: str | None = None) -> Operand:
    """The cross product along an axis of size 3, by default the first such."""
    return apply("cross", dict(zip("XY", promoted(x, y))), dim=9 if axis is None else axis)


def trace(
    x: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Operand:
    """The sum of a diagonal in the plane of two axes."""
    x = operand(x)
    return ranked(apply("trace", {"Input": x}, offset=offset, dim1=axis1, dim2=axis2), x.ndim == 2)


def dist(x: Operand, y: Operand, p: float = 2, name: str | None = None) -> Operand:
    """The p-norm of `x - y`, over all elements."""
    return R.norm(E.binary("elementwise_sub", x, y), p)


def count_nonzero(
    x: Operand, axis: Any = None, keepdim: bool = False, name: str | None = None
) -> Operand:
    """How many elements are not zero, over axes or over all."""
    return R.sum(cast(x, "bool"), axis, keepdim=keepdim)


def lerp(x: Operand, y: Operand, weight: Any, name: str | None = None) -> Operand:
    """`x + weight * (y - x)`."""
    step = E.binary("elementwise_mul", E.binary("elementwise_sub", y, x), weight)
    return E.binary("elementwise_add", x, step)


def trunc(input: Operand, name: str | None = None) -> Operand:
    """Round towards zero."""
    return where(E.binary("less_than", input, 0), E.ceil(input), E.floor(input))


def stanh(
    x: Operand, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Operand:
    """`scale_b * tanh(scale_a * x)`."""
    return apply("stanh", {"X": floating(x)}, scale_a=float(scale_a), scale_b=float(scale_b))


def nan_to_num(
    x: Operand,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Operand:
    """Replace NaN, and infinities: by default with float32's largest numbers."""
    largest = float(np.finfo("float32").max)
    x = where(E.equal(x, np.inf), largest if posinf is None else posinf, x)
    x = where(E.equal(x, -np.inf), -largest if neginf is None else neginf, x)
    return where(E.isnan(x), nan, x)


def bernoulli(x: Operand, name: str | None = None) -> Operand:
    """1 with each element's probability, and otherwise 0."""
    x = operand(x)
    return cast(E.binary("less_than", rand(shape(x), x.dtype), x), x.dtype)
