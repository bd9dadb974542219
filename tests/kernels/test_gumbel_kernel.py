import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from fluid_compat.kernels import gumbel_softmax
from fluid_compat.kernels.noise import gumbel_from_bits

KEY = jax.random.key(7)
BOTH = pytest.mark.parametrize("mode", ["reference", "interpret"])
TOLERANCE = {"float16": 3e-3, "bfloat16": 2e-2, "float32": 1e-5, "float64": 1e-12}


def normal(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(jnp.dtype(dtype))


def draw(x, **options):
    return np.asarray(jax.jit(lambda x, key: gumbel_softmax(x, key, **options))(x, KEY))


def value_and_gradient(x, weights, **options):
    def both(x, weights, key):
        out, pull = jax.vjp(lambda x: gumbel_softmax(x, key, **options), x)
        return out, pull(weights)[0]

    results = jax.jit(both)(x, weights, KEY)
    assert all(result.dtype == x.dtype for result in results)
    return [np.asarray(result, "float64") for result in results]


@pytest.mark.parametrize(
    "shape, axis, dtype, hard",
    [
        ((1031, 2), -1, "float32", True),
        ((3, 2049), 1, "float32", False),
        ((2, 250_000), -1, "float32", True),
        ((3, 67, 33), 1, "float64", False),
        ((5, 3, 1, 2), 0, "bfloat16", True),
        ((37, 30), -1, "float16", False),
    ],
)
def test_kernel_matches_reference(shape, axis, dtype, hard):
    x, weights = normal(shape, dtype), normal(shape, dtype, seed=1)
    options = {"temperature": 0.7, "hard": hard, "axis": axis}
    with jax.enable_x64(dtype == "float64"):
        expected = value_and_gradient(x, weights, mode="reference", **options)
        found = value_and_gradient(x, weights, mode="interpret", **options)
    for ours, theirs in zip(found, expected):
        np.testing.assert_allclose(ours, theirs, atol=TOLERANCE[dtype] * np.abs(theirs).max())


def test_sample_and_gradient_follow_the_formula():
    x, weights = normal((9, 5)), normal((9, 5), seed=1)
    noise = np.log(draw(np.zeros_like(x)))  # Up to a constant in each row.
    soft, gradient = value_and_gradient(x, weights, temperature=0.5)
    np.testing.assert_allclose(soft, special.softmax((x + noise) / 0.5, axis=1), atol=2e-6)
    expected = soft * (weights - (soft * weights).sum(1, keepdims=True)) / 0.5
    np.testing.assert_allclose(gradient, expected, atol=2e-6)
    hard, straight_through = value_and_gradient(x, weights, temperature=0.5, hard=True)
    np.testing.assert_array_equal(hard, np.eye(5)[soft.argmax(1)])
    np.testing.assert_allclose(straight_through, expected, atol=2e-6)


@BOTH
def test_temperature_and_second_derivatives_match_finite_differences(mode):
    weights, step = normal((3, 4), "float64", seed=1), 1e-6

    def loss(x, temperature):
        return (gumbel_softmax(x, KEY, temperature, mode=mode) * weights).sum()

    def penalty(x, temperature):
        return loss(x, temperature) + (jax.grad(loss)(x, temperature) ** 2).sum()

    with jax.enable_x64(True):
        x = normal((3, 4), "float64")
        by_x, by_temperature = jax.jit(jax.grad(penalty, (0, 1)))(x, 0.8)
        at = jax.jit(penalty)
        along_x = (at(x + step * weights, 0.8) - at(x - step * weights, 0.8)) / (2 * step)
        along_temperature = (at(x, 0.8 + step) - at(x, 0.8 - step)) / (2 * step)
        np.testing.assert_allclose((by_x * weights).sum(), along_x, rtol=1e-6)
        np.testing.assert_allclose(by_temperature, along_temperature, rtol=1e-6)


@BOTH
def test_vmap_of_grad_matches_a_loop(mode):
    x, keys = normal((3, 4, 5)), jax.random.split(KEY, 3)
    gradient = jax.grad(lambda x, key: (gumbel_softmax(x, key, mode=mode) ** 2).sum())
    one = jax.jit(gradient)
    expected = [one(x[i], keys[i]) for i in range(3)]
    np.testing.assert_allclose(jax.jit(jax.vmap(gradient))(x, keys), expected, atol=1e-6)


@BOTH
def test_samples_follow_the_distribution_and_rows_are_independent(mode):
    probabilities, rows = np.array([0.02, 0.08, 0.2, 0.3, 0.4]), 60_000
    logits = np.tile(np.log(probabilities, dtype="float32"), (rows, 1))
    picks = draw(logits, hard=True, mode=mode).argmax(1)
    assert stats.chisquare(np.bincount(picks), probabilities * rows).pvalue > 1e-3
    for lag in (1, 2, 256, 4096):  # 256 rows make one tile.
        table = stats.contingency.crosstab(picks[:-lag], picks[lag:]).count
        assert stats.chi2_contingency(table).pvalue > 1e-3


def test_neighbouring_keys_are_independent():
    pick = jax.vmap(lambda key: gumbel_softmax(jnp.zeros(4), key, hard=True).argmax())
    picks = np.asarray(jax.jit(pick)(jax.vmap(jax.random.key)(np.arange(40_000))))
    assert stats.chisquare(np.bincount(picks[::2] * 4 + picks[1::2])).pvalue > 1e-3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_noise_is_finite_and_accurate_in_both_tails(dtype):
    bits = np.array([0, 1, 2, 1000, 2**20, 2**27 - 2, 2**27, 2**31, 2**32 - 1], "uint32")
    with jax.enable_x64(True):
        noise = np.asarray(gumbel_from_bits(jnp.asarray(bits), dtype))
    assert np.isfinite(noise).all()
    expected = stats.gumbel_r.isf((bits // 2 + 0.5) / 2**31)
    np.testing.assert_allclose(noise[:-1], expected[:-1], rtol=1e-6)


@BOTH
@pytest.mark.parametrize("temperature", [1e-6, 1e-60, np.inf])
def test_minus_infinity_is_never_drawn_at_any_temperature(mode, temperature):
    x = normal((8, 2100))
    x[:, :2090] = -np.inf  # The whole first tile.
    soft, gradient = value_and_gradient(x, normal(x.shape), temperature=temperature, mode=mode)
    assert np.isfinite(gradient).all() and not soft[:, :2090].any()
    np.testing.assert_allclose(soft.sum(1), 1, atol=1e-6)


@BOTH
def test_ties_and_rows_without_a_peak_are_still_one_hot(mode):
    x = np.full((5, 2100), 1e30, "float32")  # So large that it swallows the noise.
    x[1, :7], x[2], x[3, 9], x[4, 2090] = 0, -np.inf, np.nan, np.inf
    expected = np.eye(2100)[[0, 7, 0, 0, 0]]
    np.testing.assert_array_equal(draw(x, hard=True, mode=mode), expected)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), ()])
def test_empty_and_scalar_logits(shape):
    np.testing.assert_array_equal(draw(normal(shape), mode="interpret"), np.ones(shape))


@pytest.mark.parametrize(
    "dtype, options, error, message",
    [
        ("int32", {}, TypeError, "not int32"),
        ("float32", {"temperature": 0.0}, ValueError, "greater than 0"),
        ("float32", {"temperature": np.nan}, ValueError, "greater than 0"),
        ("float32", {"axis": -3}, ValueError, "axis -3"),
        ("float32", {"mode": "fast"}, ValueError, "one of auto"),
    ],
)
def test_bad_arguments(dtype, options, error, message):
    with pytest.raises(error, match=message):
        gumbel_softmax(normal((2, 3), dtype), KEY, **options)
