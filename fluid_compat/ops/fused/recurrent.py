"""Recurrent ops joined with the product or the lookup before them, for inference.

The outputs after Hidden and Cell, or before Hidden in `fusion_gru`, are scratch space in Paddle.
They get no value here.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...values import Array, Ragged, Spec, Value
from ..base import op
from ..embedding import lookup_table
from ..recurrent_cells import gru, lstm
from ..sequence_layout import one_per_sequence, rows_at, sequences, totals
from ..sequence_pooling import sequence_softmax
from .dense import ACTIVATIONS, affine

GATES = "activation gate_activation cell_activation candidate_activation"
SHARED: dict[str, Any] = {
    "ragged": "X Ids H0 C0",
    "ignore": "use_seq",  # whether Paddle steps through the sequences in turn or together
    "choices": dict.fromkeys(GATES.split(), tuple(ACTIVATIONS)),
}
SCRATCH = "XX BatchedInput BatchedHidden BatchedCell ReorderedH0 ReorderedC0"


def _states(x: Spec, weight: Spec, gates: int) -> Spec:
    return Spec((x.shape[0], weight.shape[1] // gates), weight.dtype, x.lod_level)


def _projected(x: Value, weight: Array) -> Ragged:
    return sequences(x).with_data(affine(x.filled(0), weight, None))


def _gru_specs(x: Spec, _: Any, weight: Spec, *__: Any, **___: Any) -> Any:
    return *[None] * 4, _states(x, weight, 3)


@op(
    "fusion_gru",
    "X H0? WeightX WeightH Bias?",
    "ReorderedH0 XX BatchedInput BatchedOut Hidden",
    infer=_gru_specs,
    **SHARED,
)
def fusion_gru(
    x: Value,
    h0: Value,
    from_input: Array,
    weight: Array,
    bias: Array,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
    fusion_gru_origin_mode: bool = False,
) -> Any:
    return None, *gru(
        *(_projected(x, from_input), h0, weight, bias),
        activation=activation,
        gate_activation=gate_activation,
        is_reverse=is_reverse,
        origin_mode=origin_mode and not fusion_gru_origin_mode,
    )


def _lstm_specs(x: Spec, _: Spec, weight: Spec, *__: Any, **___: Any) -> tuple[Spec, Spec]:
    return _states(x, weight, 4), _states(x, weight, 4)


@op(
    "fusion_lstm",
    "X WeightX WeightH Bias H0? C0?",
    f"Hidden Cell {SCRATCH} CheckedCell",
    infer=_lstm_specs,
    **SHARED,
)
def fusion_lstm(
    x: Value,
    from_input: Array,
    weight: Array,
    bias: Array,
    h0: Value,
    c0: Value,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Ragged, Ragged]:
    return lstm(
        *(_projected(x, from_input), h0, c0, weight, bias),
        use_peepholes=use_peepholes,
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        cell_activation=cell_activation,
        candidate_activation=candidate_activation,
    )


@op(
    "fused_embedding_fc_lstm",
    "Ids Embeddings WeightH Bias H0? C0?",
    f"Hidden Cell {SCRATCH}",
    infer=_lstm_specs,
    **SHARED,
)
def fused_embedding_fc_lstm(
    ids: Value,
    table: Array,
    weight: Array,
    bias: Array,
    h0: Value,
    c0: Value,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Ragged, Ragged]:
    rows = sequences(ids, "the ids").with_data(lookup_table(table, ids.filled(0)))
    # The table holds the gates' biases already, so only the peepholes count.
    peepholes = jnp.asarray(bias).at[:, : weight.shape[1]].set(0)
    return lstm(
        *(rows, h0, c0, weight, peepholes),
        use_peepholes=use_peepholes,
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        cell_activation=cell_activation,
        candidate_activation=candidate_activation,
    )


@op(
    "attention_lstm",
    "X C0 H0? AttentionWeight AttentionBias? AttentionScalar? AttentionScalarBias? "
    "LSTMWeight LSTMBias",
    "Hidden Cell AttentionedX AttentionFCOut LSTMX LSTMOUT",
    infer=lambda x, *others, **_: _lstm_specs(x, x, others[-2]),
    **SHARED,
)
def attention_lstm(
    x: Value,
    c0: Value,
    h0: Value,
    attention: Array,
    attention_bias: Array,
    sharpness: Array,
    sharpness_bias: Array,
    weight: Array,
    bias: Array,
    *,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Ragged, Ragged]:
    """Each step reads a mean of its whole sequence, weighted by the rows and the last cell."""
    rows, width = sequences(x).filled(0), x.shape[1]
    gate, lengths, owners = ACTIVATIONS[gate_activation], x.lengths(), x.segments()
    own_scores = affine(rows, attention[:width], attention_bias)

    def step(time: Array, state: Any) -> Any:
        (hidden, memory), outputs = state
        scores = jax.nn.relu(own_scores + rows_at(memory @ attention[width:], owners))
        if sharpness is not None:
            scores = jax.nn.relu(affine(scores, sharpness, sharpness_bias))
        context = totals(x, sequence_softmax(x.with_data(scores)).filled(0) * rows)
        gates = affine(jnp.concatenate([hidden, context], 1), weight, bias)
        keep, admit, emit, candidate = jnp.split(gates, 4, 1)
        memory = gate(keep) * memory + gate(admit) * ACTIVATIONS[candidate_activation](candidate)
        new = gate(emit) * ACTIVATIONS[cell_activation](memory), memory
        at = jnp.where(time < lengths, x.offsets[-1][:-1] + time, len(rows))
        return new, [out.at[at].set(value, mode="drop") for out, value in zip(outputs, new)]

    memory = one_per_sequence(c0, x, "C0")
    hidden = jnp.zeros_like(memory) if h0 is None else one_per_sequence(h0, x, "H0")
    start = (hidden, memory), [jnp.zeros((len(rows), memory.shape[1]), x.dtype)] * 2
    _, outputs = jax.lax.fori_loop(np.int32(0), lengths.max(initial=0), step, start)
    return x.with_data(outputs[0]), x.with_data(outputs[1])
