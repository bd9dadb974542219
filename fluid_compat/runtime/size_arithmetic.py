"""Folding `layers.shape`, and what is computed from it, where sizes are symbols."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..ops.base.checks import collecting
from ..ops.base.computation import Forward, Known
from ..values import Value, is_floating, numpy_dtype

# These only move the elements of their first slot.
MOVING = frozenset(
    """assign concat gather reshape reshape2 slice split squeeze2 stack strided_slice unsqueeze2
    unstack""".split()  # noqa: SIM905
)


def _quotient(size: Any, divisor: Any) -> Any:
    """Ops differ on negative numbers. A symbol that may be negative raises here."""
    return size // divisor if size >= 0 and divisor > 0 else None


BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "elementwise_add": lambda a, b: a + b,
    "elementwise_sub": lambda a, b: a - b,
    "elementwise_mul": lambda a, b: a * b,
    "elementwise_div": _quotient,
    "elementwise_floordiv": _quotient,
    "elementwise_max": jax.core.max_dim,
    "elementwise_min": jax.core.min_dim,
}


def _objects(sizes: Any) -> np.ndarray:
    return np.fromiter(sizes, object)


def _moved(op: Forward, inputs: list[Known]) -> list[Value] | None:
    """Run the op on the elements' positions, and look the results up."""
    count = op.input_counts[0]
    if any(each.is_symbolic for each in inputs[count:]):
        return None
    sizes: list[Any] = []
    positions = []
    for each in inputs[:count]:
        positions.append(len(sizes) + np.arange(each.array.size).reshape(each.array.shape))
        sizes += each.array.ravel().tolist()
    with jax.ensure_compile_time_eval(), collecting() as flags:
        outputs = op([*positions, *(each.array for each in inputs[count:])], None, np)
        if not all(flag.passed for flag in flags):
            return None
    table, dtype = _objects(sizes), inputs[0].dtype
    return [None if at is None else Known(table[np.asarray(at)], dtype) for at in outputs]


def _computed(name: str, attrs: dict[str, Any], x: np.ndarray, *others: np.ndarray) -> Any:
    if name in BINARY and x.ndim == others[0].ndim == 1:
        sizes = np.frompyfunc(BINARY[name], 2, 1)(x, others[0])
        return None if any(size is None for size in sizes) else sizes
    if name == "scale" and not others and attrs["scale"] % 1 == attrs["bias"] % 1 == 0:
        scale, bias = int(attrs["scale"]), int(attrs["bias"])
        return x * scale + bias if attrs["bias_after_scale"] else (x + bias) * scale
    if name == "increment" and attrs["step"] % 1 == 0:
        return x + int(attrs["step"])
    return _objects([math.prod(x)]) if name == "reduce_prod" and x.ndim == 1 else None


def folded_sizes(op: Forward, inputs: list[Value]) -> list[Value] | None:
    """The op's outputs as Known values, or None if it must be traced."""
    name, attrs = op.name.removesuffix("_2x"), dict(op.attrs)
    if name in ("shape", "size"):
        shape = (inputs[0].array if isinstance(inputs[0], Known) else inputs[0]).shape
        sizes, dtype = (shape, np.int32) if name == "shape" else ([math.prod(shape)], np.int64)
        return [Known(_objects(sizes), dtype)]
    if op.fingerprint() is None or not all(isinstance(value, Known) for value in inputs):
        return None
    if name in MOVING:
        return _moved(op, inputs)
    if name == "cast":
        wanted = numpy_dtype(attrs["out_dtype"])
        return [Known(inputs[0].array, wanted)] if wanted in (np.int32, np.int64) else None
    if any(is_floating(each.dtype) for each in inputs):
        return None
    found = _computed(name, attrs, *(each.array.astype(object) for each in inputs))
    return None if found is None else [Known(found, inputs[0].dtype)]
