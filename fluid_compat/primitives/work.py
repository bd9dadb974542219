"""Estimates of the time that a trace takes to run or to compile, from counts alone.

The rates were measured on two cores of a server. Only their ratios matter.
"""

from __future__ import annotations

import collections
import math
from typing import Any

from .flat import Flat
from .formulas import Symbols, evaluate, formula_of, is_symbolic

VIEWS = {"broadcast_in_dim", "reshape", "slice", "squeeze", "stop_gradient", "transpose"}
# Taken as the number of passes of a loop whose count is data.
LIKELY_PASSES = 24
# Seconds for each call, equation, element written, and multiplication in a product.
INTERPRETED = 1e-4, 5e-6, 1e-9, 4e-11
COMPILED = 3e-5, 1e-7, 2e-10, 2.5e-11
# Seconds to compile each equation, and each distinct one: XLA compiles equal kernels once.
COMPILING = 5e-4, 0.014
# The share of a compiled run that masking its padding adds.
MASKING = 0.1
_CALLS, _EQUATIONS, _ELEMENTS, _PRODUCTS = range(4)


class Work:
    """The counts, as polynomials in the trace's symbolic sizes."""

    def __init__(self, trace: Flat) -> None:
        self._terms: dict[tuple[int, tuple[Any, ...]], float] = collections.defaultdict(float)
        self._count(_CALLS, ())
        self._add(trace, ())
        kernels = [
            (equation.primitive, *(each.types[slot] for slot in equation.outputs))
            for each in trace.nested()
            for equation in each.equations
            if equation.primitive.name not in VIEWS
        ]
        self.seconds_to_compile = COMPILING[0] * len(kernels) + COMPILING[1] * len({*kernels, ()})

    def _count(self, kind: int, factors: tuple[Any, ...]) -> None:
        symbolic = tuple(formula_of(size) for size in factors if is_symbolic(size))
        self._terms[kind, symbolic] += math.prod(n for n in factors if not is_symbolic(n))

    def _add(self, trace: Flat, passes: tuple[Any, ...]) -> None:
        self._count(_EQUATIONS, (len(trace.equations), *passes))
        for equation in trace.equations:
            name, params = equation.primitive.name, equation.params
            for body in equation.bodies:
                repeats = LIKELY_PASSES if name == "while" else params.get("length", 1)
                self._add(body, (*passes, repeats))
            if name in VIEWS or equation.bodies or not equation.outputs:
                continue
            in_place = name.startswith(("scatter", "dynamic_update"))
            updates = equation.inputs[2 if name.startswith("scatter") else 1] if in_place else None
            shape = trace.types[equation.outputs[0] if updates is None else updates].shape
            self._count(_ELEMENTS, (*passes, *shape))
            if name in ("dot_general", "conv_general_dilated"):
                right, numbers = trace.types[equation.inputs[1]].shape, params["dimension_numbers"]
                summed = numbers[0][1] if name == "dot_general" else numbers[1][1:]
                self._count(_PRODUCTS, (*passes, *shape, *(right[axis] for axis in summed)))

    def _seconds(self, symbols: Symbols, rates: tuple[float, ...]) -> float:
        return sum(
            rates[kind] * factor * math.prod(evaluate(size, symbols) for size in sizes)
            for (kind, sizes), factor in self._terms.items()
        )

    def interpreted(self, symbols: Symbols) -> float:
        return self._seconds(symbols, INTERPRETED)

    def exact(self, symbols: Symbols) -> float:
        """Of code that is compiled for just these values."""
        return self._seconds(symbols, COMPILED)

    def compiled(self, capacity: Symbols) -> float:
        """Of code that is compiled for this capacity, and masks its padding."""
        return self.exact(capacity) * (1 + MASKING * bool(capacity))
