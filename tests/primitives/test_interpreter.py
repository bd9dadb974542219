"""The interpreter follows XLA where NumPy would not, and never writes into what it is given."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from fluid_compat.primitives.flat import Flat
from fluid_compat.primitives.interpreter import Interpreter

ODD = np.array([np.nan, -np.inf, -3e9, -2.5, -0.5, 0.0, 0.5, 0.5, 1.5, 3e9, np.inf], "float32")
WHOLE = np.array([-7, -7, 7, 7, 0, -(2**31), 5], "int32")
DIVISORS = np.array([2, -2, 2, -2, 3, 1, 0], "int32")
IMAGES = np.random.default_rng(0).normal(size=(4, 4, 7, 6)).astype("float32")
PLACES = np.array([[0, 9], [3, -1], [1, 2], [1, 2]])


def strided(x, kernel):
    return lax.conv_general_dilated(x, kernel, (2, 3), [(2, 0), (1, 1)], rhs_dilation=(2, 1))


def grouped(x):
    def convolve(kernel):
        return lax.conv_general_dilated(x, kernel, (2, 1), "SAME", feature_group_count=2).sum()

    return jax.value_and_grad(convolve)(x[:, :2, :3, :2])


CASES = {
    "to integers": (lambda x: [x.astype(kind) for kind in ("int32", "int64", "uint8", bool)], ODD),
    "rounding": (lambda x: [lax.round(x), jnp.round(x), jnp.sign(x), x % 2], ODD),
    "division": (lambda x, y: [lax.div(x, y), lax.rem(x, y), x // y, x % y], WHOLE, DIVISORS),
    "shifts": (lambda x: [lax.shift_right_logical(x, x * 0 + 3), x >> 40, x << 31], WHOLE),
    "order": (lambda x: [*lax.top_k(x[1:], 6), jnp.argsort(-x), x.argmax(), x.max()], ODD),
    "powers": (lambda x: [x**5, x**-3, abs(x) ** 0.3, jax.nn.sigmoid(x * 99)], IMAGES),
    "fewer digits": (lambda x: (lax.reduce_precision(x, 8, 3) * 2**20).astype(int), IMAGES),
    "half precision": (lambda x: (h := x.astype(jnp.bfloat16))[0, 0] @ h[0, 0].T, IMAGES.round()),
    "groups": (grouped, IMAGES),
    "spread": (lambda x: lax.conv_transpose(x, x[:2, :3, :6], (2, 3), "VALID"), IMAGES),
    "strided gradients": (
        lambda x: jax.grad(lambda *a: strided(*a).var(), (0, 1))(x, x[:, :, :3, :2]),
        IMAGES,
    ),
    "batched gather": (lambda x, at: jnp.take_along_axis(x[:, :, 0, 0], at, 1), IMAGES, PLACES),
    "dropped rows": (lambda x, at: x.at[at[:, 1]].add(x, mode="drop"), IMAGES, PLACES),
    "clipped rows": (lambda x, at: x.at[:, at[:, 1]].max(x, mode="clip"), IMAGES, PLACES),
    "no rows": (lambda x: [x[:0].sum(0), x[:0, 0, 0].T @ x[:0, 0, 0], x[PLACES[:0]]], IMAGES),
    "without a rule": (lambda x: jax.random.normal(jax.random.key(1), x.shape) + x, IMAGES),
}


def interpreted(function, *arguments):
    trace = Flat(jax.make_jaxpr(function)(*arguments), "cpu")
    return Interpreter(trace).owned(list(arguments), {})


@pytest.mark.parametrize("name", CASES)
def test_it_agrees_with_xla(name):
    function, *arguments = CASES[name]
    with jax.enable_x64(True):
        wanted = jax.tree.leaves(jax.jit(function)(*arguments))
        for got, want in zip(interpreted(function, *arguments), wanted, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            if got.dtype.kind in "biu":
                assert got.tolist() == want.tolist()
            np.testing.assert_allclose(got.astype(float), np.asarray(want, float), 1e-5, 1e-5)


def test_a_long_sum_over_an_outer_axis_keeps_its_digits():
    (total,) = interpreted(lambda x: x.sum(0), np.full((2**20, 2), 0.1, "float32"))
    np.testing.assert_allclose(total, 2**20 * 0.1, 3e-6)


def test_erf_is_right_to_the_last_places_of_float32():
    x = np.concatenate([np.linspace(-6, 6, 9999), np.logspace(-30, 0, 99), ODD]).astype("float32")
    np.testing.assert_allclose(interpreted(lax.erf, x)[0], [*map(math.erf, x)], 4e-7)


def test_memory_is_reused_only_where_nothing_else_can_see_it():
    def function(x):
        doubled = x * 2
        view = doubled.T
        return x, x.at[0].set(5), doubled + 1, view, view, (x + 1).at[1].add(1)

    x = np.ones((128, 128), "float32")
    outputs = interpreted(function, x)
    assert [float(each[:2].mean()) for each in (x, *outputs)] == [1, 1, 3, 3, 2, 2, 2.5]
    arrays = [x, *outputs]
    assert not any(np.shares_memory(a, b) for at, a in enumerate(arrays) for b in arrays[:at])
