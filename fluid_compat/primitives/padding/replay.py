"""Going through a trace's equations on padded arrays, inside another trace."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...values import Array
from ..flat import Equation, Flat, scan_parts
from ..formulas import symbolic_in
from .indexing import INDEXING
from .operands import CannotPad, Extent, Operand
from .rules import RULES, Padded

_RULES = RULES | INDEXING


def replay(trace: Flat, extent: Extent, *arguments: Array) -> list[Array]:
    """The trace's outputs, padded. Raises CannotPad if the padding could change one."""
    values = trace.constants | dict(zip(trace.inputs, arguments, strict=True))
    for equation in trace.equations:
        results = _run(trace, equation, extent, [values[slot] for slot in equation.inputs])
        results = results if isinstance(results, list | tuple) else [results]
        for slot, result in zip(equation.outputs, results, strict=True):
            found, wanted = jax.typeof(result), trace.types[slot]
            if (found.shape, found.dtype) != (extent.padded(wanted.shape), wanted.dtype):
                raise CannotPad(f"{equation.primitive.name} has no room at this capacity")
            values[slot] = result
    return [values[slot] for slot in trace.outputs]


def _run(trace: Flat, equation: Equation, extent: Extent, arrays: list[Array]) -> Any:
    name, params = equation.primitive.name, equation.params
    bodies = [functools.partial(replay, body, extent) for body in equation.bodies]
    if name == "cond":
        return lax.switch(arrays[0], bodies, *arrays[1:])
    if name == "while":
        middle = params["cond_nconsts"]
        end = middle + params["body_nconsts"]
        return lax.while_loop(
            lambda state: bodies[0](*arrays[:middle], *state)[0],
            lambda state: bodies[1](*arrays[middle:end], *state),
            arrays[end:],
        )
    if name == "scan":
        return _scan(trace, equation, extent, arrays)
    shapes = tuple(trace.types[slot].shape for slot in equation.inputs)
    results = tuple(trace.types[slot].shape for slot in equation.outputs)
    if next(symbolic_in((shapes, results, *params.values())), None) is None:
        return equation.primitive.bind(*arrays, **params)
    if name not in _RULES:
        raise CannotPad(f"{name} on a changing size")
    operands = [Operand(array, shape, extent) for array, shape in zip(arrays, shapes)]
    return _RULES[name](Padded(equation, results, extent), *operands)


def _scan(trace: Flat, scan: Equation, extent: Extent, arrays: Sequence[Array]) -> list[Array]:
    """Only the real passes run."""
    (constants, carried), length = scan_parts(trace, scan), extent.true(scan.params["length"])
    kinds = [trace.types[slot] for slot in scan.outputs[carried:]]

    def step(count: Array, state: Any) -> Any:
        at = length - 1 - count if scan.params["reverse"] else count
        stacks = arrays[constants + carried :]
        rows = [lax.dynamic_index_in_dim(each, at, keepdims=False) for each in stacks]
        results = replay(scan.bodies[0], extent, *arrays[:constants], *state[0], *rows)
        pairs = zip(state[1], results[carried:])
        return results[:carried], [lax.dynamic_update_index_in_dim(*p, at, 0) for p in pairs]

    blanks = [jnp.zeros(extent.padded(kind.shape), kind.dtype) for kind in kinds]
    start = list(arrays[constants : constants + carried]), blanks
    state, stacked = (
        lax.fori_loop(np.int32(0), jnp.int32(length), step, start)
        if scan.params["length"] != 0
        else start
    )
    return [*state, *stacked]
