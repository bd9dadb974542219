"""Going through a trace's equations on NumPy arrays."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..flat import Equation, Flat, scan_parts
from ..formulas import Symbols, substituted, symbolic_in
from .elementwise import ELEMENTWISE, UFUNCS
from .indexing import INDEXING, UPDATING
from .products import PRODUCTS
from .reductions import REDUCTIONS, has_rule
from .shaping import SHAPING
from .threads import half_of_the_threads

RULES: dict[str, Callable[..., Any]] = (
    ELEMENTWISE | SHAPING | REDUCTIONS | PRODUCTS | INDEXING | UPDATING
)
# Below this size, finding an array to write into takes longer than making a new one.
SMALLEST_REUSED = 4096
# Takes the operands in a list that it may empty.
Step = Callable[[list[Any], Symbols], Any]


def _references(operands: list[Any], at: int) -> int:
    return sys.getrefcount(operands[at])


_ONLY_THE_LIST = _references([np.zeros(1)], 0)


def _is_spare(operands: list[Any], at: int) -> bool:
    """Whether nothing else can see an operand's memory. A view would hold a reference to it."""
    return _references(operands, at) == _ONLY_THE_LIST and operands[at].flags.owndata


class Interpreter:
    """Calling it empties the list of arguments, so that arrays are freed or reused in time."""

    def __init__(self, trace: Flat) -> None:
        self._trace = trace
        self._start = [trace.constants.get(slot) for slot in range(len(trace.types))]
        live, self._steps = set(trace.outputs), []
        for equation in reversed(trace.equations):
            dead = tuple({*equation.inputs} - live)
            live.update(dead)
            outputs = [(slot, _dtype(trace.types[slot])) for slot in equation.outputs]
            is_single = not equation.primitive.multiple_results
            self._steps.append((_step(trace, equation), equation.inputs, dead, outputs, is_single))
        self._steps.reverse()

    def __call__(self, arguments: list[Any], symbols: Symbols) -> list[Any]:
        values = self._start.copy()
        values[: len(arguments)] = arguments
        arguments.clear()
        for step, inputs, dead, outputs, is_single in self._steps:
            operands = [values[slot] for slot in inputs]
            for slot in dead:
                values[slot] = None
            results = step(operands, symbols)
            for (slot, dtype), result in zip(outputs, (results,) if is_single else results):
                values[slot] = result if dtype is None else np.asarray(result, dtype)
            results = result = None
        return [values[slot] for slot in self._trace.outputs]

    def owned(self, arguments: list[Any], symbols: Symbols) -> list[Any]:
        """The outputs, in row-major arrays that share no memory with an argument or each other."""
        with np.errstate(all="ignore"), half_of_the_threads():
            outputs = self(arguments, symbols)
        for at in range(len(outputs)):
            if not (_is_spare(outputs, at) and outputs[at].flags.c_contiguous):
                outputs[at] = np.array(outputs[at], order="C")
        return outputs


def _dtype(kind: Any) -> np.dtype | None:
    """None for a random key, which stays a JAX array."""
    return kind.dtype if isinstance(kind.dtype, np.dtype) else None


def _step(trace: Flat, equation: Equation) -> Step:
    name, params = equation.primitive.name, equation.params
    if equation.bodies:
        control = {"cond": _branch, "while": _loop, "scan": _scan}[name]
        return functools.partial(control, trace, equation, list(map(Interpreter, equation.bodies)))
    kinds = [trace.types[slot] for slot in (*equation.inputs, *equation.outputs)]
    has_keys = any(_dtype(kind) is None for kind in kinds)
    if name in UFUNCS and not has_keys:
        reusable = [at for at, kind in enumerate(kinds[:-1]) if _alike(kind, kinds[-1])]
        return functools.partial(_ufunc, UFUNCS[name], reusable)
    if name in RULES and not has_keys and has_rule(equation):
        rule = RULES[name]
    else:  # rare enough that XLA may compile it for each shape
        rule = functools.partial(_by_xla, equation.primitive)
    changing = [key for key, value in params.items() if next(symbolic_in(value), None) is not None]
    updates = name in UPDATING

    def step(operands: list[Any], symbols: Symbols) -> Any:
        if updates and not (_is_spare(operands, 0) and operands[0].flags.c_contiguous):
            operands[0] = np.array(operands[0], order="C")
        if not changing:
            return rule(*operands, **params)
        return rule(*operands, **params | {k: substituted(params[k], symbols) for k in changing})

    return step


def _alike(one: Any, other: Any) -> bool:
    return (one.shape, one.dtype) == (other.shape, other.dtype)


def _ufunc(ufunc: np.ufunc, reusable: list[int], operands: list[Any], _: Symbols) -> Any:
    for at in reusable:
        if operands[at].size >= SMALLEST_REUSED and _is_spare(operands, at):
            return ufunc(*operands, out=operands[at])
    return ufunc(*operands)


def _by_xla(primitive: Any, *operands: Any, **params: Any) -> Any:
    return jax.block_until_ready(primitive.bind(*operands, **params))


def _branch(
    trace: Flat, cond: Equation, branches: list[Interpreter], operands: list[Any], symbols: Symbols
) -> list[Any]:
    return branches[int(operands.pop(0))](operands, symbols)


def _loop(
    trace: Flat, loop: Equation, bodies: list[Interpreter], state: list[Any], symbols: Symbols
) -> list[Any]:
    middle = loop.params["cond_nconsts"]
    end = middle + loop.params["body_nconsts"]
    tested, constants = state[:middle], [_dense(each) for each in state[middle:end]]
    del state[:end]
    while bodies[0](tested + state, symbols)[0]:
        state[:0] = constants
        state = bodies[1](state, symbols)
    return state


def _scan(
    trace: Flat, scan: Equation, bodies: list[Interpreter], state: list[Any], symbols: Symbols
) -> list[Any]:
    first, carried = scan_parts(trace, scan)
    constants, stacks = [_dense(each) for each in state[:first]], state[first + carried :]
    state[:] = state[first : first + carried]
    kinds = [trace.types[slot] for slot in scan.outputs[carried:]]
    outputs = [np.empty(substituted(kind.shape, symbols), kind.dtype) for kind in kinds]
    passes = range(substituted(scan.params["length"], symbols))
    for at in reversed(passes) if scan.params["reverse"] else passes:
        state[:] = [*constants, *state, *(stack[at, ...] for stack in stacks)]
        state = bodies[0](state, symbols)
        for output in reversed(outputs):
            output[at] = state.pop()
    return state + outputs


def _dense(value: Any) -> Any:
    """A loop's constant in row-major order, which a gather would otherwise make at every pass."""
    return np.asarray(value, order="C") if isinstance(value, np.ndarray) else value
