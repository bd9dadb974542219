"""The stacked LSTM that Paddle runs with cuDNN, with its weights in cuDNN's one buffer."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec
from .base import Random, op, same_dtype


def packed_shapes(width: int, hidden: int, layers: int, directions: int) -> list[tuple[int, int]]:
    """The buffer's pieces: each layer and direction's two matrices, and then all their biases."""
    widths = [width] * directions + [hidden * directions] * directions * (layers - 1)
    matrices = [(4 * hidden, columns) for each in widths for columns in (each, hidden)]
    return matrices + [(2, 4 * hidden)] * len(widths)


def _scan(terms: Array, weight: Array, state: Any, reverse: bool) -> Any:
    def step(state: Any, term: Array) -> Any:
        admit, keep, candidate, emit = jnp.split(term + state[0] @ weight.T, 4, 1)
        memory = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(emit) * jnp.tanh(memory)
        return (hidden, memory), hidden

    return jax.lax.scan(step, state, terms, reverse=reverse)


def _spec(x: Spec, h: Spec, c: Spec, *_: Any, hidden_size: int, is_bidirec: bool, **__: Any) -> Any:
    return x.with_shape((*x.shape[:2], hidden_size * (1 + is_bidirec))), h, c


# Cache is cuDNN's workspace. As an output slot too, it is allowed to have no value.
@op(
    "cudnn_lstm",
    "Input InitH InitC W Cache?",
    "Out last_h last_c Cache?",
    infer=_spec,
    ignore="input_size max_len",
)
def cudnn_lstm(
    x: Array,
    init_h: Array,
    init_c: Array,
    packed: Array,
    _: Any,
    *,
    hidden_size: int = 100,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    is_test: bool = False,
    seed: int = -1,
    rng: Random,
) -> tuple[Array, Array, Array]:
    same_dtype(x, init_h, init_c, packed)
    directions = 1 + is_bidirec
    state = (num_layers * directions, *x.shape[1:2], hidden_size)
    if x.ndim != 3 or init_h.shape != state or init_c.shape != state:
        raise ValueError(f"its input is [steps, batch, width], so each state must be {list(state)}")
    shapes = packed_shapes(x.shape[2], hidden_size, num_layers, directions)
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    if packed.size != ends[-1]:
        raise ValueError(f"its weight must hold {ends[-1]} numbers")
    pieces = [p.reshape(shape) for p, shape in zip(jnp.split(packed.ravel(), ends[:-1]), shapes)]
    biases, finals = pieces[2 * state[0] :], []
    for layer in range(num_layers):
        if layer and dropout_prob and not is_test:
            keep = rng.at_least(x.shape, dropout_prob, 0 if seed < 0 else seed + layer)
            x = jnp.where(keep, x / (1 - dropout_prob or 1), 0)
        outputs = []
        for direction in range(directions):
            at = layer * directions + direction
            terms = x @ pieces[2 * at].T + biases[at].sum(0)
            final, out = _scan(terms, pieces[2 * at + 1], (init_h[at], init_c[at]), direction == 1)
            finals.append(final)
            outputs.append(out)
        x = jnp.concatenate(outputs, 2)
    last_h, last_c = map(jnp.stack, zip(*finals))
    return x, last_h, last_c
