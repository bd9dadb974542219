"""A jaxpr as one list of equations: calls are inlined, and what nothing needs is dropped."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal

from .formulas import formula_of, is_symbolic, symbolic_in

# Gradients have been taken by now, so the custom rules of these calls no longer matter.
CALLS = {"jit", "closed_call", "remat2", "checkpoint", "custom_jvp_call", "custom_vjp_call"}
BODIES = {"while": ("cond_jaxpr", "body_jaxpr"), "scan": ("jaxpr",)}
PLATFORM_NAMES = {"gpu": "cuda"}


class Equation(NamedTuple):
    """Its inputs and outputs are slots. `bodies` has a branch's or a loop's traces."""

    primitive: Any
    params: dict[str, Any]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    bodies: tuple[Flat, ...]
    has_effects: bool


def opened(jaxpr: Any) -> Any:
    """The jaxpr without its constants, which only some versions of JAX keep apart."""
    return jaxpr if hasattr(jaxpr, "constvars") else jaxpr.jaxpr


class Flat:
    """`types` has each slot's shape and dtype. The inputs take the first slots."""

    def __init__(self, jaxpr: Any, platform: str) -> None:
        self.platform = platform
        self.types: list[Any] = []
        self.constants: dict[int, Any] = {}
        self._all: list[Equation] = []
        self.inputs = [self._slot(variable) for variable in opened(jaxpr).invars]
        self.outputs = self._inline(jaxpr, self.inputs)
        needed = set(self.outputs)
        self.equations: list[Equation] = []
        for equation in reversed(self._all):
            if equation.has_effects or not needed.isdisjoint(equation.outputs):
                self.equations.append(equation)
                needed.update(equation.inputs)
        self.equations.reverse()
        self.needed = needed

    def _slot(self, variable: Any) -> int:
        self.types.append(variable.aval)
        return len(self.types) - 1

    def _constant(self, variable: Any, value: Any) -> int:
        slot, dtype = self._slot(variable), variable.aval.dtype
        is_key = jax.dtypes.issubdtype(dtype, jax.dtypes.extended)
        self.constants[slot] = value if is_key else np.asarray(value, dtype)
        return slot

    def _inline(self, jaxpr: Any, arguments: Sequence[int]) -> list[int]:
        trace = opened(jaxpr)
        slots = dict(zip(trace.invars, arguments, strict=True))
        for variable, value in zip(trace.constvars, getattr(jaxpr, "consts", ()), strict=True):
            slots[variable] = self._constant(variable, value)

        def read(atom: Any) -> int:
            return self._constant(atom, atom.val) if isinstance(atom, Literal) else slots[atom]

        for each in trace.eqns:
            name, params, inputs = each.primitive.name, each.params, tuple(map(read, each.invars))
            if name in CALLS:
                outputs = self._inline(params.get("jaxpr") or params["call_jaxpr"], inputs)
            elif name == "cond" and params.get("branches_platforms"):
                outputs = self._inline(self._branch_for_platform(params), inputs[1:])
            else:
                outputs = list(map(self._slot, each.outvars))
                inner = (
                    params["branches"] if name == "cond" else map(params.get, BODIES.get(name, ()))
                )
                bodies = tuple(Flat(body, self.platform) for body in inner)
                wiring = inputs, tuple(outputs), bodies, bool(each.effects)
                self._all.append(Equation(each.primitive, params, *wiring))
            slots.update(zip(each.outvars, outputs, strict=True))
        return list(map(read, trace.outvars))

    def _branch_for_platform(self, params: dict[str, Any]) -> Any:
        name = PLATFORM_NAMES.get(self.platform, self.platform)
        pairs = zip(params["branches"], params["branches_platforms"])
        return next(branch for branch, served in pairs if served is None or name in served)

    def nested(self) -> Iterator[Flat]:
        """This trace, and those of its loops and branches."""
        yield self
        for equation in self.equations:
            for body in equation.bodies:
                yield from body.nested()

    def _lengths(self, only_needed: bool) -> list[str]:
        shapes = {
            kind.shape
            for trace in self.nested()
            for slot, kind in enumerate(trace.types)
            if not only_needed or slot in trace.needed
        }
        return sorted({formula_of(n) for shape in shapes for n in shape if is_symbolic(n)})

    @functools.cached_property
    def lengths(self) -> list[str]:
        """The formulas of the sizes of the arrays that it computes."""
        return self._lengths(only_needed=True)

    @functools.cached_property
    def guards(self) -> list[str]:
        """The trace holds only where these are positive: the sizes of its arrays, unused or not."""
        return self._lengths(only_needed=False)

    @functools.cached_property
    def formulas(self) -> list[str]:
        """`lengths`, and the formulas in parameters."""
        params = (tuple(e.params.values()) for trace in self.nested() for e in trace.equations)
        return sorted({*self.lengths, *map(formula_of, symbolic_in(tuple(params)))})


def scan_parts(trace: Flat, scan: Equation) -> tuple[int, int]:
    """How many of a scan's inputs are constants, and how many after those are carried."""
    (body,) = scan.bodies

    def unstacked(outer: Sequence[int], inner: Sequence[int]) -> int:
        return sum(trace.types[a].ndim == body.types[b].ndim for a, b in zip(outer, inner))

    # The ranks tell the parts apart. The parameters that do differ between JAX's versions.
    carried = unstacked(scan.outputs, body.outputs)
    return unstacked(scan.inputs, body.inputs) - carried, carried
