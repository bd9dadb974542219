"""Quotients and roots that feed a floor or a comparison. NumPy's are IEEE 754's."""

import numpy as np
import pytest

from fluid_compat import fluid

L = fluid.layers
WHOLE = np.arange(1, 2049)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_multiples_of_a_constant_divide_exactly(exe, dtype):
    divisors = [7, 41, 47, 49, 55, 61, 97, 110]
    x = fluid.data("x", [len(divisors), len(WHOLE)], dtype)
    constants = [L.fill_constant([1], dtype, divisor) for divisor in divisors]
    outs = [L.floor(L.elementwise_div(x[at], c)) for at, c in enumerate(constants)]
    outs += [L.elementwise_floordiv(x[at], c) for at, c in enumerate(constants)]
    for found in exe.run(feed={"x": np.outer(divisors, WHOLE).astype(dtype)}, fetch_list=outs):
        np.testing.assert_array_equal(found.ravel(), WHOLE)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_any_quotient_or_root_is_rounded_correctly(exe, dtype):
    random = np.random.default_rng(0)
    a, b, c = (10 ** random.uniform(-6, 6, (3, 20_000))).astype(dtype)
    a[:2048], b[:1024] = WHOLE**2, WHOLE[:1024]
    x, y, z = (fluid.data(name, [None], dtype) for name in "xyz")
    outs = [x / y, x / y / z, x / (y / z), x / L.sqrt(y), L.reciprocal(x), L.sqrt(x)]
    expected = [a / b, a / b / c, a / (b / c), a / np.sqrt(b), 1 / a, np.sqrt(a)]
    for found, wanted in zip(exe.run(feed={"x": a, "y": b, "z": c}, fetch_list=outs), expected):
        np.testing.assert_array_equal(found, wanted)


def test_the_smallest_and_largest_numbers_lose_nothing(exe):
    a, b = (10 ** np.random.default_rng(0).uniform(-37, 37, (2, 20_000))).astype("float32")
    x, y = fluid.data("x", [None]), fluid.data("y", [None])
    ratio, root = exe.run(feed={"x": a, "y": b}, fetch_list=[x / y, L.sqrt(x)])
    is_normal = abs(np.log10(a) - np.log10(b)) < 37
    np.testing.assert_array_max_ulp(ratio[is_normal], a[is_normal] / b[is_normal], 2)
    np.testing.assert_array_max_ulp(root, np.sqrt(a), 2)


def test_zeros_and_infinities_divide_as_usual(exe):
    special = np.float32([0.0, -0.0, 3, -3, np.inf, -np.inf, np.nan, 1e38, 1e-30])
    a, b = (each.ravel() for each in np.meshgrid(special, special))
    x, y = fluid.data("x", [None]), fluid.data("y", [None])
    found = exe.run(feed={"x": a, "y": b}, fetch_list=[x / y, L.sqrt(x)])
    with np.errstate(all="ignore"):
        expected = [a / b, np.sqrt(a)]
    for ours, wanted in zip(found, expected):
        # The CPU flushes what is too small to be normal.
        np.testing.assert_allclose(ours, wanted, rtol=0, atol=np.finfo("float32").tiny)
        assert (np.signbit(ours) == np.signbit(wanted))[~np.isnan(wanted)].all()


@pytest.mark.parametrize("count", [41, 47, 97])
def test_a_mean_of_ones_and_a_full_score_are_one(exe, count):
    x, label = fluid.data("x", [count, 1]), fluid.data("label", [count, 1], "int64")
    feed = {"x": np.ones((count, 1), "float32"), "label": np.zeros((count, 1), "int64")}
    found = exe.run(feed=feed, fetch_list=[L.mean(x), L.reduce_mean(x, 0), L.accuracy(x, label)])
    assert [each.item() for each in found] == [1, 1, 1]


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: (x + 2.0**23) - 2.0**23,
        lambda x, y: x * 0.1 * 10.0,
        lambda x, y: x * y + x,
        lambda x, y: x * 0.1 + y * 0.1,
        lambda x, y: (x * 0.3) * (y * 0.7),
    ],
)
def test_arithmetic_ahead_of_a_comparison_is_neither_regrouped_nor_fused(exe, formula):
    x, y = np.random.default_rng(0).uniform(0.1, 30, (2, 4096)).astype("float32")
    feed = {"x": x, "y": y, "wanted": formula(x, y)}
    *inputs, wanted = (fluid.data(name, [4096]) for name in feed)
    assert exe.run(feed=feed, fetch_list=[formula(*inputs) == wanted])[0].all()


def test_the_average_of_a_window_of_ones_is_one(exe):
    out = L.pool2d(fluid.data("x", [1, 1, 41, 1]), [41, 1], "avg")
    assert exe.run(feed={"x": np.ones((1, 1, 41, 1), "f")}, fetch_list=[out])[0] == 1
