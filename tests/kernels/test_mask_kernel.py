import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fluid_compat.kernels import mask_as_coo, mask_as_csr

BOTH = pytest.mark.parametrize("mode", ["reference", "interpret"])


def whole_numbers(shape, dtype="float32", seed=0):
    """Small integers, whose sums are exact in every dtype and in any order."""
    return np.random.default_rng(seed).integers(0, 9, shape).astype(jnp.dtype(dtype))


def random_indices(sizes, count):
    """Unsorted, with repeats."""
    return np.random.default_rng(1).integers(0, sizes, (count, len(sizes))).T.astype("int32")


def as_csr(indices, shape):
    rows = np.ravel_multi_index(indices[:-1], shape[:-1])
    indices = indices[:, np.argsort(rows, kind="stable")]
    lengths = np.bincount(rows, minlength=np.prod(shape[:-1])).reshape(-1, shape[-2])
    crows = np.pad(lengths.cumsum(1), ((0, 0), (1, 0))).reshape(-1)
    return indices, (crows, indices[-1])


def check(function, x, pattern, indices, mode, wrap=jax.jit):
    expected = x[tuple(indices)]
    weights = whole_numbers(expected.shape, x.dtype, seed=2)
    expected_gradient = np.zeros_like(x)
    np.add.at(expected_gradient, tuple(indices), weights)

    def both(x, weights, *pattern):
        values, pull = jax.vjp(lambda x: function(x, *pattern, mode=mode), x)
        return values, pull(weights)[0]

    values, gradient = wrap(both)(x, weights, *pattern)
    np.testing.assert_array_equal(np.asarray(values), expected, strict=True)
    np.testing.assert_array_equal(np.asarray(gradient), expected_gradient, strict=True)


@BOTH
@pytest.mark.parametrize(
    "shape, sparse_rank, count, dtype",
    [
        ((7,), 1, 1, "float16"),
        ((33, 65), 2, 513, "float32"),
        ((5, 4, 3, 7), 2, 31, "bfloat16"),
        ((2, 3, 4, 5, 2), 5, 1025, "float64"),
        ((4, 3), 2, 5, "complex64"),
        ((4, 3), 2, 0, "float32"),
    ],
)
def test_coo_values_and_gradient(mode, shape, sparse_rank, count, dtype):
    indices = random_indices(shape[:sparse_rank], count)
    with jax.enable_x64(dtype == "float64"):
        check(mask_as_coo, whole_numbers(shape, dtype), [indices], indices, mode)


@BOTH
@pytest.mark.parametrize(
    "shape, count", [((1, 9), 4), ((64, 5), 20), ((3, 17, 11), 700), ((9, 2, 3), 4), ((3, 3), 0)]
)
def test_csr_values_and_gradient(mode, shape, count):
    indices, pattern = as_csr(random_indices(shape, count), shape)
    check(mask_as_csr, whole_numbers(shape), pattern, indices, mode)


@pytest.mark.parametrize("shape, rank", [((1100, 1000), 2), ((1100, 1000), 1)])
def test_large_gradient_outside_jit(shape, rank):
    indices = random_indices(shape[:rank], 90)
    check(mask_as_coo, whole_numbers(shape), [indices], indices, "reference", wrap=lambda f: f)


@BOTH
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "int32", "int64"])
def test_integers_and_bool(mode, dtype):
    x, indices = whole_numbers((6, 5), dtype), random_indices((6, 5), 11)
    with jax.enable_x64(True):
        values = mask_as_coo(x, indices, mode=mode)
    np.testing.assert_array_equal(np.asarray(values), x[tuple(indices)], strict=True)


@BOTH
@pytest.mark.parametrize(
    "function, pattern",
    [(mask_as_coo, [[[1, 2, 0, -1], [2, 0, 3, 1]]]), (mask_as_csr, [[0, 0, 1], [2, 0, 0, 1]])],
)
def test_padding_reads_zero_and_passes_no_gradient(mode, function, pattern):
    x = np.arange(1, 7, dtype="float32").reshape(2, 3)
    values, pull = jax.vjp(lambda x: function(x, *pattern, padded=True, mode=mode), x)
    np.testing.assert_array_equal(values, [6, 0, 0, 0])
    gradient = pull(jnp.array([2, np.nan, np.nan, np.nan]))[0]
    np.testing.assert_array_equal(gradient, [[0, 0, 0], [0, 0, 2]])


@BOTH
def test_vmap_and_second_derivative(mode):
    x = whole_numbers((2, 4, 5))
    indices = np.array([[[0, 3], [1, 4]], [[2, 1], [2, 0]]])
    slope = jax.grad(lambda x, at: (mask_as_coo(x, at, mode=mode) ** 3).sum())
    curvature = jax.grad(lambda x, at: slope(x, at).sum())
    chosen = np.zeros_like(x)
    for batch in range(2):
        chosen[batch][tuple(indices[batch])] = 1
    np.testing.assert_array_equal(jax.jit(jax.vmap(slope))(x, indices), 3 * x**2 * chosen)
    np.testing.assert_array_equal(jax.jit(jax.vmap(curvature))(x, indices), 6 * x * chosen)


def test_forward_cost_does_not_follow_the_dense_size():
    x = jax.ShapeDtypeStruct((4096, 4096), "float32")
    compiled = jax.jit(mask_as_coo).lower(x, random_indices((4096, 4096), 100)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 10_000


@pytest.mark.parametrize(
    "function, pattern, error, message",
    [
        (mask_as_coo, [[[0], [3]]], ValueError, "holds 3, out of range"),
        (mask_as_coo, [[[-1], [0]]], ValueError, "holds -1, out of range"),
        (mask_as_coo, [[[0], [0], [0]]], ValueError, "has 3 rows"),
        (mask_as_coo, [[[0.0], [0.0]]], TypeError, "integers"),
        (mask_as_csr, [[0, 1], [0]], ValueError, "needs 3 crows"),
        (mask_as_csr, [[0, 1, 1], [3]], ValueError, "holds 3, out of range"),
        (mask_as_csr, [[0, 2, 1], [0]], ValueError, "must rise"),
    ],
)
def test_bad_patterns(function, pattern, error, message):
    with pytest.raises(error, match=message):
        function(np.zeros((2, 3), "float32"), *pattern)
