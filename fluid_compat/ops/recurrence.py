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

from .. import devices
from ..values import Array, Ragged
from .base import has_symbols
from .sequence_layout import along_rows, positions, rows_at
from .slopes import differentiated_as

Tree = Any
Arrays = tuple[Array, ...]
Affine = Callable[[int, Array], Array]
CellFunction = Callable[[Affine, Tree, Tree, Tree], Tree]
NARROWEST, MOST_GROUPS = 16, 4


def _group_size(batch: int) -> int:
    """How many sequences step together.

    A CPU pays for each idle lane, so it takes groups of similar lengths in turn. A GPU does not.
    """
    if devices.tuning_target().platform != "cpu":
        return batch
    if has_symbols([batch]):
        return NARROWEST
    return -(-batch // max(min(batch // NARROWEST, MOST_GROUPS), 1))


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
    state, inputs, offsets = tree.map(jnp.asarray, (state, inputs, offsets))
    capacity, batch = tree.leaves(inputs)[0].shape[0], offsets.shape[0] - 1
    lengths, size = jnp.diff(offsets), _group_size(batch)
    origins, direction = (offsets[1:] - 1, -1) if reverse else (offsets[:-1], 1)

    def take(arrays: Tree, rows: Array) -> Tree:
        return tree.map(lambda data: data.at[rows].get(mode="clip"), arrays)

    def put(arrays: Tree, rows: Array, values: Tree) -> Tree:
        return tree.map(lambda data, new: data.at[rows].set(new, mode="drop"), arrays, values)

    def run_group(carry: Tree, members: Array) -> tuple[Tree, None]:
        steps, first = rows_at(lengths, members), rows_at(origins, members)

        def advance(time: Array, carry: Tree) -> Tree:
            (old, outputs), live = carry, time < steps
            rows = jnp.where(live, first + direction * time, capacity)
            new, written = step(old, take(inputs, rows))
            new = tree.map(lambda a, b: jnp.where(along_rows(live, a), a, b), new, old)
            return new, put(outputs, rows, written)

        start = take(carry[0], members), carry[1]
        final, outputs = jax.lax.fori_loop(np.int32(0), steps[0], advance, start)
        return (put(carry[0], members, final), outputs), None

    one_each = tree.map(lambda a: jax.ShapeDtypeStruct((batch, *a.shape[1:]), a.dtype), inputs)
    shapes = jax.eval_shape(step, state, one_each)[1]
    outputs = tree.map(lambda like: jnp.zeros((capacity, *like.shape[1:]), like.dtype), shapes)
    if 0 in (capacity, batch):
        return state, outputs
    order, groups = jnp.argsort(-lengths), (batch + size - 1) // size
    order = jax.lax.pad(order, jnp.asarray(batch, order.dtype), [(0, groups * size - batch, 0)])
    return jax.lax.scan(run_group, (state, outputs), order.reshape(groups, size))[0]


def recur(
    cell: CellFunction,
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


def _run(cell: CellFunction, reverse: bool, keep: bool, *arguments: Any) -> tuple[Tree, Arrays]:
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
def _recur(cell: CellFunction, reverse: bool, *arguments: Any) -> Tree:
    return _run(cell, reverse, False, *arguments)[0]


def _forward(cell: CellFunction, reverse: bool, *arguments: Any) -> tuple[Tree, Any]:
    offsets, state, _, weights, inputs, constants = arguments
    states, sums = _run(cell, reverse, True, *arguments)
    return states, (offsets, state, states, sums, weights, inputs, constants)


def _states_before(offsets: Array, reverse: bool, initial: Array, after: Array) -> Array:
    owner, place, length = positions(Ragged(after, offsets[-1], (offsets,)))
    opens = place == (length - 1 if reverse else 0)
    shifted = jnp.roll(after, -1 if reverse else 1, 0)
    return jnp.where(along_rows(opens, after), rows_at(initial, owner), shifted)


def _backward(cell: CellFunction, reverse: bool, saved: Any, d_states: Tree) -> Any:
    offsets, initial, states, sums, weights, inputs, constants = saved
    before = tree.map(functools.partial(_states_before, offsets, reverse), initial, states)
    # Transposed once here, so that the products in the loop are of the plain, quicker kind.
    transposed = [weight.T for weight in weights]

    def step(carry: Tree, row: Tree) -> tuple[Tree, Tree]:
        (d_later, d_total, fixed), (known, state, given, d_out) = carry, row

        def again(terms: Arrays, *arguments: Tree) -> tuple[Tree, Arrays]:
            operands: list[Array] = []

            def affine(index: int, operand: Array) -> Array:
                operands.append(operand)
                product = jnp.inner(operand, transposed[index])
                return differentiated_as(known[index], terms[index] + product)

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
