"""Metrics that the program computes as it runs."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ..initializer import Constant
from ..layer_helper import LayerHelper, apply_op

__all__ = ["auc", "mean_iou"]


def auc(
    input: Variable,
    label: Variable,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
) -> tuple[Variable, Variable, list[Variable]]:
    """The area under the "ROC" or "PR" curve over all steps and the last few, and the counters."""
    helper, bins = LayerHelper("auc"), num_thresholds + 1
    overall, recent = (helper.create_variable_for_type_inference("float64") for _ in range(2))
    counters: list[Any] = [
        helper.create_global_variable(persistable=True, dtype="int64", shape=shape)
        for shape in [[(1 + slide_steps) * bins + 1]] * 2 + [[1, bins]] * 2
    ]
    for counter in counters:
        helper.set_variable_initializer(counter, Constant(0.0))
    for out, steps, (hits, misses) in (
        (recent, slide_steps, counters[:2]),
        (overall, 0, counters[2:]),
    ):
        helper.append_op(
            "auc",
            {"Predict": input, "Label": label, "StatPos": hits, "StatNeg": misses},
            {"AUC": out, "StatPosOut": hits, "StatNegOut": misses},
            {"curve": curve.upper(), "num_thresholds": num_thresholds, "slide_steps": steps},
        )
    return overall, recent, counters


def mean_iou(input: Variable, label: Variable, num_classes: int) -> tuple[Variable, ...]:
    """The mean intersection over union, and each class's counts of wrong and right elements."""
    inputs = {"Predictions": input, "Labels": label}
    return apply_op("mean_iou", inputs, {"num_classes": num_classes})
