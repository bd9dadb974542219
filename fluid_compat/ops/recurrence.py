"""Loops along all the sequences of a batch at once.

The trip count is data, and each step reads and writes the rows of the LoD tensor where they lie. So
no length is part of what gets compiled, and memory follows the total number of rows.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import tree

from ..values import Array, Ragged
from .sequence_layout import along_rows, positions, rows_at
from .slopes import differentiated_as

Tree = Any
Arrays = tuple[Array, ...]
Affine = Callable[[int, Array], Array]
Cell = Callable[[Affine, Tree, Tree, Tree], Tree]
NARROWEST = 8


def _widths(batch: int) -> list[int]:
    """How many sequences each successive loop steps. The short ones end, and drop out."""
    return [batch, batch // 4] if batch // 4 >= NARROWEST else [batch]


def sweep(
    step: Callable[[Tree, Tree], tuple[Tree, Tree]],
    state: Tree,
    inputs: Tree,
    offsets: Array,
    reverse: bool = False,
) -> tuple[Tree, Tree]:
    """`lax.scan` along each sequence, without a gradient.

    `state` has a row for each sequence, and `inputs` one for each step of each. Returns the final
    state, and the outputs of `step` laid out like the inputs, with zeros in the padding.
    """
    capacity, offsets = tree.leaves(inputs)[0].shape[0], jnp.asarray(offsets)
    order = jnp.argsort(offsets[:-1] - offsets[1:])
    lengths = jnp.diff(offsets)[order]
    origins, direction = (offsets[order + 1] - 1, -1) if reverse else (offsets[order], 1)

    def read(rows: Array) -> Tree:
        return tree.map(lambda data: jnp.asarray(data).at[rows].get(mode="clip"), inputs)

    def advance(width: int, time: Array, carry: Tree) -> Tree:
        old, outputs = carry
        live = time < lengths[:width]
        rows = jnp.where(live, origins[:width] + direction * time, capacity)
        new, written = step(old, read(rows))
        new = tree.map(lambda a, b: jnp.where(along_rows(live, a), a, b), new, old)
        return new, tree.map(lambda out, w: out.at[rows].set(w, mode="drop"), outputs, written)

    state = tree.map(lambda data: jnp.asarray(data)[order], state)
    shapes = jax.eval_shape(lambda: step(state, read(origins))[1])
    outputs = tree.map(lambda like: jnp.zeros((capacity, *like.shape[1:]), like.dtype), shapes)
    widths, start = _widths(len(order)) if capacity and len(order) else [], np.int32(0)
    for width, narrower in zip(widths, [*widths[1:], 0]):
        part = tree.map(lambda data, width=width: data[:width], state)
        body, stop = functools.partial(advance, width), lengths[narrower]
        part, outputs = jax.lax.fori_loop(start, stop, body, (part, outputs))
        state, start = tree.map(lambda a, b: a.at[: len(b)].set(b), state, part), stop
    return tree.map(lambda data: jnp.zeros_like(data).at[order].set(data), state), outputs


def recur(
    cell: Cell,
    x: Ragged,
    state: Tree,
    *,
    terms: Arrays = (),
    weights: Arrays = (),
    inputs: Tree = (),
    constants: Tree = (),
    reverse: bool = False,
) -> Tree:
    """The state after each row of `x`, for `cell(affine, state, inputs, constants) -> state`.

    `affine(i, h)` is `terms[i] + h @ weights[i]`, and the cell calls it once for each i, in order.
    Naming the products lets the gradient reuse them, and leave each weight's to one large product
    after the loop. `terms` and `inputs` have the rows of `x`; `state` and `constants` have a row
    for each sequence. All are floating-point, and all get gradients.
    """
    return _recur(cell, reverse, x.offsets[-1], state, terms, weights, inputs, constants)


def _run(cell: Cell, reverse: bool, keep: bool, *arguments: Any) -> tuple[Tree, Arrays]:
    offsets, state, terms, weights, inputs, constants = arguments

    def step(carry: Tree, row: Tree) -> tuple[Tree, Tree]:
        sums: list[Array] = []

        def affine(index: int, operand: Array) -> Array:
            sums.append(row[0][index] + operand @ weights[index])
            return sums[-1]

        new = cell(affine, carry[0], row[1], carry[1])
        return (new, carry[1]), (new, tuple(sums) if keep else ())

    return sweep(step, (state, constants), (terms, inputs), offsets, reverse)[1]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _recur(cell: Cell, reverse: bool, *arguments: Any) -> Tree:
    return _run(cell, reverse, False, *arguments)[0]


def _forward(cell: Cell, reverse: bool, *arguments: Any) -> tuple[Tree, Any]:
    offsets, state, _, weights, inputs, constants = arguments
    states, sums = _run(cell, reverse, True, *arguments)
    return states, (offsets, state, states, sums, weights, inputs, constants)


def _states_before(offsets: Array, reverse: bool, initial: Array, after: Array) -> Array:
    owner, place, length = positions(Ragged(after, offsets[-1], (offsets,)))
    opens = place == (length - 1 if reverse else 0)
    shifted = jnp.roll(after, -1 if reverse else 1, 0)
    return jnp.where(along_rows(opens, after), rows_at(initial, owner), shifted)


def _backward(cell: Cell, reverse: bool, saved: Any, d_states: Tree) -> Any:
    offsets, initial, states, sums, weights, inputs, constants = saved
    before = tree.map(functools.partial(_states_before, offsets, reverse), initial, states)
    transposed = [weight.T for weight in weights]

    def step(carry: Tree, row: Tree) -> tuple[Tree, Tree]:
        (d_later, d_total, fixed), (known, state, given, d_out) = carry, row

        def again(terms: Arrays, *arguments: Tree) -> tuple[Tree, Arrays]:
            operands: list[Array] = []

            def affine(index: int, operand: Array) -> Array:
                operands.append(operand)
                stand_in = terms[index] + operand @ transposed[index].T
                return differentiated_as(known[index], stand_in)

            return cell(affine, *arguments), tuple(operands)

        _, pullback, operands = jax.vjp(again, known, state, given, fixed, has_aux=True)
        d_terms, d_state, d_given, d_fixed = pullback(tree.map(jnp.add, d_later, d_out))
        return (d_state, tree.map(jnp.add, d_total, d_fixed), fixed), (d_terms, d_given, operands)

    start = (*tree.map(jnp.zeros_like, (initial, constants)), constants)
    (d_initial, d_constants, _), (d_terms, d_inputs, operands) = sweep(
        step, start, (sums, before, inputs, d_states), offsets, not reverse
    )
    d_weights = tuple(operand.T @ d_term for operand, d_term in zip(operands, d_terms))
    return None, d_initial, d_terms, d_weights, d_inputs, d_constants


_recur.defvjp(_forward, _backward)
