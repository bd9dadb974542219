"""Losses for regression, ranking and metric learning, and similarities."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid
from .arithmetic import equal
from .dense import one_hot
from .matrices import matmul
from .reductions import reduce_mean, reduce_sum
from .reshaping import expand, reshape, transpose
from .softmax_layers import softmax_with_cross_entropy

__all__ = [
    "bpr_loss",
    "center_loss",
    "cos_sim",
    "dice_loss",
    "huber_loss",
    "kldiv_loss",
    "log_loss",
    "margin_rank_loss",
    "mse_loss",
    "npair_loss",
    "rank_loss",
    "smooth_l1",
    "square_error_cost",
    "teacher_student_sigmoid_loss",
]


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


def mse_loss(input: Variable, label: Variable) -> Variable:
    """The mean squared error over all elements."""
    return reduce_mean(square_error_cost(input, label))


def huber_loss(input: Variable, label: Variable, delta: float) -> Variable:
    """Each element's error: squared up to `delta`, and linear beyond."""
    return apply_op("huber_loss", {"X": input, "Y": label}, {"delta": delta})[1]


def kldiv_loss(
    x: Variable, target: Variable, reduction: str = "mean", name: str | None = None
) -> Variable:
    """`target * (log(target) - x)`, reduced by 'mean', 'batchmean', 'sum' or 'none'."""
    return apply_op("kldiv_loss", {"X": x, "Target": target}, {"reduction": reduction}, name)


def dice_loss(
    input: Variable, label: Variable, epsilon: float = 1e-05, name: str | None = None
) -> Variable:
    """One minus the Dice overlap of probabilities with their labels, averaged over the batch."""
    truth, axes = one_hot(label, input.shape[-1]), list(range(1, len(input.shape)))
    overlap = reduce_sum(input * truth, axes)
    sizes = reduce_sum(input, axes) + reduce_sum(truth, axes)
    return reduce_mean(1 - overlap * 2 / (sizes + epsilon))


def bpr_loss(input: Variable, label: Variable, name: str | None = None) -> Variable:
    """The mean logistic loss of ranking the labelled class above each of the others."""
    return apply_op("bpr_loss", {"X": input, "Label": label}, name=name)


def rank_loss(label: Variable, left: Variable, right: Variable, name: Any = None) -> Variable:
    """RankNet's loss, where `label` is the chance that `left` ranks first."""
    return apply_op("rank_loss", {"Label": label, "Left": left, "Right": right}, name=name)


def margin_rank_loss(
    label: Variable, left: Variable, right: Variable, margin: float = 0.1, name: str | None = None
) -> Variable:
    """`max(0, margin - label * (left - right))`, for labels of 1 and -1."""
    inputs = {"Label": label, "X1": left, "X2": right}
    return apply_op("margin_rank_loss", inputs, {"margin": margin}, name)[0]


def teacher_student_sigmoid_loss(
    input: Variable,
    label: Variable,
    soft_max_up_bound: float = 15.0,
    soft_max_lower_bound: float = -15.0,
) -> Variable:
    """The logistic losses against a click and against a teacher's score, both held in `label`."""
    helper = LayerHelper("teacher_student_sigmoid_loss")
    attrs = {"soft_max_up_bound": soft_max_up_bound, "soft_max_lower_bound": soft_max_lower_bound}
    out = helper.create_variable(dtype=input.dtype)
    return helper.apply(helper.layer_type, {"X": input, "Label": label}, attrs, "Y", Y=out)


def center_loss(
    input: Variable,
    label: Variable,
    num_classes: int,
    alpha: float | Variable,
    param_attr: Any,
    update_center: bool = True,
) -> Variable:
    """Half of each row's squared distance from its class's centre, which moves at rate `alpha`."""
    helper = LayerHelper("center_loss")
    centers = helper.create_parameter(param_attr, [num_classes, input.shape[1]], input.dtype)
    centers.stop_gradient = True
    if not isinstance(alpha, Variable):
        rate = helper.create_variable(
            name="centerloss_alpha", shape=[1], dtype="float32", persistable=True
        )
        attrs = {"shape": [1], "dtype": rate.dtype, "value": float(alpha)}
        alpha = helper.apply("fill_constant", {}, attrs, Out=rate)
        alpha.stop_gradient = True
    inputs = {"X": input, "Label": label, "Centers": centers, "CenterUpdateRate": alpha}
    attrs = {"cluster_num": num_classes, "need_update": update_center}
    return helper.apply("center_loss", inputs, attrs, "SampleCenterDiff Loss", CentersOut=centers)[
        1
    ]


def npair_loss(
    anchor: Variable, positive: Variable, labels: Variable, l2_reg: float = 0.002
) -> Variable:
    """The cross-entropy of matching anchors to positives of their label, plus an L2 penalty."""
    count = labels.shape[0]
    if count < 0:
        raise invalid(
            f"npair_loss needs to know the batch size, but {labels.name!r} leaves it free"
        )
    table = expand(reshape(labels, [count, 1]), [1, count])
    alike = equal(table, transpose(table, [1, 0])).astype("float32")
    shares = alike / reduce_sum(alike, 1, keep_dim=True)
    first, second = (
        reduce_mean(reduce_sum(apply_op("square", {"X": rows}), 1)) for rows in (anchor, positive)
    )
    penalty = (first + second) * 0.25 * l2_reg
    scores = matmul(anchor, positive, transpose_y=True)
    losses = softmax_with_cross_entropy(scores, shares, soft_label=True)
    return penalty + reduce_mean(reduce_sum(shares * losses, 0))
