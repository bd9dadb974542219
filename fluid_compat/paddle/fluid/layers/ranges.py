"""Tensors made by a rule: evenly spaced numbers, one number, the identity matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import bugs
from ....graph import Variable
from ....values import var_type
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid
from .reshaping import stack
from .variables import cast, fill_constant

__all__ = ["full", "arange", "eye", "linspace", "range"]


def _scalar(value: Any, dtype: Any) -> Variable:
    if not isinstance(value, Variable):
        return fill_constant([1], dtype, value)
    return value if value.dtype == var_type(dtype) else cast(value, dtype)


def range(start: Any, end: Any, step: Any, dtype: Any) -> Variable:
    """The numbers from `start` up to but without `end`."""
    helper = LayerHelper("range")
    inputs = dict(zip(("Start", "End", "Step"), (_scalar(v, dtype) for v in (start, end, step))))
    return helper.apply("range", inputs, outputs="Out!")


def arange(start: Any, end: Any, step: Any = 1, dtype: Any = None, name: Any = None) -> Variable:
    """As `range`, in float32 by default."""
    return range(start, end, step, dtype or "float32")


def linspace(start: Any, stop: Any, num: Any, dtype: Any) -> Variable:
    """`num` evenly spaced numbers, from `start` to `stop`."""
    ends = {"Start": _scalar(start, dtype), "Stop": _scalar(stop, dtype)}
    return apply_op("linspace", {**ends, "Num": _scalar(num, "int32")})


def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sequence[int] | None = None,
    dtype: Any = "float32",
) -> Variable:
    """An identity matrix, or a batch of them."""
    if min(batch_shape or [1]) < 1:
        raise invalid(f"each size of batch_shape must be at least 1, but it is {batch_shape}")
    attrs = {"num_rows": num_rows, "num_columns": num_rows if num_columns is None else num_columns}
    out = apply_op("eye", {}, {**attrs, "dtype": var_type(dtype)}, outputs="Out!", dtype=dtype)
    for size in reversed(batch_shape or ()):
        out = stack([out] * size)
    return out


def full(
    shape: Any,
    fill_value: Any,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """A tensor whose elements are all `fill_value`."""
    helper, dtype = LayerHelper("full", name=name), dtype or "float32"
    out = out or helper.create_variable_for_type_inference(dtype)
    fill_constant(shape, dtype, fill_value, out=out)
    out.stop_gradient = stop_gradient or bugs.met("full_stop_gradient")
    return out
