"""From scored boxes to detections, and how good those are."""

from __future__ import annotations

from typing import Any

from .... import bugs
from ....graph import Variable
from ....ops.detection.boxes import DECODE
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid, unpassed, was_passed
from ._sizes import without_gradient
from .conv_arguments import one_of
from .detection_boxes import box_coder
from .reshaping import transpose
from .softmax_layers import softmax

__all__ = [
    "detection_map",
    "detection_output",
    "locality_aware_nms",
    "matrix_nms",
    "multiclass_nms",
    "retinanet_detection_output",
]
SETTINGS = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta background_label"


def suppress(helper: LayerHelper, op_type: str, boxes: Any, scores: Any, *settings: Any) -> Any:
    """One of the greedy suppression ops, with its `SETTINGS` in that order."""
    attrs = dict(zip(SETTINGS.split(), settings, strict=True))
    outputs = "Out! Index!" if op_type == "multiclass_nms2" else "Out!"
    return helper.apply(op_type, {"BBoxes": boxes, "Scores": scores}, attrs, outputs)


def multiclass_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    name: str | None = None,
) -> Variable:
    """Each image's rows of (class, score, box), without those that overlap a better one."""
    helper, limits = LayerHelper("multiclass_nms", name=name), (nms_top_k, keep_top_k)
    settings = score_threshold, *limits, nms_threshold, normalized, nms_eta, background_label
    return suppress(helper, "multiclass_nms", bboxes, scores, *settings)


def locality_aware_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = -1,
    name: str | None = None,
) -> Variable:
    """`multiclass_nms` for one class, after merging each run of overlapping neighbours."""
    if len(scores.shape) != 3 or scores.shape[1] != 1:
        raise invalid(f"scores must be [images, 1, boxes], not {list(scores.shape)}")
    helper, limits = LayerHelper("locality_aware_nms", name=name), (nms_top_k, keep_top_k)
    settings = score_threshold, *limits, nms_threshold, normalized, nms_eta, background_label
    return suppress(helper, "locality_aware_nms", bboxes, scores, *settings)


def matrix_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    name: str | None = None,
) -> Any:
    """Detections whose scores are lowered by their overlap with better ones."""
    attrs = {"score_threshold": score_threshold, "post_threshold": post_threshold}
    attrs.update(nms_top_k=nms_top_k, keep_top_k=keep_top_k, background_label=background_label)
    attrs.update(use_gaussian=use_gaussian, gaussian_sigma=gaussian_sigma, normalized=normalized)
    found = apply_op("matrix_nms", {"BBoxes": bboxes, "Scores": scores}, attrs, name, "Out! Index")
    return found if return_index else found[0]


def detection_output(
    loc: Variable,
    scores: Variable,
    prior_box: Variable,
    prior_box_var: Any,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
    return_index: bool = False,
) -> Any:
    """SSD's detections: its offsets decoded, its scores as chances, and overlaps suppressed."""
    helper = LayerHelper("detection_output")
    if background_label != 0 and bugs.met("detection_output_background"):
        background_label = 0
    if nms_eta != 1 and bugs.met("detection_output_eta"):
        nms_eta = 1.0
    boxes = box_coder(prior_box, prior_box_var, loc, DECODE)
    chances = without_gradient(transpose(softmax(scores), [0, 2, 1]))
    settings = (
        score_threshold,
        nms_top_k,
        keep_top_k,
        nms_threshold,
        True,
        nms_eta,
        background_label,
    )
    op_type = "multiclass_nms2" if return_index else "multiclass_nms"
    return suppress(helper, op_type, boxes, chances, *settings)


def retinanet_detection_output(
    bboxes: Any,
    scores: Any,
    anchors: Any,
    im_info: Variable,
    score_threshold: float = 0.05,
    nms_top_k: int = 1000,
    keep_top_k: int = 100,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
) -> Variable:
    """RetinaNet's detections in the original image, from lists with an entry for each level."""
    inputs = {"BBoxes": bboxes, "Scores": scores, "Anchors": anchors, "ImInfo": im_info}
    attrs = {"score_threshold": score_threshold, "nms_top_k": nms_top_k, "keep_top_k": keep_top_k}
    is_fixed = nms_eta != 1 and bugs.met("retinanet_output_eta")
    attrs.update(nms_threshold=nms_threshold, nms_eta=1.0 if is_fixed else nms_eta)
    return apply_op("retinanet_detection_output", inputs, attrs, outputs="Out!")


def detection_map(
    detect_res: Variable,
    label: Variable,
    class_num: int,
    background_label: int = unpassed(0),
    overlap_threshold: float = 0.3,
    evaluate_difficult: bool = True,
    has_state: Variable | None = None,
    input_states: Any = None,
    out_states: Any = None,
    ap_version: str = "integral",
) -> Variable:
    """The mean average precision of a batch, and of those before it if given their state.

    No class is left out unless `background_label` is passed.
    """
    states = "PosCount", "TruePos", "FalsePos"
    inputs = {"DetectRes": detect_res, "Label": label, "HasState": has_state}
    inputs.update(zip(states, input_states or ()))
    attrs: dict[str, Any] = {"class_num": class_num, "overlap_threshold": overlap_threshold}
    attrs["evaluate_difficult"] = evaluate_difficult
    attrs["ap_type"] = one_of(ap_version, ("integral", "11point"), "ap_version")
    if was_passed(background_label) and not bugs.met("detection_map_background"):
        attrs.update(background_label=background_label, drops_class_0=not background_label or None)
    totals = [f"Accum{state}" for state in states]
    given = dict(zip(totals, out_states or ()))
    return apply_op("detection_map", inputs, attrs, None, " ".join(["MAP", *totals]), **given)[0]
