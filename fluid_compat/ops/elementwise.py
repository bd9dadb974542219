"""Arithmetic, comparisons and logic on two tensors, with Paddle's `axis` broadcasting."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, SelectedRows, Spec, Value, is_floating
from ..values.sparse import Sparse
from .base import check, like_first, notice, op, same_dtype
from .rounding import quotient, rounded

Shape = tuple[int, ...]


def aligned_shapes(x: Sequence[int], y: Sequence[int], axis: int) -> tuple[Shape, Shape]:
    """Both shapes at one rank: the shorter starts at `axis` of the longer, or ends with it."""
    if len(x) < len(y):
        return aligned_shapes(y, x, axis)[::-1]
    start = len(x) - len(y) if axis == -1 or len(x) == len(y) else axis
    while start + len(y) > len(x) and y and y[-1] == 1:
        y = y[:-1]
    if not 0 <= start <= len(x) - len(y):
        raise ValueError(f"axis {axis} cannot place shape {list(y)} inside {list(x)}")
    return tuple(x), (1,) * start + tuple(y) + (1,) * (len(x) - start - len(y))


def _broadcast_shape(x: Sequence[int], y: Sequence[int], axis: int) -> Shape:
    pairs = list(zip(*aligned_shapes(x, y, axis)))
    if any(m != n and 1 not in (m, n) and min(m, n) >= 0 for m, n in pairs):
        raise ValueError(f"shapes {list(x)} and {list(y)} do not broadcast with axis={axis}")
    return tuple(n if m == 1 else m if n == 1 else max(m, n) for m, n in pairs)


def aligned(x: Array, y: Array, axis: int) -> tuple[Array, Array]:
    same_dtype(x, y)
    _broadcast_shape(x.shape, y.shape, axis)
    x_shape, y_shape = aligned_shapes(x.shape, y.shape, axis)
    return x.reshape(x_shape), y.reshape(y_shape)


def row_slots(x: Array, y: Array, *, axis: int = -1, **_: Any) -> str:
    """The operands that have a row for each row of the result."""
    shapes = aligned_shapes(x.shape, y.shape, axis)
    rank = max(x.ndim, y.ndim)
    at_front = (value.ndim == rank or axis == 0 for value in (x, y))
    return " ".join(n for n, shape, ok in zip("XY", shapes, at_front) if ok and shape[0] != 1)


def _divide(x: Array, y: Array, xp: Any) -> Array:
    if is_floating(x.dtype):
        return x / y if xp is np else quotient(x, y)
    check(y != 0, "an integer is divided by zero")
    if xp is np:
        return (x - np.fmod(x, y)) // y
    return jax.lax.div(*jnp.broadcast_arrays(x, y))  # as in C, towards zero


def _remainder(x: Array, y: Array, xp: Any) -> Array:
    if is_floating(x.dtype):
        return xp.mod(x, y)
    check(y != 0, "an integer is divided by zero")
    return xp.fmod(x, y)  # as in C, with the sign of x


def _power(x: Array, y: Array, xp: Any) -> Array:
    if is_floating(x.dtype):
        return xp.power(x, y)
    return xp.round(xp.power(x.astype(np.float64), y)).astype(x.dtype)


def _floor_divide(x: Array, y: Array, xp: Any) -> Array:
    return xp.trunc(_divide(x, y, xp)) if is_floating(x.dtype) else _divide(x, y, xp)


ARITHMETIC: dict[str, Callable[[Array, Array, Any], Array]] = {
    "add": lambda x, y, xp: x + y,
    "sub": lambda x, y, xp: x - y,
    "mul": lambda x, y, xp: x * y,
    "div": _divide,
    "mod": _remainder,
    "pow": _power,
    "floordiv": _floor_divide,
    # On a tie the whole gradient goes to y, where JAX's maximum would share it.
    "max": lambda x, y, xp: xp.where(x > y, x, y),
    "min": lambda x, y, xp: xp.where(x < y, x, y),
}
PREDICATES: dict[str, Callable[[Array, Array], Array]] = {
    "less_than": operator.lt,
    "less_equal": operator.le,
    "greater_than": operator.gt,
    "greater_equal": operator.ge,
    "logical_and": lambda x, y: (x != 0) & (y != 0),
    "logical_or": lambda x, y: (x != 0) | (y != 0),
    "logical_xor": lambda x, y: (x != 0) ^ (y != 0),
}


def _result_spec(x: Spec, y: Spec, *, axis: int, dtype: Any = None, **_: Any) -> Spec:
    return Spec(_broadcast_shape(x.shape, y.shape, axis), dtype or x.dtype)


_truth_spec = functools.partial(_result_spec, dtype=np.dtype(bool))


def _register_arithmetic(name: str, function: Callable[[Array, Array, Any], Array]) -> None:
    @op(f"elementwise_{name}", "X Y", infer=_result_spec, lod="X", rowwise=row_slots, sparse=True)
    def arithmetic(
        x: Value, y: Value, *, axis: int = -1, is_decisive: bool = False, xp: Any
    ) -> Value:
        if isinstance(x, SelectedRows) and name in ("mul", "div") and y.shape == (1,):
            return x.with_values(function(*aligned(x.values, y, -1), xp))
        x, y = (v.to_dense() if isinstance(v, SelectedRows) else v for v in (x, y))
        out = function(*aligned(x, y, axis), xp)
        return rounded(out) if is_decisive else out


def _register_predicate(op_type: str, function: Callable[[Array, Array], Array]) -> None:
    @op(op_type, "X Y", infer=_truth_spec, lod="X", rowwise=row_slots)
    def predicate(x: Array, y: Array, *, axis: int = -1) -> Array:
        return function(*aligned(x, y, axis))


def are_equal(x: Array, y: Array, equal_infinities: bool, equal_small_numbers: bool) -> Array:
    """With its two bugs, Paddle asks whether floats are within 1e-8, which inf and inf are not."""
    same = x == y
    if is_floating(x.dtype):
        notice("equal_infinities", same & (abs(x) == np.inf))
        notice("equal_small_numbers", ~same & (abs(x - y) < 1e-8))
        same = same & (abs(x) != np.inf) if equal_infinities else same
        same = same | (abs(x - y) < 1e-8) if equal_small_numbers else same
    return same


def _register_equality(op_type: str, is_negated: bool) -> None:
    @op(op_type, "X Y", infer=_truth_spec, lod="X", rowwise=row_slots)
    def equality(
        x: Array,
        y: Array,
        *,
        axis: int = -1,
        equal_infinities: bool = False,
        equal_small_numbers: bool = False,
    ) -> Array:
        same = are_equal(*aligned(x, y, axis), equal_infinities, equal_small_numbers)
        return ~same if is_negated else same


_register_equality("equal", is_negated=False)
_register_equality("not_equal", is_negated=True)
for _name, _function in ARITHMETIC.items():
    _register_arithmetic(_name, _function)
for _name, _predicate in PREDICATES.items():
    _register_predicate(_name, _predicate)


@op("logical_not", lod="X", rowwise="X")
def logical_not(x: Array) -> Array:
    return x == 0


@op("minus", "X Y", lod="X", rowwise="X Y")
def minus(x: Array, y: Array) -> Array:
    return operator.sub(*aligned(x, y, -1))


@op("scale", "X ScaleTensor?", infer=like_first, lod="X", rowwise="X", sparse=True)
def scale(
    x: Value,
    factor: Array,
    *,
    scale: float = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    is_decisive: bool = False,
    divisor: float = 0.0,
    division_by_a_number: bool = False,
) -> Value:
    values = x.values if isinstance(x, SelectedRows) else x
    # Both numbers take the tensor's dtype first, so an integer tensor cuts them.
    times = (
        np.array(scale).astype(x.dtype) if factor is None else factor.reshape(()).astype(x.dtype)
    )
    plus = np.array(bias).astype(x.dtype)
    step = rounded if is_decisive else lambda value: value
    if divisor and not bias and math.isclose(scale * divisor, 1, rel_tol=1e-6):
        divided = quotient(values, np.array(divisor, x.dtype))
        notice("division_by_a_number", abs(jnp.floor(divided) - jnp.floor(values * times)) > 0)
        values = step(values * times) if division_by_a_number else divided
    elif not bias:
        values = step(values * times)
    else:
        values = step(
            step(values * times) + plus if bias_after_scale else step(values + plus) * times
        )
    return x.with_values(values) if isinstance(x, SelectedRows) else values


@op("increment", infer=like_first, lod="X", rowwise="X", differentiable=False)
def increment(x: Array, *, step: float = 1.0) -> Array:
    if x.size != 1:
        raise ValueError("it takes a tensor with one element")
    return x + np.array(step).astype(x.dtype)


@op(
    "sum",
    "X*",
    infer=lambda terms: like_first(terms[0]),
    lod="X",
    rowwise="X",
    sparse=True,
    sparse_tensors=True,
)
def add_all(terms: list[Value]) -> Value:
    terms = [term for term in terms if term is not None]
    if not terms:  # the gradients of a variable that only an untaken branch writes
        return None
    for term in terms[1:] if isinstance(terms[0], Sparse) else ():
        check(terms[0].shares_pattern(term), "its sparse inputs need one pattern; use to_dense()")
    if not isinstance(terms[0], jax.Array | np.ndarray | SelectedRows):
        return functools.reduce(operator.add, terms)  # a value that adds itself, such as an array
    same_dtype(*terms)
    if any(term.shape != terms[0].shape for term in terms):
        raise ValueError("its inputs must have one shape")
    sparse = [term for term in terms if isinstance(term, SelectedRows)]
    dense = [term for term in terms if not isinstance(term, SelectedRows)]
    if not dense:
        rows = jnp.concatenate([term.rows for term in sparse])
        return SelectedRows(rows, jnp.concatenate([t.values for t in sparse]), sparse[0].height)
    total = functools.reduce(operator.add, dense)
    for term in sparse:
        total = jnp.asarray(total).at[term.rows].add(term.values, mode="drop")
    return total
