"""fluid.metrics and fluid.average, against their definitions."""

import numpy as np
import pytest

from fluid_compat import fluid

metrics = fluid.metrics


def test_precision_and_recall_round_their_predictions():
    both = metrics.CompositeMetric()
    parts = metrics.Precision(), metrics.Recall()
    for part in parts:
        both.add_metric(part)
    assert both.eval() == [0, 0]
    both.update(np.array([[0.5], [0.7], [0.9]]), np.array([[1], [0], [1]]))
    both.update(np.array([0.2, 1.6]), np.array([2, 1]))
    assert both.eval() == [1 / 2, 1 / 3]
    assert parts[1].get_config() == {"name": "Recall", "states": {"tp": 1, "fn": 2}}
    parts[0].reset()
    assert both.eval() == [0, 1 / 3]


def test_accuracy_weighs_its_batches():
    accuracy = metrics.Accuracy("top 1")
    accuracy.update(np.array([0.5], "float32"), 2)
    accuracy.update(value=1.0, weight=6)
    assert (str(accuracy), accuracy.eval().tolist()) == ("top 1", [7 / 8])
    accuracy.reset()
    with pytest.raises(ValueError, match="no data"):
        accuracy.eval()


def test_chunk_evaluator():
    chunks = metrics.ChunkEvaluator()
    assert chunks.eval() == (0, 0, 0)
    chunks.update(np.array([1]), np.array([3]), np.array([1]))
    chunks.update(2, 1, 1)
    np.testing.assert_allclose(chunks.eval(), [[2 / 3], [2 / 4], [4 / 7]])
    chunks.reset()
    chunks.update(np.array([1]), np.array([1]), np.array([0]))
    np.testing.assert_array_equal(np.hstack(chunks.eval()), [0, 0, 0])


def test_edit_distance():
    distance = metrics.EditDistance("edits")
    distance.update(np.array([[3.0], [0.0]]), np.array([2]))
    distance.update(np.array([[0.0], [0.0]]), np.array([2]))
    np.testing.assert_allclose(np.hstack(distance.eval()), [3 / 4, 1 / 4])


def test_auc_is_the_share_of_pairs_in_the_right_order():
    random = np.random.RandomState(0)
    scores, labels = random.randint(0, 9, 60) / 8, random.randint(0, 2, 60)
    auc = metrics.Auc("auc", num_thresholds=8)
    assert auc.eval() == 0
    for part in np.split(np.arange(60), 3):
        auc.update(np.stack([1 - scores[part], scores[part]], 1), labels[part, None])
    leads = scores[labels == 1, None] - scores[labels == 0]
    assert auc.eval() == pytest.approx((np.sign(leads).mean() + 1) / 2)


def test_weighted_average():
    average = fluid.average.WeightedAverage()
    average.add(np.array([1.0, 2.0]), 1)
    average.add(5, weight=3)
    assert average.eval().tolist() == [4, 17 / 4]
    average.reset()
    with pytest.raises(ValueError, match="no data"):
        average.eval()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: metrics.Accuracy().update("high", 1), "not a str"),
        (lambda: metrics.Accuracy().update(0.5, -1), "below zero"),
        (lambda: metrics.Recall().update(np.ones(2), np.ones(3)), "2 predictions for 3 labels"),
        (lambda: metrics.Auc("a").update(np.ones((2, 1)), np.ones(2)), "column per class"),
        (lambda: metrics.Auc("a").update(np.full((1, 2), 3.0), np.ones(1)), "probability"),
        (lambda: metrics.CompositeMetric().add_metric(len), "MetricBase"),
        (lambda: fluid.average.WeightedAverage().add(1, np.ones(2)), "one number"),
    ],
)
def test_bad_input(action, message):
    with pytest.raises(ValueError, match=message):
        action()
