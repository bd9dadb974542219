"""Losses for regression, and similarities."""

from __future__ import annotations

from ....graph import Variable
from ..layer_helper import LayerHelper, apply_op

__all__ = ["cos_sim", "log_loss", "smooth_l1", "square_error_cost"]


def square_error_cost(input: Variable, label: Variable) -> Variable:
    """`(input - label) ** 2`, element by element."""
    helper = LayerHelper("square_error_cost")
    return helper.apply("square", {"X": helper.apply("elementwise_sub", {"X": input, "Y": label})})


def log_loss(
    input: Variable, label: Variable, epsilon: float = 0.0001, name: str | None = None
) -> Variable:
    """The binary cross-entropy of a column of probabilities, with `epsilon` inside each log."""
    return apply_op("log_loss", {"Predicted": input, "Labels": label}, {"epsilon": epsilon}, name)


def smooth_l1(
    x: Variable,
    y: Variable,
    inside_weight: Variable | None = None,
    outside_weight: Variable | None = None,
    sigma: float | None = None,
) -> Variable:
    """Each row's summed error: squared within `1 / sigma ** 2` of zero, and absolute beyond."""
    inputs = {"X": x, "Y": y, "InsideWeight": inside_weight, "OutsideWeight": outside_weight}
    return apply_op("smooth_l1_loss", inputs, {"sigma": 1.0 if sigma is None else sigma})[1]


def cos_sim(X: Variable, Y: Variable) -> Variable:
    """The cosine between matching rows. `Y` may be one row."""
    return apply_op("cos_sim", {"X": X, "Y": Y})[0]
