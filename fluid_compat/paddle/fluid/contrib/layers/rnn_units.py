"""Stacked and bidirectional LSTMs and GRUs over padded batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..... import bugs
from .....graph import Variable
from ... import layers
from ...layers._arguments import invalid
from ...layers._gated_units import Activation, BasicGRUUnit, BasicLSTMUnit, blend, suffixed
from ...layers.rnn import backwards, step_mask, swap_batch_and_time
from ...layers.utils import flatten

__all__ = ["BasicGRUUnit", "BasicLSTMUnit", "basic_gru", "basic_lstm"]


def _one_direction(
    units: Sequence[Any],
    steps: Variable,
    mask: Variable | None,
    starts: Sequence[Sequence[Variable]],
    drop: Callable[[Variable], Variable],
) -> tuple[Variable, list[list[Variable]]]:
    """The top layer's outputs, and each layer's last states."""
    loop = layers.StaticRNN()
    with loop.step():
        x = loop.step_input(steps)
        alive = None if mask is None else loop.step_input(mask)
        for unit, start in zip(units, starts):
            before = [loop.memory(state) for state in start]
            after = flatten(unit(x, *before))
            if alive is not None:
                after = [blend(alive, new, old) for new, old in zip(after, before)]
            for old, new in zip(before, after):
                loop.update_memory(old, new)
            loop.output(*after)
            x = drop(after[0])
        loop.output(x)
    *history, outputs = loop()
    return outputs, layers.utils.pack_sequence_as(starts, [states[-1] for states in history])


def _stacked(
    unit: Callable[[str, Any, Any], Any],
    inits: Sequence[Variable | None],
    dropout: str,
    input: Variable,
    hidden_size: int,
    num_layers: int,
    sequence_length: Variable | None,
    dropout_prob: float | None,
    bidirectional: bool,
    batch_first: bool,
    param_attr: Any,
    bias_attr: Any,
    dtype: Any,
    name: str,
) -> tuple[Variable, ...]:
    """The outputs, then each kind of state as `[layers * directions, batch, hidden]`."""
    directions = [("layers", "fw"), ("reverse_layers", "bw")][: 1 + bool(bidirectional)]
    steps = swap_batch_and_time(input) if batch_first else input
    mask = None if sequence_length is None else step_mask(sequence_length, steps, dtype)
    grid = [num_layers, len(directions), -1, hidden_size]
    grids = [None if init is None else layers.reshape(init, grid) for init in inits]

    def start(given: Variable | None, layer: int, direction: int) -> Variable:
        if given is None:
            return layers.fill_constant_batch_size_like(steps, grid[2:], dtype, 0.0, 1)
        return given[layer, direction]

    def drop(x: Variable) -> Variable:
        if not dropout_prob:
            return x
        return layers.dropout(x, dropout_prob, dropout_implementation=dropout)

    outputs, lasts = [], []
    for direction, (scope, tag) in enumerate(directions):
        units = [
            unit(
                f"{name}_{scope}_{layer}",
                suffixed(param_attr, f"_{tag}_w_{layer}"),
                suffixed(bias_attr, f"_{tag}_b_{layer}"),
            )
            for layer in range(num_layers)
        ]
        starts = [[start(g, layer, direction) for g in grids] for layer in range(num_layers)]
        if direction:
            steps, mask = backwards(steps), None if mask is None else backwards(mask)
        output, last = _one_direction(units, steps, mask, starts, drop)
        outputs.append(backwards(output) if direction else output)
        lasts.append(last)
    output = layers.concat(outputs, axis=2) if bidirectional else outputs[0]
    by_layer = [states for layer in zip(*lasts) for states in layer]
    shape = [len(by_layer), -1, hidden_size]
    finals = [layers.reshape(layers.concat(list(kind)), shape) for kind in zip(*by_layer)]
    return (swap_batch_and_time(output) if batch_first else output, *finals)


def basic_gru(
    input: Variable,
    init_hidden: Variable | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Variable | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: Any = None,
    bias_attr: Any = None,
    gate_activation: Activation = None,
    activation: Activation = None,
    dtype: Any = "float32",
    name: str = "basic_gru",
) -> tuple[Variable, ...]:
    """A GRU's outputs and last hidden states. Each direction is a stack of its own."""

    def unit(scope: str, weight: Any, bias: Any) -> BasicGRUUnit:
        return BasicGRUUnit(scope, hidden_size, weight, bias, gate_activation, activation, dtype)

    sizes = (hidden_size, num_layers, sequence_length, dropout_prob, bidirectional, batch_first)
    options = (*sizes, param_attr, bias_attr, dtype, name)
    return _stacked(unit, [init_hidden], "downgrade_in_infer", input, *options)


def basic_lstm(
    input: Variable,
    init_hidden: Variable | None,
    init_cell: Variable | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Variable | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: Any = None,
    bias_attr: Any = None,
    gate_activation: Activation = None,
    activation: Activation = None,
    forget_bias: float = 1.0,
    dtype: Any = "float32",
    name: str = "basic_lstm",
) -> tuple[Variable, ...]:
    """An LSTM's outputs, last hidden states and last cells. Each direction is its own stack."""
    if init_hidden is not None and init_cell is None:
        raise invalid("basic_lstm needs init_cell along with init_hidden")

    def unit(scope: str, weight: Any, bias: Any) -> BasicLSTMUnit:
        gates = (gate_activation, activation, forget_bias)
        return BasicLSTMUnit(scope, hidden_size, weight, bias, *gates, dtype)

    if init_hidden is None and init_cell is not None:
        bugs.met("basic_lstm_initial_cell")
    inits = [init_hidden, None if init_hidden is None else init_cell]
    sizes = (hidden_size, num_layers, sequence_length, dropout_prob, bidirectional, batch_first)
    options = (*sizes, param_attr, bias_attr, dtype, name)
    return _stacked(unit, inits, "upscale_in_train", input, *options)
