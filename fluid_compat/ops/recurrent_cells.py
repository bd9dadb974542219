"""LSTM and GRU, along LoD sequences and as single steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ..values import Array, Ragged, Spec, Value
from .base import op, same_dtype
from .recurrence import Affine, recur
from .sequence_layout import one_per_sequence, sequences
from .slopes import with_slope


def _gate(x: Array) -> Array:
    """The sigmoid of Paddle's recurrent kernels, which stops just short of 0 and 1."""
    out = jax.nn.sigmoid(jnp.clip(x, -40, 13))
    return with_slope(out, x, out * (1 - out))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "sigmoid": _gate,
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
}
# gru_unit numbers them, and its sigmoid is the plain one.
NUMBERED = list({**ACTIVATIONS, "sigmoid": jax.nn.sigmoid}.values())


def _choices(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, tuple(ACTIVATIONS))


def _clipped(x: Array, limit: float) -> Array:
    return jnp.where(abs(x) >= limit, jnp.sign(x) * limit, x) if limit > 0 else x


def _check_gates(x: Any, weight: Any, gates: int) -> None:
    same_dtype(x, weight)
    if x.ndim != 2 or x.shape[1] not in (-1, weight.shape[1]) or weight.shape[1] % gates:
        raise ValueError(
            f"its input must be [rows, {weight.shape[1]}], which is {gates} times the hidden size; "
            "put an fc of that size before it"
        )


def _initial(given: Value, x: Ragged, size: int, what: str) -> Array:
    if given is None:
        return jnp.zeros((x.slots, size), x.dtype)
    same_dtype(x, given)
    if given.shape[1:] != (size,):
        raise ValueError(f"{what} must be [sequences, {size}]")
    return one_per_sequence(given, x, what)


def _specs(x: Spec, *widths: int, with_lod: int = 0) -> tuple[Spec, ...]:
    """Outputs with the rows of `x`. The first `with_lod` have its LoD too."""
    return tuple(
        Spec((x.shape[0], width), x.dtype, x.lod_level if index < with_lod else 0)
        for index, width in enumerate(widths)
    )


def _lstm_spec(x: Spec, h0: Any, c0: Any, weight: Spec, *_: Any, **__: Any) -> tuple[Spec, ...]:
    _check_gates(x, weight, 4)
    size = weight.shape[1] // 4
    return _specs(x, weight.shape[0], size, 4 * size, size, size, with_lod=2)


LSTM: dict[str, Any] = {
    "infer": _lstm_spec,
    "ragged": "Input H0 C0",
    "choices": _choices(
        "gate_activation", "cell_activation", "candidate_activation", "proj_activation"
    ),
}


# The Batch* outputs are scratch space for Paddle's gradient kernels. They get no value here.
@op(
    "lstmp",
    "Input H0? C0? Weight ProjWeight Bias",
    "Projection Cell BatchGate BatchCellPreAct BatchHidden",
    **LSTM,
)
def lstmp(
    x: Value,
    h0: Value,
    c0: Value,
    weight: Array,
    projection: Array,
    bias: Array,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    lstm_gradient: bool = False,
) -> tuple[Ragged, Ragged]:
    _check_gates(sequences(x), weight, 4)
    size, bias = weight.shape[1] // 4, bias.reshape(1, -1)
    if bias.shape[1] != (7 if use_peepholes else 4) * size:
        raise ValueError("its bias must be 7 times the hidden size with peepholes, and 4 without")
    if (h0 is None) != (c0 is None):
        raise ValueError("give both h_0 and c_0, or neither")
    gate, squash = ACTIVATIONS[gate_activation], ACTIVATIONS[cell_activation]
    cuts_cell = lstm_gradient and x.dtype == jnp.float32 and size % 8 == 0 and not cell_clip

    def cell(affine: Affine, state: Any, _: Any, peepholes: Any) -> tuple[Array, Array]:
        hidden, memory = state
        candidate, admit, keep, emit = jnp.split(affine(0, hidden), 4, 1)
        if use_peepholes:
            admit, keep = admit + memory * peepholes[0], keep + memory * peepholes[1]
        memory = ACTIVATIONS[candidate_activation](candidate) * gate(admit) + memory * gate(keep)
        memory = jax.lax.stop_gradient(memory) if cuts_cell else _clipped(memory, cell_clip)
        hidden = gate(emit + memory * peepholes[2] if use_peepholes else emit) * squash(memory)
        if projection is not None:
            # Paddle applies the cell's activation here, whichever other one is named.
            hidden = affine(1, hidden)
            hidden = _clipped(
                hidden if proj_activation == "identity" else squash(hidden), proj_clip
            )
        return hidden, memory

    state = _initial(h0, x, weight.shape[0], "h_0"), _initial(c0, x, size, "c_0")
    terms, weights = [x.filled(0) + bias[:, : 4 * size]], [weight]
    if projection is not None:
        terms.append(jnp.zeros((x.shape[0], projection.shape[1]), x.dtype))
        weights.append(projection)
    peepholes = [jnp.broadcast_to(row, state[1].shape) for row in bias.reshape(-1, size)[4:]]
    hidden, memory = recur(
        cell,
        x,
        state,
        terms=tuple(terms),
        weights=tuple(weights),
        constants=peepholes,
        reverse=is_reverse,
    )
    return x.with_data(hidden), x.with_data(memory)


@op("lstm", "Input H0? C0? Weight Bias", "Hidden Cell BatchGate BatchCellPreAct", **LSTM)
def lstm(
    x: Value,
    h0: Value,
    c0: Value,
    weight: Array,
    bias: Array,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    lstm_gradient: bool = False,
) -> tuple[Ragged, Ragged]:
    return lstmp(
        *(x, h0, c0, weight, None, bias),
        use_peepholes=use_peepholes,
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        cell_activation=cell_activation,
        candidate_activation=candidate_activation,
        lstm_gradient=lstm_gradient,
    )


def _gru_operands(x: Array, weight: Array, bias: Array) -> tuple[Any, Any]:
    """The terms and weights of the two gates, then of the candidate."""
    _check_gates(x, weight, 3)
    size, x = weight.shape[0], x if bias is None else x + bias.reshape(1, -1)
    # The two matrices lie one after the other in memory, not side by side.
    gates, candidate = jnp.split(weight.ravel(), [2 * size * size])
    weights = gates.reshape(size, 2 * size), candidate.reshape(size, size)
    return (x[:, : 2 * size], x[:, 2 * size :]), weights


def _gru_step(affine: Affine, hidden: Array, gate: Any, squash: Any, origin_mode: bool) -> Any:
    gates = gate(affine(0, hidden))
    update, reset = jnp.split(gates, 2, 1)
    candidate = squash(affine(1, reset * hidden))
    start, end = (candidate, hidden) if origin_mode else (hidden, candidate)
    return jnp.concatenate([gates, candidate], 1), reset * hidden, start + update * (end - start)


def _gru_unit_spec(x: Spec, hidden: Any, weight: Spec, *_: Any, **__: Any) -> tuple[Spec, ...]:
    _check_gates(x, weight, 3)
    return _specs(x, weight.shape[1], weight.shape[0], weight.shape[0])


def _gru_spec(x: Spec, *others: Any, **_: Any) -> tuple[Spec, ...]:
    specs = _gru_unit_spec(x, *others)
    return *specs, specs[-1]._replace(lod_level=x.lod_level)


@op(
    "gru",
    "Input H0? Weight Bias?",
    "BatchGate BatchResetHiddenPrev BatchHidden Hidden",
    infer=_gru_spec,
    ragged="Input H0",
    choices=_choices("activation", "gate_activation"),
)
def gru(
    x: Value,
    h0: Value,
    weight: Array,
    bias: Array,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
) -> tuple[None, None, None, Ragged]:
    terms, weights = _gru_operands(sequences(x).filled(0), weight, bias)
    gate, squash = ACTIVATIONS[gate_activation], ACTIVATIONS[activation]

    def cell(affine: Affine, hidden: Array, *_: Any) -> Array:
        return _gru_step(affine, hidden, gate, squash, origin_mode)[2]

    state = _initial(h0, x, weight.shape[0], "h_0")
    hidden = recur(cell, x, state, terms=terms, weights=weights, reverse=is_reverse)
    return None, None, None, x.with_data(hidden)


@op(
    "gru_unit",
    "Input HiddenPrev Weight Bias?",
    "Gate ResetHiddenPrev Hidden",
    infer=_gru_unit_spec,
    rowwise="Input HiddenPrev",
    choices=dict.fromkeys(["activation", "gate_activation"], range(len(NUMBERED))),
)
def gru_unit(
    x: Array,
    hidden: Array,
    weight: Array,
    bias: Array,
    *,
    activation: int = 2,
    gate_activation: int = 1,
    origin_mode: bool = False,
) -> tuple[Array, Array, Array]:
    terms, weights = _gru_operands(x, weight, bias)
    if hidden.shape != (x.shape[0], weight.shape[0]):
        raise ValueError(f"hidden must have the input's rows, and {weight.shape[0]} columns")

    def affine(index: int, operand: Array) -> Array:
        return terms[index] + operand @ weights[index]

    return _gru_step(affine, hidden, NUMBERED[gate_activation], NUMBERED[activation], origin_mode)


@op(
    "lstm_unit",
    "X C_prev",
    "C H",
    infer=lambda x, memory, **_: _specs(memory, memory.shape[1], memory.shape[1]),
    rowwise="X C_prev",
)
def lstm_unit(x: Array, memory: Array, *, forget_bias: float = 0.0) -> tuple[Array, Array]:
    same_dtype(x, memory)
    if memory.ndim != 2 or x.shape != (memory.shape[0], 4 * memory.shape[1]):
        raise ValueError("the gates must have the cell's rows, and 4 times its columns")
    admit, keep, emit, candidate = jnp.split(x, 4, 1)
    sigmoid = jax.nn.sigmoid
    memory = sigmoid(keep + forget_bias) * memory + sigmoid(admit) * jnp.tanh(candidate)
    return memory, sigmoid(emit) * jnp.tanh(memory)
