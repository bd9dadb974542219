"""Cells, and the loop that runs one over padded batches. Any layer can be imported from here."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from ....graph import Variable
from .. import layers
from ._arguments import invalid
from ._gated_units import Activation, BasicGRUUnit, BasicLSTMUnit, blend
from ._paths import every_layer
from .loops import StaticRNN
from .utils import assert_same_structure, flatten, is_sequence, map_structure, pack_sequence_as

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "rnn"]
__getattr__ = every_layer(__name__)


class _Shape:
    """A shape as one leaf of a nest."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = list(sizes) if sizes[0] == -1 else [-1, *sizes]


def _shape_leaves(nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _shape_leaves(child) for key, child in nest.items()}
    if not is_sequence(nest) or not nest:
        raise invalid(f"a state's shape is a list of sizes, not {nest!r:.60}", TypeError)
    if all(isinstance(size, Integral) for size in nest):
        return _Shape(nest)
    children = [_shape_leaves(child) for child in nest]
    return type(nest)(*children) if hasattr(nest, "_fields") else type(nest)(children)


class RNNCell:
    """One step of a recurrence. A subclass defines `call`, and `state_shape` for zero states."""

    def call(self, inputs: Any, states: Any, **kwargs: Any) -> Any:
        """This step's outputs and the next states. All are Variables or nests of them."""
        raise NotImplementedError(f"{type(self).__name__} must define call()")

    def __call__(self, inputs: Any, states: Any, **kwargs: Any) -> Any:
        return self.call(inputs, states, **kwargs)

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = "float32",
        init_value: float = 0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Constant states, with the batch size of `batch_ref`."""
        shapes = _shape_leaves(self.state_shape if shape is None else shape)
        try:
            dtypes = flatten(self.state_dtype if dtype is None else dtype)
        except NotImplementedError:
            dtypes = ["float32"]
        return map_structure(
            lambda leaf, kind: layers.fill_constant_batch_size_like(
                flatten(batch_ref)[0], leaf.sizes, kind, init_value, batch_dim_idx
            ),
            shapes,
            dtypes * len(flatten(shapes)) if len(dtypes) == 1 else dtypes,
        )

    @property
    def state_shape(self) -> Any:
        """Each state's shape, without the batch."""
        raise NotImplementedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Any:
        """Each state's dtype, or one for all."""
        raise NotImplementedError(f"{type(self).__name__} must define state_dtype")


class GRUCell(RNNCell):
    """A GRU, whose state is its output."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        dtype: Any = "float32",
        name: str = "GRUCell",
    ) -> None:
        self.hidden_size = hidden_size
        self.gru_unit = BasicGRUUnit(
            name, hidden_size, param_attr, bias_attr, gate_activation, activation, dtype
        )

    def call(self, inputs: Variable, states: Variable) -> Any:  # type: ignore[override]
        hidden = self.gru_unit(inputs, states)
        return hidden, hidden

    @property
    def state_shape(self) -> list[int]:
        return [self.hidden_size]


class LSTMCell(RNNCell):
    """An LSTM, whose states are `[hidden, cell]`."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        forget_bias: float = 1.0,
        dtype: Any = "float32",
        name: str = "LSTMCell",
    ) -> None:
        self.hidden_size = hidden_size
        options = (param_attr, bias_attr, gate_activation, activation, forget_bias, dtype)
        self.lstm_unit = BasicLSTMUnit(name, hidden_size, *options)

    def call(self, inputs: Variable, states: Sequence[Variable]) -> Any:  # type: ignore[override]
        if not is_sequence(states) or len(states) != 2:
            raise invalid("the states of an LSTMCell are [hidden, cell]", TypeError)
        hidden, cell = self.lstm_unit(inputs, *states)
        return hidden, [hidden, cell]

    @property
    def state_shape(self) -> list[list[int]]:
        return [[self.hidden_size], [self.hidden_size]]


def swap_batch_and_time(nest: Any) -> Any:
    """Exchange the first two axes of each Variable."""
    return map_structure(lambda x: layers.transpose(x, [1, 0, *range(2, len(x.shape))]), nest)


def backwards(nest: Any) -> Any:
    """Reverse the first axis of each Variable."""
    return map_structure(lambda x: layers.reverse(x, [0]), nest)


def step_mask(lengths: Variable, steps: Variable, dtype: Any) -> Variable:
    """`[time, batch]`: one where a sequence of the time-major `steps` has not ended."""
    return swap_batch_and_time(layers.sequence_mask(lengths, layers.shape(steps)[0], dtype))


def rnn(
    cell: RNNCell,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Variable | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """A cell's outputs at every step, and its states at the end of each sequence."""
    if initial_states is None:
        initial_states = cell.get_initial_states(inputs, batch_dim_idx=int(time_major))
    steps = inputs if time_major else swap_batch_and_time(inputs)
    masks = []
    if sequence_length is not None:
        masks = [step_mask(sequence_length, flatten(steps)[0], flatten(initial_states)[0].dtype)]
    if is_reverse:
        steps, masks = backwards([steps, masks])
    loop = StaticRNN()
    with loop.step():
        step = map_structure(loop.step_input, steps)
        states = map_structure(loop.memory, initial_states)
        # The cell may change the lists that it is given.
        outputs, new = cell.call(step, map_structure(lambda var: var, states), **kwargs)
        assert_same_structure(states, new)
        if masks:
            alive = loop.step_input(masks[0])
            new = map_structure(lambda now, before: blend(alive, now, before), new, states)
        map_structure(loop.update_memory, states, new)
        loop.output(*flatten([outputs, new]))
    outputs, history = pack_sequence_as([outputs, new], loop.outputs)
    outputs = backwards(outputs) if is_reverse else outputs
    last = map_structure(lambda stacked: stacked[-1], history)
    return (outputs if time_major else swap_batch_and_time(outputs)), last
