"""Arguments that may be numbers, Variables, or lists of both."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....errors import located, user_origin
from ....graph import Variable
from ..layer_helper import LayerHelper


def invalid(message: str, kind: type[Exception] = ValueError) -> Exception:
    """An error about a layer's argument, with the user's line."""
    return kind(located(message, user_origin()))


def has_variable(values: Any) -> bool:
    return isinstance(values, list | tuple) and any(isinstance(v, Variable) for v in values)


def static_sizes(values: Sequence[Any]) -> list[int]:
    """The attribute beside a list of size tensors, which has -1 for each Variable."""
    return [-1 if isinstance(value, Variable) else int(value) for value in values]


def size_tensors(
    helper: LayerHelper, values: Sequence[Any], dtype: str = "int32"
) -> list[Variable]:
    """Each size as a tensor of one integer. The numbers become constants of this layer."""
    from .variables import fill_constant

    tensors = []
    for value in values:
        if not isinstance(value, Variable):
            out = helper.create_variable_for_type_inference(dtype)
            value = fill_constant([1], dtype, value, force_cpu=True, out=out)
        value.stop_gradient = True
        tensors.append(value)
    return tensors


def shape_arguments(shape: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs and attributes of an op that takes ShapeTensor, ShapeTensorList or `shape`."""
    from .variables import cast, fill_constant

    def int32(value: Any) -> Any:
        if not isinstance(value, Variable):
            return fill_constant([1], "int32", value, force_cpu=True)
        value.stop_gradient = True
        return cast(value, "int32") if value.spec.dtype == "int64" else value

    if isinstance(shape, Variable):
        return {"ShapeTensor": int32(shape)}, {}
    if not hasattr(shape, "__iter__"):
        raise invalid(f"a shape is a list, a tuple or a Variable, not {shape!r}", TypeError)
    if not has_variable(shape):
        return {}, {"shape": static_sizes(shape)}
    return {"ShapeTensorList": [int32(size) for size in shape]}, {"shape": static_sizes(shape)}


class _Default(int):
    """Equals an argument's default and prints as it, yet tells that the caller passed nothing."""

    text: str

    def __repr__(self) -> str:
        return self.text


def unpassed(value: int) -> Any:
    """A default for an argument that counts only when the caller passes it."""
    default = _Default(value)
    default.text = repr(value)
    return default


def was_passed(value: Any) -> bool:
    return not isinstance(value, _Default)
