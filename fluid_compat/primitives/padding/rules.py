"""How each of JAX's primitives runs on padded arrays. One without a rule cannot be padded.

A rule takes the equation, with its parameters at the capacity as `params`, and its operands.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ...values import Array
from ..flat import Equation
from ..formulas import is_symbolic
from ..neutral import neutral
from .operands import Extent, Operand, require_numbers, taken


class Padded:
    """An equation. `symbolic` has its parameters, and `shapes` its results' shapes, as traced."""

    def __init__(self, traced: Equation, shapes: tuple[Any, ...], extent: Extent) -> None:
        self.primitive, self.symbolic, self.extent = traced.primitive, traced.params, extent
        self.params = {name: extent.padded(value) for name, value in traced.params.items()}
        self.shapes = shapes

    def bind(self, *arrays: Array, **changes: Any) -> Any:
        return self.primitive.bind(*arrays, **self.params | changes)


RULES: dict[str, Callable[..., Any]] = {}


def rule(primitives: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        RULES.update(dict.fromkeys(primitives.split(), function))
        return function

    return register


@rule(
    "abs acos acosh add add_any and asin asinh atan atan2 atanh broadcast_in_dim cbrt ceil clamp "
    "bitcast_convert_type convert_element_type copy cos cosh digamma div eq erf erf_inv "
    "erfc exp exp2 expm1 floor ge gt integer_pow iota is_finite le lgamma log log1p logistic lt "
    "max min mul ne neg nextafter not one_minus_square optimization_barrier or pow "
    "reduce_precision rem round rsqrt select_n shift_left shift_right_arithmetic "
    "shift_right_logical sign sin sinh sqrt square squeeze stack stop_gradient sub tan tanh "
    "transpose unstack xor empty"
)
def _keeps_padding_apart(equation: Padded, *operands: Operand) -> Any:
    return equation.bind(*(operand.data for operand in operands))


@rule("dim_as_value")
def _size(equation: Padded) -> Array:
    return equation.extent.true(equation.symbolic["dim"])


@rule("reduce_sum reduce_prod reduce_max reduce_min reduce_and reduce_or argmax argmin")
def _reduce(equation: Padded, x: Operand) -> Array:
    value = neutral(equation.primitive.name, x.data.dtype)
    return equation.bind(x.filled(value, equation.params["axes"]))


@rule("reduce")
def _reduce_together(equation: Padded, *operands: Operand) -> Any:
    arrays, starts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    axes = equation.params["dimensions"]
    filled = [array.filled(start.data, axes) for array, start in zip(arrays, starts)]
    return equation.bind(*filled, *(start.data for start in starts))


@rule("cumsum cumprod cummax cummin cumlogsumexp")
def _accumulate(equation: Padded, x: Operand) -> Array:
    value = neutral(equation.primitive.name, x.data.dtype)
    return equation.bind(x.filled(value, [equation.params["axis"]]))


@rule("dot_general")
def _product(equation: Padded, x: Operand, y: Operand) -> Array:
    left, right = equation.params["dimension_numbers"][0]
    # Both sides, because zero times NaN is NaN.
    sides = x.filled(0, left), y.filled(0, right)
    # XLA would work out the masks inside its transposes, one element at a time. Each side has its
    # own barrier, because one over a pair aborts XLA inside a small loop.
    return equation.bind(*(map(lax.optimization_barrier, sides) if x.changing(left) else sides))


@rule("top_k")
def _largest(equation: Padded, x: Operand) -> Any:
    x.require_fixed([equation.params.get("axis", len(x.shape) - 1)], "top_k")
    return equation.bind(x.data)


@rule("sort")
def _sort(equation: Padded, first: Operand, *others: Operand) -> Any:
    arrays, axis = [each.data for each in (first, *others)], equation.params["dimension"]
    if not first.changing([axis]):
        return equation.bind(*arrays)
    keys = equation.params["num_keys"] + 1
    return equation.bind(~first.is_real(axis), *arrays, num_keys=keys)[1:]


@rule("reshape")
def _reshape(equation: Padded, x: Operand) -> Array:
    order = equation.params.get("dimensions") or range(len(x.shape))
    data, old, new = lax.transpose(x.data, order), [x.shape[at] for at in order], equation.shapes[0]
    extent, result = equation.extent, equation.params["new_sizes"]

    def runs(shape: Any) -> list[Any]:
        """The changing sizes, and the product of the fixed ones between each two."""
        found: list[Any] = [1]
        for size in shape:
            found[-1:] = [found[-1], size, 1] if is_symbolic(size) else [found[-1] * size]
        return found

    old, new = runs(old), runs(new)
    # Each changing size, with the fixed ones after it, holds its real elements first.
    if [old[0], *map(operator.mul, old[1::2], old[2::2])] == [
        new[0],
        *map(operator.mul, new[1::2], new[2::2]),
    ]:
        return data.reshape(result)
    # Changing sizes merge or split, so the real elements move. Whole rows move where they can.
    row = math.gcd(old[-1], new[-1])
    old[-1], new[-1] = old[-1] // row, new[-1] // row
    place, room = jnp.zeros((), np.int64), extent.padded(tuple(old))
    for size in new:
        place = place[..., None] * extent.true(size) + jnp.arange(extent.padded(size))
    place, stride = place.ravel(), 1
    source = jnp.zeros_like(place)
    for size, capacity in zip(old[::-1], room[::-1]):
        place, index = lax.div(place, true := np.int64(0) + extent.true(size)), lax.rem(place, true)
        source, stride = source + index * stride, stride * capacity
    return jnp.take(data.reshape(stride, row), source, 0, mode="clip").reshape(result)


@rule("slice")
def _slice(equation: Padded, x: Operand) -> Array:
    starts = equation.symbolic["start_indices"]
    if not any(map(is_symbolic, starts)):
        return equation.bind(x.data)
    data, extent = x.data, equation.extent
    steps = equation.params["strides"] or [1] * len(starts)
    for axis, (start, step, count) in enumerate(zip(starts, steps, equation.shapes[0])):
        data = taken(data, axis, extent.padded(count), extent.true(start), step)
    return data


@rule("split")
def _split(equation: Padded, x: Operand) -> list[Array]:
    axis, pieces, start = equation.params["axis"], [], 0
    if not x.changing([axis]):
        return equation.bind(x.data)
    for size in equation.symbolic["sizes"]:
        pieces.append(taken(x.data, axis, equation.extent.padded(size), start))
        start = start + equation.extent.true(size)
    return pieces


@rule("concatenate")
def _concatenate(equation: Padded, *pieces: Operand) -> Array:
    axis, start = equation.params["dimension"], 0
    joined = equation.bind(*(piece.data for piece in pieces))
    if any(piece.changing([axis]) for piece in pieces[:-1]):
        for piece in pieces:
            joined = lax.dynamic_update_slice_in_dim(joined, piece.data, start, axis)
            start = start + piece.size(axis)
    return joined


@rule("tile")
def _tile(equation: Padded, x: Operand) -> Array:
    data = equation.bind(x.data)
    for axis in x.changing():
        if equation.symbolic["reps"][axis] != 1:
            data = jnp.take(data, jnp.arange(data.shape[axis]) % x.size(axis), axis, mode="clip")
    return data


@rule("rev")
def _reverse(equation: Padded, x: Operand) -> Array:
    moved = x.changing(axes := equation.params["dimensions"])
    data = lax.rev(x.data, [axis for axis in axes if axis not in moved])
    for axis in moved:
        data = taken(data, axis, data.shape[axis], x.size(axis) - 1, -1)
    return data


@rule("pad")
def _pad(equation: Padded, x: Operand, value: Operand) -> Array:
    config = equation.symbolic["padding_config"]
    require_numbers([between for *_, between in config], "padding")
    grown = [axis for axis, (_, high, _) in enumerate(config) if high != 0]
    moved = {axis: low for axis, (low, *_) in enumerate(config) if is_symbolic(low)}
    ends = equation.params["padding_config"]
    fixed = tuple((0, 0, end[2]) if axis in moved else end for axis, end in enumerate(ends))
    data = equation.bind(x.filled(value.data, grown), value.data, padding_config=fixed)
    for axis, low in moved.items():
        count = equation.extent.padded(equation.shapes[0][axis])
        places = jnp.arange(count) - equation.extent.true(low)
        inside = (places >= 0) & (places < data.shape[axis])
        inside = inside.reshape(-1, *[1] * (data.ndim - axis - 1))
        data = jnp.where(inside, jnp.take(data, places, axis, mode="clip"), value.data)
    return data


def _require_fixed_windows(equation: Padded) -> None:
    """Each window must begin at the same place, whatever the true size."""
    require_numbers([low for low, _ in equation.symbolic["padding"]], "padding")
    for name in ("window_dimensions", "window_strides"):
        require_numbers(equation.symbolic.get(name, ()), "a window")


@rule("conv_general_dilated")
def _convolve(equation: Padded, x: Operand, kernel: Operand) -> Array:
    _require_fixed_windows(equation)
    (batch, features, *places), (outputs, *others), _ = equation.params["dimension_numbers"]
    kernel.require_fixed([outputs], "a convolution")
    for axis, groups in ((batch, "batch_group_count"), (features, "feature_group_count")):
        x.require_fixed([axis] if equation.symbolic[groups] != 1 else [], "a grouped convolution")
    return equation.bind(x.filled(0, [features, *places]), kernel.filled(0, others))


@rule("reduce_window_sum reduce_window_max reduce_window_min")
def _pool(equation: Padded, x: Operand) -> Array:
    _require_fixed_windows(equation)
    return equation.bind(x.filled(neutral(equation.primitive.name, x.data.dtype)))


@rule("select_and_scatter_add")
def _unpool(equation: Padded, gradient: Operand, x: Operand) -> Array:
    _require_fixed_windows(equation)
    picks = "max" if equation.params["select_prim"].name == "ge" else "min"
    return equation.bind(gradient.filled(0), x.filled(neutral(picks, x.data.dtype)))
