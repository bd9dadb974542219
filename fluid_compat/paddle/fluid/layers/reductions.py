"""Sums, extremes and tests over the axes of a tensor."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ..layer_helper import apply_op
from ._sizes import listed
from .arithmetic import Layer, named

__all__ = [
    "cumsum",
    "has_inf",
    "has_nan",
    "isfinite",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
]


def _reduction(op_type: str, what: str) -> Layer:
    def layer(
        input: Variable, dim: Any = None, keep_dim: bool = False, name: Any = None
    ) -> Variable:
        axes = listed(dim)
        attrs = {"dim": axes or [0], "keep_dim": keep_dim, "reduce_all": not axes}
        return apply_op(op_type, {"X": input}, attrs, name)

    return named(layer, op_type, f"{what} over the axes `dim`, or over all of them.")


reduce_sum = _reduction("reduce_sum", "The sum")
reduce_mean = _reduction("reduce_mean", "The mean")
reduce_prod = _reduction("reduce_prod", "The product")
reduce_max = _reduction("reduce_max", "The largest element")
reduce_min = _reduction("reduce_min", "The smallest element")
reduce_all = _reduction("reduce_all", "Whether all are true")
reduce_any = _reduction("reduce_any", "Whether any is true")


def cumsum(x: Variable, axis: Any = None, exclusive: Any = None, reverse: Any = None) -> Variable:
    """Running sums along an axis, by default the last."""
    return apply_op("cumsum", {"X": x}, {"axis": axis, "exclusive": exclusive, "reverse": reverse})


def isfinite(x: Variable) -> Variable:
    """One boolean: whether every element is finite."""
    return apply_op("isfinite", {"X": x}, dtype="bool")


def has_inf(x: Variable) -> Variable:
    """One boolean: whether any element is infinite."""
    return apply_op("isinf", {"X": x}, dtype="bool")


def has_nan(x: Variable) -> Variable:
    """One boolean: whether any element is NaN."""
    return apply_op("isnan", {"X": x}, dtype="bool")
