"""Metrics and detection."""

import numpy as np

from conformance.right.toolkit import (
    append_op,
    case,
    given,
    layers,
    noise,
    random,
    run,
    same,
    sigmoid,
)
from fluid_compat import fluid


@case
def auc_precision_recall():
    labels = random.uniform(size=4000) < 0.15
    scores = sigmoid(random.normal(size=4000) + labels)
    area = layers.auc(given(np.stack([1 - scores, scores], 1)), given(labels[:, None]), "PR")[0]
    ranked = labels[np.argsort(-scores)]
    same("the area", run(area), (np.cumsum(ranked) / np.arange(1, 4001))[ranked].mean(), 0.01)


@case
def auc_reset():
    metric, scores = fluid.metrics.Auc("auc"), np.array([[0.9, 0.1], [0.2, 0.8]])
    metric.update(scores, np.array([[1], [0]]))
    metric.reset()
    metric.update(scores, np.array([[0], [1]]))
    same("the area", metric.eval(), 1)


@case
def detection_output_background():
    logits, box = np.array([[[2.0, 1.0]]]), [0.1, 0.1, 0.5, 0.5]
    inputs = given(np.zeros((1, 1, 4))), given(logits), given([box]), given(np.ones((1, 4)))
    found = layers.detection_output(*inputs, background_label=1)
    same("the detection", run(found), [0, sigmoid(1.0)] + box)


@case
def detection_map_background():
    box, other = [0.1, 0.1, 0.4, 0.4], [0.6, 0.6, 0.9, 0.9]
    found = given([[1, 0.9] + box, [2, 0.8] + box], [2])  # class 1 is right, and class 2 is not
    labels, boxes = given([[1.0], [2.0]], [2]), given([box, other], [2])
    metric = fluid.metrics.DetectionMAP(found, labels, boxes, class_num=3, background_label=2)
    same("the mean precision", run(metric.get_map_var()[0]), 1)


@case
def yolo_box_wide_map():
    x, sizes = noise(1, 6, 2, 4), given([[64, 128]], dtype="int32")
    boxes, _ = layers.yolo_box(given(x), sizes, [10, 14], 1, 0.0, 32, clip_bbox=False)
    centres = 32 * (np.indices((2, 4))[::-1] + sigmoid(x[0, :2]))
    halves = np.exp(x[0, 2:4]) * np.reshape([5, 7], (2, 1, 1))
    wanted = np.concatenate([centres - halves, centres + halves]).transpose(1, 2, 0)
    same("the boxes", run(boxes), wanted)


@case
def composite_metric_reset():
    composite, precision = fluid.metrics.CompositeMetric(), fluid.metrics.Precision()
    composite.add_metric(precision)
    composite.update(np.ones((2, 1)), np.zeros((2, 1)))
    composite.reset()
    composite.update(np.ones((2, 1)), np.ones((2, 1)))
    same("the precision", composite.eval(), [1])


@case
def ranked_pair_ties():
    inputs = {
        "Score": given([[0.5], [0.5]]),
        "Label": given([[1.0], [0.0]]),
        "QueryID": given([[7], [7]]),
    }
    slots = "NegativePair", "PositivePair", "NeutralPair"
    same("the wrong pairs", run(append_op("positive_negative_pair", inputs, {}, *slots)), 0)


# They overlap by 0.5: less than a threshold of 0.7, and more than that threshold times 0.5.
OVERLAPPING = np.array([[0.0, 0.0, 29.0, 29.0], [10.0, 0.0, 39.0, 29.0]])


@case
def detection_output_eta():
    logits = given([[[0.0, 2.0], [0.0, 1.0]]])
    inputs = given(np.zeros((1, 2, 4))), logits, given(OVERLAPPING / 40), given(np.ones((2, 4)))
    found = layers.detection_output(*inputs, nms_threshold=0.7, nms_eta=0.5)
    same("the detections", len(run(found)), 1)


@case
def retinanet_output_eta():
    levels = [given(np.zeros((1, 2, 4)))], [given([[[0.9], [0.8]]])], [given(OVERLAPPING)]
    size = given([[64.0, 64.0, 1.0]])
    found = layers.retinanet_detection_output(*levels, size, nms_threshold=0.7, nms_eta=0.5)
    same("the detections", len(run(found)), 1)
