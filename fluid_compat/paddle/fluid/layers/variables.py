"""Layers that declare, fill and copy variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....graph import Variable
from ....graph.constants import array_attrs
from ....graph.variable import static_shape
from ....values import VarType, numpy_dtype, var_type
from ..initializer import Constant, Initializer
from ..layer_helper import LayerHelper, apply_op
from ..param_attr import ParamAttr
from ._arguments import invalid, shape_arguments

__all__ = [
    "assign",
    "autoincreased_step_counter",
    "cast",
    "create_global_var",
    "create_parameter",
    "create_tensor",
    "data",
    "fill_constant",
    "fill_constant_batch_size_like",
    "full_like",
    "increment",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def declare_input(name: str, shape: Any, dtype: Any, lod_level: int, **options: Any) -> Variable:
    name = name.decode() if isinstance(name, bytes) else name
    if not isinstance(name, str) or not isinstance(shape, list | tuple):
        raise invalid("data takes a name, then a shape as a list or a tuple", TypeError)
    return LayerHelper("data", name=name).create_global_variable(
        name=name, shape=shape, dtype=dtype, lod_level=lod_level, is_data=True, **options
    )


def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: Any = "float32",
    lod_level: int = 0,
    type: VarType = VarType.LOD_TENSOR,
    stop_gradient: bool = True,
) -> Variable:
    """An input. A batch size goes in front unless a size is already free; feeds are not checked."""
    if (
        append_batch_size
        and isinstance(shape, list | tuple)
        and min(static_shape(shape), default=0) >= 0
    ):
        shape = [-1, *shape]
    return declare_input(name, shape, dtype, lod_level, type=type, stop_gradient=stop_gradient)


def create_tensor(dtype: Any, name: str | None = None, persistable: bool = False) -> Variable:
    """A variable with no value yet."""
    helper = LayerHelper("create_tensor", name=name)
    return helper.create_variable(name=helper.name, dtype=dtype, persistable=persistable)


def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Variable:
    """A trainable parameter."""
    attr = ParamAttr(name=name) if attr is None else attr
    helper = LayerHelper("create_parameter", name=name)
    return helper.create_parameter(attr, shape, dtype, is_bias, default_initializer)


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: Any,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Variable:
    """A variable of block 0, which the start-up program fills with `value`."""
    helper = LayerHelper("global_var", name=name)
    var = helper.create_global_variable(
        persistable, dtype=dtype, shape=shape, name=name, stop_gradient=True
    )
    helper.set_variable_initializer(var, Constant(float(value), force_cpu))
    return var


def _value_attrs(value: Any, dtype: Any) -> dict[str, Any]:
    number = np.asarray(value).item()
    exact = int(number) if numpy_dtype(dtype) in (np.int32, np.int64) else float(number)
    return {"str_value": str(exact), "value": float(number)}


def fill_constant(
    shape: Any, dtype: Any, value: Any, force_cpu: bool = False, out: Variable | None = None
) -> Variable:
    """A tensor whose elements are all `value`."""
    helper = LayerHelper("fill_constant")
    inputs, attrs = shape_arguments(shape)
    if isinstance(value, Variable):
        inputs["ValueTensor"] = value
    else:
        attrs.update(_value_attrs(value, dtype))
    out = out or helper.create_variable_for_type_inference(dtype)
    helper.append_op(
        "fill_constant", inputs, {"Out": out}, {**attrs, "dtype": out.dtype, "force_cpu": force_cpu}
    )
    out.stop_gradient = True
    return out


def fill_constant_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: Any,
    value: float,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Variable:
    """As `fill_constant`, with one size taken from `input` when the program runs."""
    attrs = {"shape": shape, "dtype": var_type(dtype), **_value_attrs(value, dtype)}
    attrs.update(input_dim_idx=input_dim_idx, output_dim_idx=output_dim_idx, force_cpu=force_cpu)
    inputs = {"Input": input}
    return apply_op("fill_constant_batch_size_like", inputs, attrs, outputs="Out!", dtype=dtype)


def ones(shape: Any, dtype: Any, force_cpu: bool = False) -> Variable:
    """A tensor of ones."""
    return fill_constant(shape, dtype, 1.0, force_cpu)


def zeros(shape: Any, dtype: Any, force_cpu: bool = False) -> Variable:
    """A tensor of zeros."""
    return fill_constant(shape, dtype, 0.0, force_cpu)


def ones_like(x: Variable, out: Variable | None = None) -> Variable:
    """Ones, in the shape and dtype of `x`."""
    return LayerHelper("ones_like").apply("fill_any_like", {"X": x}, {"value": 1.0}, Out=out)


def zeros_like(x: Variable, out: Variable | None = None) -> Variable:
    """Zeros, in the shape and dtype of `x`."""
    out = LayerHelper("zeros_like").apply("fill_zeros_like", {"X": x}, Out=out)
    out.stop_gradient = True
    return out


def full_like(
    input: Variable,
    fill_value: float,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """`fill_value`, in the shape of `input`."""
    attrs = {"value": fill_value, "dtype": var_type(dtype or "float32")}
    out = LayerHelper("full_like", name=name).apply("fill_any_like", {"X": input}, attrs, Out=out)
    out.stop_gradient = stop_gradient
    return out


def assign(input: Any, output: Variable | None = None) -> Variable:
    """A copy of a Variable or an array, in `output` if it is given."""
    helper = LayerHelper("assign")
    if isinstance(input, Variable):
        return helper.apply("assign", {"X": input}, Out=output)
    array = np.asarray(input)
    if array.dtype.kind not in "biuf":
        raise invalid(f"assign takes a Variable or an array, not {input!r:.60}", TypeError)
    return helper.apply("assign_value", {}, array_attrs(array), dtype=array.dtype, Out=output)


def cast(x: Variable, dtype: Any) -> Variable:
    """`x` in another dtype. Floats become integers by dropping the fraction."""
    helper = LayerHelper("cast")
    x = helper.to_variable(x)
    attrs = {"in_dtype": x.dtype, "out_dtype": var_type(dtype)}
    return helper.apply("cast", {"X": x}, attrs, dtype=dtype)


def increment(x: Variable, value: float = 1.0, in_place: bool = True) -> Variable:
    """Add a number to a tensor of one element."""
    return apply_op("increment", {"X": x}, {"step": value}, Out=x if in_place else None)


def autoincreased_step_counter(
    counter_name: str | None = None, begin: int = 1, step: int = 1
) -> Variable:
    """A counter that every run of the program advances, before anything else."""
    helper = LayerHelper("global_step_counter")
    counter, is_new = helper.create_or_get_global_variable(
        counter_name or "@STEP_COUNTER@",
        dtype="int64",
        shape=[1],
        persistable=True,
        belong_to_optimizer=True,
        stop_gradient=True,
    )
    if is_new:
        helper.set_variable_initializer(counter, Constant(begin - 1, force_cpu=True))
        block = helper.main_program.global_block()
        block._prepend_op("increment", {"X": counter}, {"Out": counter}, {"step": step})
    return counter
