"""Paddle 1.8.5's slots, attributes and gradient op for each op type, as recorded from it."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple


class Slot(NamedTuple):
    """An input or output of an op. `X*` holds a list of variables, and `X?` may be absent."""

    name: str
    many: bool
    optional: bool


class GradientTemplate(NamedTuple):
    """A gradient op's slots. Each holds `in:Slot` or `out:Slot` of the forward op, or its @GRAD."""

    type: str
    inputs: dict[str, str]
    outputs: dict[str, str]


class Schema(NamedTuple):
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    # int, long, float, string, bool or block, or one of those with an "s" for a list
    kinds: dict[str, str]
    defaults: dict[str, Any]
    gradient: GradientTemplate | None
    differentiable: bool


def parse_slots(text: str) -> tuple[Slot, ...]:
    return tuple(Slot(word.rstrip("*?"), "*" in word, "?" in word) for word in text.split())


@functools.cache
def _recorded() -> dict[str, Any]:
    return json.loads((Path(__file__).parents[1] / "schema.json").read_text(encoding="utf-8"))


@functools.cache
def schema_of(op_type: str) -> Schema | None:
    """The schema of an op type, or None if Paddle 1.8.5 has no such op."""
    entry = _recorded().get(op_type)
    if entry is None:
        return None
    attrs, gradient = entry["attrs"], entry.get("gradient")
    return Schema(
        parse_slots(entry["inputs"]),
        parse_slots(entry["outputs"]),
        {name: facts[0] for name, facts in attrs.items()},
        {name: facts[1] for name, facts in attrs.items() if len(facts) > 1},
        GradientTemplate(**gradient) if gradient else None,
        "gradient" in entry or "sub_block" in attrs,
    )
