"""What the recorded cases cannot show: second derivatives, other platforms, and compiled LoD."""

import jax
import numpy as np
import pytest

from conformance.observe import fresh, load_recording, observe
from conformance.table import cases_of
from conformance.test_ops import assert_same_values
from fluid_compat import fluid
from fluid_compat.errors import FluidError
from fluid_compat.values import Ragged

L = fluid.layers


def started(startup):
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(startup)
    return exe


def classifier(x):
    x = L.batch_norm(L.conv2d(x, 2, 3, padding=1, groups=2, bias_attr=False), "tanh")
    x = L.pool2d(L.pool2d(x, 3, "max", 1, 1), 2, "max", 2)
    label = L.fill_constant([2, 1], "int64", 1)
    logits = L.layer_norm(L.fc(x, 3))
    return L.softmax_with_cross_entropy(logits, label) + L.cross_entropy(L.softmax(logits), label)


def decoder(x):
    x = L.group_norm(L.conv2d_transpose(x, 2, filter_size=2, stride=2), 1, param_attr="scale")
    x = L.adaptive_pool2d(L.resize_bilinear(x, [5, 7]), 3, "avg")
    return L.sigmoid_cross_entropy_with_logits(x, L.ones_like(x))


@pytest.mark.parametrize("network", [classifier, decoder])
def test_gradient_penalty_has_the_slope_of_its_differences(network):
    with fresh() as (main, startup):
        startup.random_seed = 1
        x = fluid.data("x", [2, 2, 4, 4], "float64")
        x.stop_gradient = False
        (first,) = fluid.gradients(L.mean(network(x)), x)
        penalty = L.mean(first * first)
        (second,) = fluid.gradients(penalty, x)
        exe = started(startup)
        at, direction = np.random.RandomState(0).normal(size=(2, *x.shape))
        (_, slope), (ahead, _), (behind, _) = (
            exe.run(main, {"x": at + step * direction}, [penalty, second])
            for step in (0, 1e-6, -1e-6)
        )
    assert (slope * direction).sum() == pytest.approx((ahead - behind).item() / 2e-6, 1e-5)


@pytest.mark.parametrize(
    ("family", "name"),
    [
        ("convolutions", "conv2d multiplier"),
        ("convolutions", "conv2d_transpose depthwise"),
        ("pooling", "max overlapping"),
        ("pooling", "avg overlapping"),
    ],
)
def test_the_forms_for_other_platforms_give_paddles_results(family, name, monkeypatch):
    used = []

    def elsewhere(*arrays, cpu, default):
        used.append(default)
        return default(*arrays)

    monkeypatch.setattr(jax.lax, "platform_dependent", elsewhere)
    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    jax.clear_caches()
    case = next(case for case in cases_of(family) if case.name == name)
    want = load_recording(family)[name]["values"]
    assert_same_values(case, observe(case, known=want)["values"], want)
    assert used


def test_a_lod_batch_trains_without_returning_to_the_host(monkeypatch):
    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    monkeypatch.setattr(Ragged, "trimmed", lambda _: pytest.fail("the step was split"))
    with fresh() as (main, startup):
        x, label = fluid.data("x", [-1, 3], lod_level=1), fluid.data("y", [-1, 1], "int64", 1)
        hidden = L.layer_norm(L.batch_norm(L.fc(x, 3)))
        logits, target = L.fc(hidden, 2), L.cast(label, "float32")
        shares = L.softmax(logits)
        losses = [
            L.cross_entropy(shares, label),
            L.softmax_with_cross_entropy(logits, label),
            L.sigmoid_cross_entropy_with_logits(L.cos_sim(hidden, x), target, normalize=True),
            L.smooth_l1(L.l2_normalize(hidden, 1), x),
        ]
        loss = L.sums([L.mean(each) for each in losses])
        area = L.auc(shares, label)[0]
        fluid.optimizer.SGD(0.02).minimize(loss)
        rows = np.random.RandomState(0).normal(size=(7, 3)).astype("float32")
        arrays = {"x": rows, "y": (rows[:, :1] > 0).astype("int64")}
        feed = {
            n: fluid.create_lod_tensor(a, [[3, 4]], fluid.CPUPlace()) for n, a in arrays.items()
        }
        exe = started(startup)
        history = [exe.run(main, feed, [loss, area])[0] for _ in range(20)]
    assert history[-1] < history[0]


@pytest.mark.parametrize("ignored", [-100, 255])
def test_an_ignored_label_that_is_no_class_has_no_loss_and_no_gradient(ignored):
    logits, labels = np.log([[0.2, 0.3, 0.5], [0.1, 0.1, 0.8]]), np.array([[ignored], [2]])
    with fresh() as (main, startup):
        x, label = fluid.data("x", [2, 3], "float64"), fluid.data("y", [2, 1], "int64")
        x.stop_gradient = False
        loss = L.softmax_with_cross_entropy(x, label, ignore_index=ignored)
        fetches = [loss, *fluid.gradients(loss, x)]
        losses, slopes = started(startup).run(main, {"x": logits, "y": labels}, fetches)
    np.testing.assert_allclose(losses, [[0], [-np.log(0.8)]])
    np.testing.assert_allclose(slopes, [[0, 0, 0], [0.1, 0.1, -0.2]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: L.conv2d(x, 2, 3, padding="full"), "'SAME', 'VALID', not 'FULL'"),
        (lambda x: L.conv2d(x, 2, 3, padding=[[1, 0]] * 4), "batch and the channels"),
        (lambda x: L.conv2d(x, 2, 1.5), "filter_size takes one integer or 2"),
        (lambda x: L.conv2d(x, 2, 3, groups=2), "3 channels do not divide into 2 groups"),
        (lambda x: L.conv2d(x, 2, 9), "a window of 9 does not fit in a size of 4"),
        (lambda x: L.conv2d_transpose(x, 2, 8), "give filter_size"),
        (lambda x: L.pool2d(x), "give a pool_size"),
        (lambda x: L.batch_norm(x, data_layout="NHWC"), "needs to know its input's channels"),
        (lambda x: L.resize_nearest(x, [2]), "out_shape takes 2 sizes"),
    ],
)
def test_a_bad_argument_names_the_users_line(build, message):
    with fresh(), pytest.raises((ValueError, FluidError), match=message) as caught:
        build(fluid.data("x", [-1, 3, 4, -1]))
    assert "test_network_ops.py" in str(caught.value)
