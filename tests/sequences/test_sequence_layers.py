"""What the recordings cannot hold: messages, unseeded draws, and GPU-only layers."""

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.errors import FluidError

L, PLACE = fluid.layers, fluid.CPUPlace()


def run(fetches, **feed):
    exe = fluid.Executor(PLACE)
    exe.run(fluid.default_startup_program())
    return [np.array(each) for each in exe.run(None, feed, fetches, return_numpy=False)]


@pytest.mark.parametrize(
    ("build", "lod", "message"),
    [
        (lambda x: L.sequence_pool(x, "sum"), None, "has no LoD.*lod_level=1"),
        (lambda x: L.dynamic_gru(x, 1), None, "has no LoD"),
        (lambda x: L.dynamic_gru(x, 1), [[2], [2, 3]], "2 LoD levels, but the op takes one"),
        (lambda x: L.dynamic_gru(x, 3), [[5]], "3 times the hidden size"),
        (lambda x: L.lod_reset(x, target_lod=[2, 3]), None, "looks like lengths"),
        (lambda x: L.lod_reset(x, target_lod=[0, 2, 4]), [[5]], "the number of rows, 5"),
        (lambda x: L.sequence_expand_as(x, x), [[2, 3]], "one row for each sequence, but has 5"),
    ],
)
def test_a_wrong_lod_is_named(build, lod, message):
    rows = np.ones((5, 3), "float32")
    with pytest.raises(FluidError, match=message) as caught:
        out = build(fluid.data("x", [None, 3], lod_level=1))
        run([out], x=fluid.create_lod_tensor(rows, lod, PLACE) if lod else rows)
    assert "test_sequence_layers.py" in str(caught.value)


@pytest.mark.parametrize(
    ("sampler", "chances"),
    [
        ("uniform", [0.25] * 4),
        ("log_uniform", [*np.log([2, 3 / 2, 4 / 3]) / np.log(4), 0]),
        ("custom_dist", [0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_unseeded_noise_follows_its_distribution(sampler, chances):
    x, label = fluid.data("x", [1, 2]), fluid.data("label", [1, 1], "int64")
    L.nce(x, label, 4, num_neg_samples=40000, sampler=sampler, custom_dist=chances, name="nce")
    (drawn,) = run(["nce.tmp_2"], x=np.ones((1, 2), "float32"), label=np.array([[1]]))
    np.testing.assert_allclose(np.bincount(drawn[0, 1:], minlength=4) / 40000, chances, atol=0.015)


def test_unseeded_softmax_samples_are_distinct_and_fresh():
    x, label = fluid.data("x", [1, 30]), fluid.data("label", [1, 1], "int64")
    L.sampled_softmax_with_cross_entropy(x, label, 30)
    feed = {"x": np.ones((1, 30), "float32"), "label": np.array([[1]])}
    first, second = (run(["sample_logits_0.tmp_0"], **feed)[0][0, 1:].tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(30))
    assert first != second


def test_the_stacked_lstm_layer_trains():
    x, state = fluid.data("x", [5, None, 3]), fluid.data("state", [4, None, 2])
    out, last, _ = L.lstm(x, state, state, 5, 2, 2, dropout_prob=0.2, is_bidirec=True)
    ((weight, slope),) = fluid.optimizer.SGD(0.1).minimize(L.mean(out))[1]
    assert (weight.shape, out.shape) == ((240,), (5, -1, 4))
    feed = {"x": np.ones((5, 6, 3), "float32"), "state": np.ones((4, 6, 2), "float32")}
    out, last, slope = run([out, last, slope], **feed)
    np.testing.assert_array_equal(last[2:], [out[-1, :, :2], out[0, :, 2:]])
    assert np.isfinite(slope).all() and slope.all()


def test_gru_unit_says_that_it_ignores_its_activations():
    with pytest.warns(Warning, match="gru_unit_activations"):
        L.gru_unit(fluid.data("x", [None, 3]), fluid.data("h", [None, 1]), 3, activation="relu")
