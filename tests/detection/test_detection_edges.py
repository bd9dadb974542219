"""What Paddle cannot be asked: random samples, empty images, and bad input."""

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.errors import FluidWarning, OpError

L = fluid.layers
INFO = np.float32([[100, 100, 1]] * 2)
# Twenty boxes that are nearly the true one, then twenty far from it.
BOXES = np.float32(
    [[10 + n / 10, 10, 40, 40] for n in range(20)] + [[60, 50 + n, 80, 90] for n in range(20)]
)
TRUTH, NO_CROWD = (BOXES[:1], [1, 0]), (np.int32([[0]]), [1, 0])


def test_anchors_are_sampled_afresh_within_their_quotas(run):
    def build(anchors, truth, crowds, info, numbers):
        return [
            part
            for _ in range(2)
            for part in L.rpn_target_assign(
                L.expand(numbers, [1, 1, 4]), numbers, anchors, anchors, truth, crowds, info, 12
            )[:3:2]
        ]

    numbers = np.arange(80, dtype="float32").reshape(2, 40, 1)
    fetched = run(build, BOXES, TRUTH, NO_CROWD, INFO, numbers)
    chosen, labels, again, _ = (np.array(each).ravel() for each in fetched)
    assert labels.tolist() == [1] * 6 + [0] * 18
    assert (chosen // 20)[:12].tolist() == [0] * 6 + [1] * 6
    assert chosen[12:].min() >= 40  # the second image has no object
    assert len(set(chosen)) == 24
    assert set(chosen) != set(again)


def test_regions_are_sampled_within_their_quotas(run):
    regions, labels, *_ = run(
        lambda *given: L.generate_proposal_labels(*given, 8, class_nums=3),
        *((np.vstack([BOXES, BOXES]), [40, 40]), (np.int32([[2]]), [1, 0]), NO_CROWD, TRUTH, INFO),
    )
    assert np.array(labels).ravel().tolist() == [2] * 2 + [0] * 14
    assert regions.lod() == [[0, 8, 16]]
    assert np.array(regions)[:8, 2].tolist() == [40] * 2 + [80] * 6


def test_collecting_keeps_an_image_without_regions(run):
    (found,) = run(
        lambda regions, scores: L.collect_fpn_proposals([regions], [scores], 2, 2, 2),
        *((BOXES[:3], [1, 0, 2]), (np.float32([[0.5], [0.1], [0.9]]), [1, 0, 2])),
    )
    assert found.lod() == [[0, 1, 1, 2]]
    np.testing.assert_array_equal(found, BOXES[[0, 2]])


@pytest.mark.slow
@pytest.mark.parametrize("layer", [L.roi_align, L.roi_pool, L.prroi_pool])
def test_no_regions_give_no_rows_and_no_gradient(run, layer):
    def build(x, regions):
        x.stop_gradient = False
        out = layer(x, regions)
        return [out, *fluid.gradients(L.reduce_sum(out), x)]

    out, gradient = run(build, np.ones((2, 3, 4, 4), "float32"), (BOXES[:0], [0, 0]))
    assert out.shape() == [0, 3, 1, 1]
    np.testing.assert_array_equal(gradient, np.zeros((2, 3, 4, 4)))


@pytest.mark.slow
def test_an_image_without_objects_adds_nothing_to_the_ssd_loss(run):
    (loss,) = run(
        lambda *given: L.ssd_loss(*given, normalize=False),
        *(np.zeros((2, 40, 4), "float32"), np.zeros((2, 40, 3), "float32")),
        *((BOXES[:1], [0, 1]), (np.int32([[1]]), [0, 1]), BOXES, np.full((40, 4), 1e6, "float32")),
    )
    np.testing.assert_allclose(np.array(loss).ravel(), [0, 40 * np.log(3)], rtol=1e-5)


@pytest.mark.parametrize("kind", [fluid.metrics.DetectionMAP, fluid.evaluator.DetectionMAP])
def test_map_adds_up_until_it_is_reset(kind):
    names = {"found": -1, "label": 1, "box": 4}
    metric = kind(
        *(fluid.data(n, [-1, width], lod_level=1) for n, width in names.items()), class_num=2
    )
    exe, box = fluid.Executor(fluid.CPUPlace()), [0.1, 0.1, 0.5, 0.5]
    exe.run(fluid.default_startup_program())

    def step(found):
        rows = [
            fluid.create_lod_tensor(np.float32([r]), [[1]], exe.place) for r in (found, [1], box)
        ]
        return np.ravel(
            exe.run(feed=dict(zip(names, rows)), fetch_list=metric.get_map_var())
        ).tolist()

    assert step([1, 0.9, *box]) == [1, 1]
    assert step([-1]) == [0, 0.5]  # what multiclass_nms gives when it finds nothing
    metric.reset(exe)
    assert step([1, 0.9, *box]) == [1, 1]


def yolo_loss(x, truth, labels):
    return L.yolov3_loss(x, truth, labels, [8, 8], [0], 2, 0.7, 8)


HEAD, IMAGES = np.zeros((1, 7, 2, 2), "float32"), np.zeros((2, 1, 4, 4), "float32")


@pytest.mark.parametrize(
    ("build", "inputs", "message"),
    [
        (yolo_loss, (HEAD, BOXES[None, :1], np.int32([[0]])), "normalize to"),
        (yolo_loss, (HEAD, BOXES[None, :1] / 99, np.int32([[2]])), "label 2 is out of range"),
        (yolo_loss, (HEAD[:, :6], BOXES[None, :1], np.int32([[0]])), "2 channels for each of 1"),
        (L.roi_align, (IMAGES, BOXES), "rois has no LoD"),
        (L.roi_pool, (IMAGES, (BOXES, [40])), "regions for 1 images, but its input has 2"),
        (L.target_assign, ((BOXES[:2, None], [1, 1]), np.int32([[0], [1]])), "no true box 1"),
        (
            lambda boxes, scores: L.multiclass_nms(boxes, scores, 0.1, 9, 9),
            (BOXES[None], np.zeros((1, 40, 3), "float32")),
            "differ in number",
        ),
        (
            lambda *given: L.generate_proposal_labels(*given, class_nums=2),
            ((BOXES, [20, 20]), (np.int32([[2]]), [1, 0]), NO_CROWD, TRUTH, INFO),
            "class 2 is out of range",
        ),
    ],
)
def test_bad_input_names_the_line(run, build, inputs, message):
    with pytest.raises(OpError, match=message) as raised:
        run(build, *inputs)
    assert "tests/detection" in str(raised.value).replace("\\", "/")


def test_settings_that_paddle_drops_are_told():
    offsets, priors = fluid.data("offsets", [-1, 5, 4]), fluid.data("priors", [5, 4])
    with pytest.warns(FluidWarning, match="detection_output_background"):
        L.detection_output(offsets, offsets, priors, priors, background_label=3)
    with pytest.warns(FluidWarning, match="retinanet_output_eta"):
        L.retinanet_detection_output([offsets], [offsets], [priors], priors[:, :3], nms_eta=0.5)


@pytest.mark.slow
def test_position_sensitive_bins_read_their_own_channels(run):
    """Paddle's layer fails on this under Python 3."""
    (out,) = run(
        lambda *given: L.deformable_roi_pooling(
            *given, True, 0.1, 2, 2, 2, position_sensitive=True
        ),
        np.arange(8, dtype="float32").repeat(25).reshape(1, 8, 5, 5),
        *((BOXES[:1], [1]), np.zeros((1, 2, 2, 2), "float32")),
    )
    np.testing.assert_allclose(out, np.arange(8).reshape(1, 2, 2, 2), atol=1e-5)


@pytest.mark.slow
def test_the_rank_attention_layer_sums_over_a_page(run):
    threes = fluid.initializer.Constant(3.0)
    (out,) = run(
        lambda x, ranks: fluid.contrib.layers.rank_attention(x, ranks, [8, 1], threes, 2),
        *(np.float32([[1, 2], [10, 20]]), np.int32([[1, 1, 0, 2, 1], [2, -1, -1, 2, 1]])),
    )
    assert np.array(out).tolist() == [[99], [90]]


def test_unseeded_tree_samples_are_the_layers_other_nodes(run):
    def table(rows):
        return fluid.initializer.NumpyArrayInitializer(np.int32(rows))

    samples, labels, _ = run(
        lambda leaves: fluid.contrib.layers.tdm_sampler(
            leaves, [3], [4], 1, table([[2]]), table([[1], [2], [3], [4]]), output_list=False
        ),
        np.zeros((30, 1), "int32"),
    )
    rows = np.array(samples).tolist()
    assert all(row[0] == 2 and sorted(row[1:]) == [1, 3, 4] for row in rows)
    assert len(set(map(tuple, rows))) > 1
    assert np.array(labels).tolist() == [[1, 0, 0, 0]] * 30
