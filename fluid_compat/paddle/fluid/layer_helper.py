"""What layers are written with: names, parameters, outputs, bias and activation."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import located, user_origin
from ...graph import Operator, Parameter, Program, Variable, defaults, names
from ...graph.constants import as_variable
from ...ops import lookup
from ...values import VarType, is_floating, numpy_dtype
from .initializer import Constant, Initializer, Xavier
from .param_attr import ParamAttr


class LayerHelper:
    """One use of a layer. Its variables are called `name.w_0`, `name.b_0` and `name.tmp_0`."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        self.layer_type, self.kwargs = layer_type, kwargs
        if kwargs.get("name") is None:
            kwargs["name"] = names.generate(layer_type)
        self.name: str = kwargs["name"]

    @property
    def main_program(self) -> Program:
        return defaults.default_main_program()

    @property
    def startup_program(self) -> Program:
        return defaults.default_startup_program()

    @property
    def param_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("param_attr"))

    @property
    def bias_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("bias_attr"))

    def append_op(self, *args: Any, **options: Any) -> Operator:
        return self.main_program.current_block().append_op(*args, **options)

    def multiple_input(self, input_param_name: str = "input") -> list[Variable]:
        given = self.kwargs.get(input_param_name, [])
        listed = given if isinstance(given, list | tuple) else [given]
        return [self.to_variable(value) for value in listed]

    def input(self, input_param_name: str = "input") -> Variable:
        inputs = self.multiple_input(input_param_name)
        if len(inputs) != 1:
            raise ValueError(f"{self.layer_type} takes one input, not {len(inputs)}")
        return inputs[0]

    def input_dtype(self, input_param_name: str = "input") -> VarType | None:
        dtypes = list(dict.fromkeys(var.dtype for var in self.multiple_input(input_param_name)))
        if len(dtypes) > 1:
            raise ValueError(f"the inputs of {self.layer_type} mix {dtypes[0]} and {dtypes[1]}")
        return dtypes[0] if dtypes else None

    def multiple_param_attr(self, length: int) -> list[Any]:
        attrs = self.param_attr if isinstance(self.param_attr, list) else [self.param_attr]
        if len(attrs) not in (1, length):
            raise ValueError(f"{self.layer_type} has {length} inputs but {len(attrs)} param_attrs")
        return attrs if len(attrs) == length else [copy.deepcopy(attrs[0]) for _ in range(length)]

    def iter_inputs_and_params(self, input_param_name: str = "input") -> Iterator[tuple[Any, Any]]:
        inputs = self.multiple_input(input_param_name)
        return zip(inputs, self.multiple_param_attr(len(inputs)))

    def to_variable(self, value: Any) -> Variable:
        """A Variable as it is, and an array as a constant."""
        if not hasattr(value, "__array__"):
            message = f"{self.layer_type} takes a Variable, not {value!r:.60}"
            raise TypeError(located(message, user_origin()))
        return as_variable(value, self.main_program.current_block())

    def create_parameter(
        self,
        attr: Any,
        shape: Sequence[int],
        dtype: Any,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        stop_gradient: bool = False,
        type: VarType = VarType.LOD_TENSOR,
    ) -> Any:
        """A parameter, or None if `attr` is False."""
        attr = copy.copy(ParamAttr._to_attr(attr))
        if attr is False:
            return None
        attr.name = attr.name or names.generate(f"{self.name}.{'b' if is_bias else 'w'}")
        initializer = copy.copy(attr.initializer) or default_initializer
        if initializer is None and not is_bias and not is_floating(numpy_dtype(dtype)):
            raise TypeError(f"parameter {attr.name!r} is {dtype}, so it needs an initializer")
        attr.initializer = initializer or (Constant(0.0) if is_bias else Xavier())
        return attr._create(self, shape, dtype, type=type)

    def get_parameter(self, name: str) -> Parameter:
        found = self.main_program.global_block().var(name)
        if not isinstance(found, Parameter):
            raise ValueError(f"{name!r} is not a parameter")
        return found

    def create_variable_for_type_inference(
        self, dtype: Any, stop_gradient: bool = False
    ) -> Variable:
        """A new output, whose shape the op will fill in."""
        name = names.generate(f"{self.name}.tmp")
        return self.create_variable(name=name, dtype=dtype, stop_gradient=stop_gradient)

    create_tmp_variable = create_variable_for_type_inference

    def create_variable(self, *args: Any, **options: Any) -> Variable:
        return self.main_program.current_block().create_var(*args, **options)

    def create_global_variable(self, persistable: bool = False, *args: Any, **options: Any) -> Any:
        return self.main_program.global_block().create_var(
            *args, persistable=persistable, **options
        )

    def create_or_get_global_variable(self, name: str, *args: Any, **options: Any) -> Any:
        """The variable, and whether it is new."""
        if self.main_program.global_block().has_var(name):
            return self.main_program.global_block().var(name), False
        return self.create_global_variable(*args, name=name, **options), True

    def set_variable_initializer(self, var: Variable, initializer: Initializer) -> None:
        self.startup_program.global_block().create_var(
            name=var.name,
            type=var.type,
            dtype=var.dtype,
            shape=var.shape,
            persistable=True,
            initializer=initializer,
        )

    def append_bias_op(
        self, input_var: Variable, dim_start: int = 1, dim_end: int | None = None
    ) -> Variable:
        """Add a bias over the given dimensions, unless `bias_attr` is False."""
        shape = input_var.shape[dim_start:dim_end]
        bias = self.create_parameter(self.bias_attr, shape, input_var.dtype, is_bias=True)
        if bias is None:
            return input_var
        return self.apply("elementwise_add", {"X": input_var, "Y": bias}, {"axis": dim_start})

    def append_activation(self, input_var: Variable) -> Variable:
        """Apply the layer's `act`: an op type, or a dict of `type` and attributes."""
        act = self.kwargs.get("act")
        if act is None:
            return input_var
        if not isinstance(act, str | dict):
            message = f"act takes the name of an activation, such as 'relu', not {act!r}"
            raise TypeError(located(message, user_origin()))
        attrs = {"type": act} if isinstance(act, str) else dict(act)
        return self.apply(attrs.pop("type"), {"X": input_var}, attrs)

    def apply(
        self,
        op_type: str,
        inputs: dict[str, Any],
        attrs: dict[str, Any] | None = None,
        outputs: str = "Out",
        dtype: Any = None,
        **given: Any,
    ) -> Any:
        """Append an op, and return its new output, or a tuple if `outputs` names several slots.

        The variables are made, and so numbered, in that order. A slot marked `Slot!` stops
        gradients, and `XShape` is not returned. `Slot=variable` supplies an existing output.
        """
        flat = (v for e in inputs.values() for v in (e if isinstance(e, list | tuple) else [e]))
        dtype = dtype or next((v.dtype for v in flat if isinstance(v, Variable)), "float32")
        made = {}
        for word in outputs.split():
            slot = word.rstrip("!")
            made[slot] = given.pop(slot, None) or self.create_variable_for_type_inference(
                dtype, stop_gradient=word != slot
            )
        self.append_op(op_type, inputs, {**made, **given}, attrs)
        results = tuple(var for slot, var in made.items() if slot != "XShape")
        return results[0] if len(results) == 1 else results


def apply_op(
    op_type: str,
    inputs: dict[str, Any],
    attrs: dict[str, Any] | None = None,
    name: str | None = None,
    outputs: str | None = None,
    **options: Any,
) -> Any:
    """A whole layer that is one op and is named after it. See `LayerHelper.apply`."""
    if outputs is None:
        definition = lookup(op_type)
        outputs = " ".join(slot.name for slot in definition.outputs) if definition else "Out"
    return LayerHelper(op_type, name=name).apply(op_type, inputs, attrs, outputs, **options)
