"""A symbolic trace gives what XLA does on exact shapes: in NumPy, and on NaN padding."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from fluid_compat.primitives.flat import Flat
from fluid_compat.primitives.formulas import evaluate
from fluid_compat.primitives.interpreter import Interpreter
from fluid_compat.primitives.padding import CannotPad, Extent, replay

TRUE, CAPACITY = {"a": 3, "b": 5}, {"a": 4, "b": 8}
NHWC = "NHWC", "HWIO", "NHWC"
PICKS = np.array([0, 2, 3, 7])


def pooled(x):
    return lax.reduce_window(x, -np.inf, lax.max, (2, 3, 1), (1, 2, 1), ((0, 0), (1, 1), (0, 0)))


def convolved(x):
    kernel = x[:1, :2, None, :].transpose(3, 0, 1, 2).repeat(1, 3)
    return lax.conv_general_dilated(x[None, None, ..., 0], kernel, (1, 1), [(1, 1), (1, 1)])


FUNCTIONS = {
    "mean": lambda x: x.mean((0, 1)) + x.max(1, keepdims=True) * x.min(0),
    "attention": lambda x: jax.nn.softmax(x @ x.swapaxes(1, 2)) @ x,
    "merge": lambda x: x.reshape(-1, 2).cumsum(0).reshape(x.shape[1], 2, -1),
    "join": lambda x: jnp.concatenate([x, x[:, 1:] * 2, x[:, :1]], 1),
    "ends": lambda x: x[-1, ::-1] + x[:, -2:].sum() + x[::2].sum(0),
    "pad": lambda x: jnp.pad(x, [(1, 2), (0, 1), (0, 0)], constant_values=3.0),
    "tile": lambda x: jnp.tile(x, (2, 3, 1)),
    "sort": lambda x: jnp.sort(x, 1) * x.argmin(0) + lax.cumsum(x, 0, reverse=True),
    "clip": lambda x: jnp.take(x, PICKS, 1, mode="clip"),
    "fill": lambda x: x.at[PICKS].get(mode="fill", fill_value=9),
    "scatter": lambda x: jnp.zeros((2, 2)).at[(x[..., 0] > 0).astype(int)].add(x),
    "scan": lambda x: lax.scan(lambda c, r: (jnp.tanh(c + r), c), x[0], x, reverse=True)[1],
    "branch": lambda x: lax.cond(x.sum() > 0, lambda v: v - v.mean(), jnp.sin, x),
    "window": lambda x: lax.dynamic_update_slice(x, x[1:] * 2, (7, 0, 0)),
    "moved": lambda x: lax.dynamic_slice_in_dim(x, 4, x.shape[1] // 2, 1),
    "pool": pooled,
    "convolution": convolved,
    "dilated": lambda x: lax.conv_general_dilated(
        x[None], x[:2, :2, :, None].repeat(3, 3), (1, 1), [(1, 0), (1, 1)], None, (1, 2), NHWC
    ),
    "uneven": lambda x: lax.pad(x, 2.0, [(x.shape[0] % 2, 1, 0), (0, -1, 1), (0, 0, 0)]),
    "tiles": lambda x: x[:, : x.shape[1] // 2 * 2].reshape(x.shape[0], -1, 2, 2).max(2),
}


def traced(function, x):
    symbols = jax.export.symbolic_shape("a, b, 2", constraints=["a >= 2", "b >= 2"])
    return Flat(jax.make_jaxpr(function)(jax.ShapeDtypeStruct(symbols, x.dtype)), "cpu")


def on_padding(function, x):
    trace = traced(function, x)
    sizes = {formula: np.int64(evaluate(formula, TRUE)) for formula in trace.formulas}
    padded = np.full((*CAPACITY.values(), 2), np.nan, x.dtype)
    padded[: TRUE["a"], : TRUE["b"]] = x
    return jax.jit(lambda s, p: replay(trace, Extent(CAPACITY, s), p))(sizes, padded)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_and_its_gradient(name):
    def with_gradient(x):
        out, pullback = jax.vjp(FUNCTIONS[name], x)
        return out, *pullback(jnp.cos(out))

    x = np.random.default_rng(0).normal(size=(*TRUE.values(), 2))
    with jax.enable_x64(True):
        exact, padded = jax.jit(with_gradient)(x), on_padding(with_gradient, x)
        interpreted = Interpreter(traced(with_gradient, x)).owned([x], TRUE)
    for want, in_numpy, got in zip(exact, interpreted, padded, strict=True):
        np.testing.assert_allclose(in_numpy, want, 1e-9, 1e-12, strict=True)
        np.testing.assert_allclose(np.array(got)[tuple(map(slice, want.shape))], want, 1e-9, 1e-12)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: lax.top_k(x[..., 0], 2),
        lambda x: jax.random.normal(jax.random.key(0), x.shape),
        lambda x: x.at[1:].set(x[1:] * 2),
    ],
)
def test_what_padding_would_change_is_refused(function):
    with jax.enable_x64(True), pytest.raises(CannotPad):
        on_padding(function, np.ones((*TRUE.values(), 2)))
