"""Finding the outputs of a traced call that have the LoD of one of its inputs.

The host has those offsets already, and reading the call's copy of them would wait for the device.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax
from jax.extend.core import Literal

from ..values import Ragged, Value


def _sources(jaxpr: Any) -> list[int | None]:
    """For each output of a jaxpr, the position of the input that it is, if it is one."""
    known = {variable: at for at, variable in enumerate(jaxpr.invars)}

    def source(atom: Any) -> int | None:
        return None if isinstance(atom, Literal) else known.get(atom)

    for equation in jaxpr.eqns:
        given = list(map(source, equation.invars))
        if equation.primitive.name == "jit" and any(at is not None for at in given):
            for output, at in zip(equation.outvars, _sources(equation.params["jaxpr"].jaxpr)):
                if at is not None and (origin := given[at]) is not None:
                    known[output] = origin
    return list(map(source, jaxpr.outvars))


def shared_lods(traced: Any, inputs: Mapping[int, Value]) -> dict[int, int]:
    """Output to input. The call takes a list of `inputs`, and its first result is its outputs."""
    outputs = traced.out_info[0]
    if not any(isinstance(value, Ragged) for value in outputs.values()):
        return {}

    def lods(numbers: Any, values: list[Value], labels: Any) -> dict[int, Any]:
        """Each Ragged's row count and offsets, with a label in place of each array."""
        labels, found = iter(labels), {}
        for number, value in zip(numbers, values):
            leaves, structure = jax.tree.flatten(value)
            own = [next(labels) for _ in leaves]
            if isinstance(value, Ragged):
                found[number] = structure, *own[1:]
        return found

    jaxpr, order = traced.jaxpr.jaxpr, sorted(outputs)
    given = lods(inputs, list(inputs.values()), range(len(jaxpr.invars)))
    owners = {lod: number for number, lod in given.items()}
    made = lods(order, [outputs[number] for number in order], _sources(jaxpr))
    return {number: owners[lod] for number, lod in made.items() if lod in owners}
