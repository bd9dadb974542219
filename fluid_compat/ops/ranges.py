"""Ops that count: evenly spaced numbers and the identity matrix."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, is_floating, numpy_dtype
from .base import notice, op, same_dtype
from .creation import FP32


def _vector_spec(first: Spec, *_: Any) -> Spec:
    return first.with_shape([-1])


@op("range", "Start End Step", infer=_vector_spec, static="Start End Step")
def count_up(start: Array, end: Array, step: Array, *, range_drift: bool = False, xp: Any) -> Array:
    same_dtype(start, end, step)
    start, end, step = (value.reshape(()) for value in (start, end, step))
    if step == 0 or (start != end and (start < end) != (step > 0)):
        raise ValueError(f"steps of {step} never lead from {start} to {end}")
    if not is_floating(start.dtype):
        return xp.arange(int(start), int(end), int(step), dtype=start.dtype)
    steps = np.full(math.ceil(abs((end - start) / step)), step)
    steps[:1] = start
    summed = np.cumsum(steps, dtype=start.dtype)
    exact = (float(start) + np.arange(len(steps)) * float(step)).astype(start.dtype)
    notice("range_drift", abs(summed - exact) > 1e-5 * abs(end - start))
    return xp.asarray(summed if range_drift else exact)


@op("linspace", "Start Stop Num", infer=_vector_spec, static="Num")
def linspace(start: Array, stop: Array, num: Array) -> Array:
    same_dtype(start, stop)
    if num.item() < 1:
        raise ValueError(f"num must be at least 1, not {num.item()}")
    return jnp.linspace(start.reshape(()), stop.reshape(()), int(num.item()), dtype=start.dtype)


@op("eye", "")
def eye(*, num_rows: int, num_columns: int = -1, dtype: int = FP32, xp: Any) -> Array:
    columns = num_rows if num_columns == -1 else num_columns
    if min(num_rows, columns) < 0:
        raise ValueError(f"it cannot make a matrix of {num_rows} rows and {columns} columns")
    return xp.eye(num_rows, columns, dtype=numpy_dtype(dtype))
