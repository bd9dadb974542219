"""One step of an LSTM or a GRU, from dense ops. The cells and `contrib.layers` share them."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from .... import bugs
from ....graph import Parameter, Variable, names
from .. import layers
from ..dygraph.layers import Layer
from ..param_attr import ParamAttr
from ._arguments import invalid

Activation = Callable[[Variable], Variable] | None


def suffixed(attr: Any, suffix: str) -> Any:
    """A copy of a parameter's attributes whose name, if it has one, ends in `suffix`."""
    attr = copy.copy(ParamAttr._to_attr(attr))
    if attr is not False and attr.name:
        attr.name += suffix
    return attr


def blend(mask: Variable, where_one: Variable, where_zero: Variable) -> Variable:
    """Choose by a mask of ones and zeros over the leading axes."""
    return layers.elementwise_sub(
        layers.elementwise_mul(where_one, mask, axis=0),
        layers.elementwise_mul(where_zero, mask - 1, axis=0),
    )


class _Unit(Layer):
    """Makes its parameters at the first call, which shows the input's width."""

    def __init__(
        self, name_scope: str, hidden_size: int, param_attr: Any, bias_attr: Any, dtype: Any
    ) -> None:
        if param_attr is False or bias_attr is False:
            raise invalid(f"{type(self).__name__} needs both its weight and its bias")
        names.generate(name_scope)  # Paddle spends a number here, which later names show
        super().__init__(f"{name_scope}/{type(self).__name__}", dtype)
        # Subclasses read these, the first by Paddle's spelling.
        self._hiden_size, self._param_attr, self._bias_attr = hidden_size, param_attr, bias_attr

    def _weights(self, input: Variable, gates: dict[str, int]) -> list[Parameter]:
        """The weights and then the biases, given each projection's suffix and number of gates."""
        if not self.parameters():
            if input.shape[-1] <= 0:
                raise invalid(f"the input's width must be known, but its shape is {input.shape}")
            rows = input.shape[-1] + self._hiden_size
            for attr, leading in ((self._param_attr, [rows]), (self._bias_attr, [])):
                for suffix, count in gates.items():
                    shape, named = [*leading, count * self._hiden_size], suffixed(attr, suffix)
                    made = self.create_parameter(shape, named, self._dtype, is_bias=not leading)
                    self.add_parameter(suffix + ("_weight" if leading else "_bias"), made)
        return self.parameters()


def _projected(input: Variable, hidden: Variable, weight: Variable, bias: Variable) -> Variable:
    return layers.elementwise_add(layers.matmul(layers.concat([input, hidden], 1), weight), bias)


class BasicLSTMUnit(_Unit):
    """An LSTM step, whose weight has the input, candidate, forget and output gates in order."""

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        forget_bias: float = 1.0,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(name_scope, hidden_size, param_attr, bias_attr, dtype)
        if gate_activation not in (None, layers.sigmoid) or activation not in (None, layers.tanh):
            bugs.met("lstm_cell_activations")
        self._forget_bias = forget_bias

    def forward(
        self, input: Variable, pre_hidden: Variable, pre_cell: Variable
    ) -> tuple[Variable, Variable]:
        """The next hidden state and cell."""
        gates = _projected(input, pre_hidden, *self._weights(input, {"": 4}))
        admit, candidate, forget, emit = layers.split(gates, 4, dim=1)
        kept = pre_cell * layers.sigmoid(forget + float(self._forget_bias))
        cell = kept + layers.sigmoid(admit) * layers.tanh(candidate)
        return layers.tanh(cell) * layers.sigmoid(emit), cell


class BasicGRUUnit(_Unit):
    """A GRU step, with one weight for the reset and update gates and one for the candidate."""

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(name_scope, hidden_size, param_attr, bias_attr, dtype)
        self._gate_activation = gate_activation or layers.sigmoid
        self._activation = activation or layers.tanh

    def forward(self, input: Variable, pre_hidden: Variable) -> Variable:
        """The next hidden state."""
        parameters = self._weights(input, {"_gate": 2, "_candidate": 1})
        gates = self._gate_activation(_projected(input, pre_hidden, *parameters[::2]))
        reset, update = layers.split(gates, 2, dim=1)
        candidate = self._activation(_projected(input, reset * pre_hidden, *parameters[1::2]))
        return update * pre_hidden + (1 - update) * candidate
