"""Casts, and the dtype that mixed operands are given."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...errors import located, user_origin
from ...graph import Variable
from ...values import is_floating, numpy_dtype, var_type
from .dispatch import Operand, apply, block_for, dtype_of, operand
from .eager import Tensor, as_array
from .mode import dtype_or_default

NUMBERS = (int, float, complex, np.number, np.bool_)


def cast(x: Operand, dtype: Any) -> Operand:
    """The tensor in another dtype."""
    x, dtype = operand(x), numpy_dtype(dtype)
    if dtype_of(x) == dtype:
        return x
    return apply("cast", {"X": x}, in_dtype=int(x.dtype), out_dtype=int(var_type(dtype)))


def floating(x: Operand) -> Operand:
    """The tensor, cast to the default float if it holds integers or booleans."""
    x = operand(x)
    return x if is_floating(dtype_of(x)) else cast(x, dtype_or_default(None))


def _kind(dtype: np.dtype) -> int:
    """Boolean, integer, float and complex, in the order in which they absorb each other."""
    return {"b": 0, "i": 1, "u": 1, "c": 3}.get(dtype.kind, 2)


def _strength(value: Any) -> int:
    """A weaker operand takes a stronger one's dtype, unless it is of a higher kind."""
    if isinstance(value, Variable):
        return 3
    return 0 if isinstance(value, NUMBERS) else 2 if value.ndim else 1


def _common_dtype(values: list[Any]) -> np.dtype:
    def own(value: Any) -> np.dtype:
        if isinstance(value, NUMBERS):
            return as_array(value.item() if isinstance(value, np.generic) else value).dtype
        return value.dtype if isinstance(value, np.ndarray) else dtype_of(value)

    top = max(map(_strength, values))
    leading = list(dict.fromkeys(own(value) for value in values if _strength(value) == top))
    if len(leading) > 1 and top > 1 and not all(map(is_floating, leading)):
        message = f"cannot mix {' and '.join(map(str, leading))} tensors; convert one with astype"
        raise TypeError(located(message, user_origin()))
    dtype = functools.reduce(_promoted, leading)
    higher = [own(value) for value in values if _kind(own(value)) > _kind(dtype)]
    return functools.reduce(_promoted, higher, dtype)


def _promoted(first: np.dtype, second: np.dtype) -> np.dtype:
    return np.dtype(jnp.promote_types(first, second))


def promoted(*values: Any) -> list[Operand]:
    """Tensors, Variables, arrays and numbers as operands of one dtype."""
    block = block_for(*values)
    held = [v if isinstance(v, (Tensor, Variable, *NUMBERS)) else as_array(v) for v in values]
    dtype = _common_dtype(held)
    # Against a tensor with axes, a number can be `[1]` from the start, as ops need it.
    shape = (1,) if any(getattr(value, "ndim", 0) for value in held) else ()

    def converted(value: Any) -> Operand:
        if isinstance(value, NUMBERS):
            value = np.array(value, dtype).reshape(shape)
        elif block is not None and not isinstance(value, Variable):
            value = np.asarray(value, dtype)
        return cast(operand(value, block), dtype)

    return [converted(value) for value in held]
