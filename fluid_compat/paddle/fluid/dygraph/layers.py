"""`Layer`, as the base of a class whose methods build a static graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ....graph import Parameter, Variable, names
from ....values import VarType
from ..._refusing import DYGRAPH, refused_function
from ..layer_helper_base import LayerHelperBase

__all__ = ["Layer"]
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


class Hook:
    """A function that runs before or after `forward`, until it is removed."""

    def __init__(self, function: Callable[..., Any], hooks: list[Hook]) -> None:
        self.function, self._hooks = function, hooks
        hooks.append(self)

    def remove(self) -> None:
        if self in self._hooks:
            self._hooks.remove(self)


class Layer:
    """Holds parameters and other Layers. Calling it appends the ops of its `forward`."""

    def __init__(self, name_scope: str | None = None, dtype: Any = VarType.FP32) -> None:
        if name_scope is None:
            name_scope = _WORD_START.sub("_", type(self).__name__).lower()
        self._full_name = names.generate(name_scope)
        self._helper = LayerHelperBase(self._full_name, self._full_name)
        self._dtype, self._built, self.training = dtype, False, True
        self._pre_hooks: list[Hook] = []
        self._post_hooks: list[Hook] = []

    def full_name(self) -> str:
        """The prefix of its parameters' names."""
        return self._full_name

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Any = None,
        dtype: Any = "float32",
        is_bias: bool = False,
        default_initializer: Any = None,
    ) -> Any:
        """A parameter of the default program. Assigning it to an attribute makes it the Layer's."""
        attr = None if attr == "" else attr
        return self._helper.create_parameter(attr, shape, dtype, is_bias, default_initializer)

    def create_variable(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: Any = None,
        type: VarType = VarType.LOD_TENSOR,
    ) -> Variable:
        """A variable that is named after the Layer."""
        prefix = self._full_name
        name = names.generate(f"{prefix}._generated_var") if name is None else f"{prefix}.{name}"
        return self._helper.create_variable(type, name, dtype=dtype, persistable=persistable)

    def add_parameter(self, name: str, parameter: Parameter) -> Parameter:
        setattr(self, name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: Layer) -> Layer:
        setattr(self, name, sublayer)
        return sublayer

    def _members(self, kind: type) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, kind)}

    def named_sublayers(
        self,
        prefix: str = "",
        include_sublayers: bool = True,
        include_self: bool = False,
        layers_set: set[Layer] | None = None,
    ) -> Iterator[tuple[str, Layer]]:
        """Each Layer below this one, once, with its dotted path."""
        seen = set() if layers_set is None else layers_set
        if self in seen:
            return
        seen.add(self)
        if include_self:
            yield prefix, self
        for name, layer in self._members(Layer).items() if include_sublayers else ():
            yield from layer.named_sublayers(_dotted(prefix, name), True, True, seen)

    def sublayers(self, include_sublayers: bool = True) -> list[Layer]:
        return [layer for _, layer in self.named_sublayers("", include_sublayers)]

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter, once, with its dotted path."""
        paths: dict[Parameter, str] = {}
        for path, layer in self.named_sublayers(prefix, include_sublayers, True):
            for name, parameter in layer._members(Parameter).items():
                paths.setdefault(parameter, _dotted(path, name))
        return ((path, parameter) for parameter, path in paths.items())

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        return [parameter for _, parameter in self.named_parameters("", include_sublayers)]

    def state_dict(
        self,
        destination: dict[str, Parameter] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
    ) -> dict[str, Parameter]:
        """The parameters by path. Their values are in the Scope."""
        found = {} if destination is None else destination
        for path, parameter in self.named_parameters("", include_sublayers):
            found[structured_name_prefix + path] = parameter
        return found

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> Hook:
        """Call `hook(layer, inputs)` before `forward`. A result replaces the inputs."""
        return Hook(hook, self._pre_hooks)

    def register_forward_post_hook(self, hook: Callable[..., Any]) -> Hook:
        """Call `hook(layer, inputs, outputs)` after `forward`. A result replaces the outputs."""
        return Hook(hook, self._post_hooks)

    def _build_once(self, *inputs: Any, **options: Any) -> None:
        """Runs before the first `forward`, for parameters whose shape follows from the inputs."""

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no forward")

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        for hook in list(self._pre_hooks):
            if (changed := hook.function(self, inputs)) is not None:
                inputs = changed if isinstance(changed, tuple) else (changed,)
        if not self._built:
            self._build_once(*inputs, **options)
            self._built = True
        outputs = self.forward(*inputs, **options)
        for hook in list(self._post_hooks):
            if (changed := hook.function(self, inputs, outputs)) is not None:
                outputs = changed
        return outputs


def _dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


# Without dygraph these fail in Paddle too.
for _name in ("backward", "clear_gradients", "eval", "load_dict", "set_dict", "train"):
    setattr(Layer, _name, refused_function(f"Layer.{_name}", DYGRAPH))
