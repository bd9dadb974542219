"""A name for what some instructions compute, whichever program they are in."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

from .instruction import Instruction, nested
from .routine import Routine


def first_stream(instructions: Sequence[Instruction]) -> int:
    """A fingerprint counts random streams from this one, so that equal layers have equal ones."""
    return min((each.stream for each in instructions if each.computation.random), default=0)


def fingerprint(
    routine: Routine,
    instructions: Sequence[Instruction],
    inputs: Sequence[int],
    outputs: Sequence[int],
) -> str | None:
    """Of a part of a routine. None if an op is the user's own, which may change between runs."""
    numbers = {value: at for at, value in enumerate(inputs)}
    places = {each: at for at, each in enumerate(instructions)}
    base, parts = first_stream(instructions), list[Any]()
    for each in instructions:
        values = [numbers.setdefault(value, len(numbers)) for value in (*each.reads, *each.writes)]
        stream = each.stream - base if each.computation.random else None
        marks = each in routine.folds, [value in routine.junctions for value in each.outputs]
        parts.append((values, stream, places.get(each.forward), marks))  # type: ignore[arg-type]
        for inner in nested([each]):
            computation = inner.computation.fingerprint()
            if computation is None:
                return None
            wiring = None if inner is each else (inner.reads, inner.writes, inner.stream)
            parts.append((computation, wiring, inner.flows, inner.watched))
    text = repr((parts, [numbers[value] for value in outputs]))
    # An attribute that is known only by its address says nothing of its contents.
    return None if " at 0x" in text else hashlib.sha256(text.encode()).hexdigest()
