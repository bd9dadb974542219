"""Paddle 2.x's activation functions, eager or in a graph."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from ...errors import located, user_origin
from ...graph import Variable
from ...kernels.gumbel import check_arguments
from .._missing import lazy_attributes
from ..tensor.dispatch import (
    Operand,
    apply,
    apply_all,
    block_for,
    dtype_of,
    eager_op,
    operand,
    ranked,
)
from ..tensor.eager import Tensor
from ..tensor.elementwise import of_floats
from ..tensor.promotion import cast, floating
from ..tensor.reduction import logsumexp

__getattr__ = lazy_attributes(__name__)
relu, sigmoid, tanh = map(of_floats, ("relu", "sigmoid", "tanh"))


def _check_gumbel(dtype: np.dtype, rank: int, temperature: float, axis: int) -> None:
    try:
        check_arguments(dtype, rank, temperature, axis)
    except (TypeError, ValueError) as error:
        raise type(error)(located(str(error), user_origin())) from None


@functools.lru_cache(maxsize=64)
def _eager_gumbel(dtype: np.dtype, rank: int, temperature: float, hard: bool, axis: int) -> Any:
    """The op, and the temperature as its input: as an attribute, each new one would compile."""
    _check_gumbel(dtype, rank, temperature, axis)
    inputs, attrs = (("X", 1), ("Temperature", 1)), (("hard", hard), ("axis", axis))
    call = eager_op("gumbel_softmax", inputs, (("Out", 1),), attrs, checked=False)
    return call, Tensor(np.array([temperature]))


def gumbel_softmax(
    x: Operand, temperature: Any = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Operand:
    """Sample from the logits `x` along an axis: relaxed, or one-hot with the relaxed gradient."""
    x, hard, axis = operand(x, block_for(temperature)), bool(hard), operator.index(axis)
    if isinstance(x, Tensor):
        rank = x.ndim
        call, given = _eager_gumbel(x._value.dtype, rank, float(temperature), hard, axis)
        return ranked(call(x, given)[0], not rank)
    inputs: dict[str, Any] = {"X": x}
    attrs: dict[str, Any] = {"hard": hard, "axis": axis}
    if isinstance(temperature, Variable):
        inputs["Temperature"] = temperature
    else:
        attrs["temperature"] = float(temperature)
    # A Variable with no shape may have any rank.
    _check_gumbel(dtype_of(x), x.ndim or abs(axis) + 1, attrs.get("temperature", 1.0), axis)
    return apply_all("gumbel_softmax", inputs, {"Out": 1}, attrs, name=name)[0]


def softmax(x: Operand, axis: int = -1, dtype: Any = None, name: str | None = None) -> Operand:
    """Exponentials that sum to 1 along an axis."""
    return apply("softmax", {"X": floating(x) if dtype is None else cast(x, dtype)}, axis=axis)


def log_softmax(x: Operand, axis: int = -1, dtype: Any = None, name: str | None = None) -> Operand:
    """The logarithm of `softmax`, without underflow."""
    x = floating(x) if dtype is None else cast(x, dtype)
    return x - logsumexp(x, axis, keepdim=True)


def one_hot(x: Operand, num_classes: int, name: str | None = None) -> Operand:
    """A new last axis of float32, with a 1 at each label."""
    x = operand(x)
    (out,) = apply_all("one_hot_v2", {"X": x}, {"Out": 1}, {"depth": int(num_classes)})
    return out if x.ndim else out[0]
