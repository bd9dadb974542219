"""Axes, bounds and sizes that an op takes as an attribute, a tensor or a list of tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper
from ._arguments import has_variable, invalid, size_tensors, static_sizes


def listed(value: Any) -> list[Any]:
    """A list of the items of a sequence, of one item, or of none for None."""
    if isinstance(value, Iterable) and not isinstance(value, Variable):
        return list(value)
    return [] if value is None else [value]


def without_gradient(tensor: Variable) -> Variable:
    tensor.stop_gradient = True
    return tensor


def sizes_argument(
    helper: LayerHelper, value: Any, attribute: str, whole: str, pieces: str, dtype: str = "int32"
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs and attributes for `value`. `whole` and `pieces` name the slots for tensors."""
    if isinstance(value, Variable):
        return {whole: without_gradient(value)}, {}
    if not isinstance(value, Iterable):
        raise invalid(f"{attribute} is a list, a tuple or a Variable, not {value!r}", TypeError)
    value = list(value)
    inputs = {pieces: size_tensors(helper, value, dtype)} if has_variable(value) else {}
    return inputs, {attribute: static_sizes(value)}
