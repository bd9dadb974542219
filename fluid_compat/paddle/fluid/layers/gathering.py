"""Layers that read or write the elements that indices name."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ..layer_helper import apply_op
from .variables import zeros

__all__ = ["gather", "gather_nd", "scatter", "scatter_nd", "scatter_nd_add", "where"]


def gather(input: Variable, index: Variable, overwrite: bool = True) -> Variable:
    """The rows that `index` names. With `overwrite`, a repeated row keeps only its last gradient."""
    return apply_op("gather", {"X": input, "Index": index}, {"overwrite": overwrite})


def gather_nd(input: Variable, index: Variable, name: str | None = None) -> Variable:
    """What lies at the coordinates that the last axis of `index` holds."""
    return apply_op("gather_nd", {"X": input, "Index": index}, name=name)


def scatter(
    input: Variable, index: Variable, updates: Variable, name: Any = None, overwrite: bool = True
) -> Variable:
    """`input` with some rows replaced: by their last update, or else by the sum of their updates."""
    inputs = {"X": input, "Ids": index, "Updates": updates}
    return apply_op("scatter", inputs, {"overwrite": overwrite}, name)


def scatter_nd_add(ref: Variable, index: Variable, updates: Variable, name: Any = None) -> Variable:
    """`ref` with the updates added at the coordinates that the last axis of `index` holds."""
    return apply_op("scatter_nd_add", {"X": ref, "Index": index, "Updates": updates}, name=name)


def scatter_nd(index: Variable, updates: Variable, shape: Any, name: Any = None) -> Variable:
    """As `scatter_nd_add`, into zeros."""
    return scatter_nd_add(zeros(shape, updates.dtype), index, updates, name)


def where(condition: Variable) -> Variable:
    """The coordinates of the true elements, one row for each."""
    return apply_op("where_index", {"Condition": condition}, dtype="int64")
