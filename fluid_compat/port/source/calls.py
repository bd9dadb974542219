"""The ops that no rule covers: each becomes a call of its own function, and a body a class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from ...ir import Instruction
from ...ops.base.computation import grouped
from ..custom import FUNCTIONS
from ..model import refusal
from .bodies import BodyPlan
from .code import Cell, Member, expression, literal
from .translation import Op, Translator


def translate(t: Translator) -> None:
    """Turn all of a translator's instructions into statements."""
    for instruction in t.plan.routine.instructions:
        wanted = t.begin(instruction)
        if instruction in t.probe.steps:
            _body(t, instruction)
        elif instruction.op_type in FUNCTIONS:
            _users_function(t, Op(instruction))
        elif not t.by_rule(Op(instruction), wanted):
            _own_function(t, Op(instruction), wanted)
        for value in wanted:
            t.require_layout(instruction, value)


def _keyword(name: str, value: Any) -> str:
    try:
        expression(f"f({name}=0)")
    except SyntaxError:  # such as `lambda`
        return f"**{{{name!r}: {literal(value)}}}"
    return f"{name}={literal(value)}"


def _argument(t: Translator, held: Any, whole: bool) -> str:
    if isinstance(held, list):
        return f"[{', '.join(_argument(t, each, whole) for each in held)}]"
    return "None" if held not in t.seen else t.whole(held) if whole else t.plain(held)


def _own_function(t: Translator, op: Op, wanted: Sequence[int]) -> None:
    if op.instruction in t.probe.measured:
        raise refusal(op.instruction, "takes a size from its inputs in a way that source cannot")
    definition, returned = op.forward.definition, t.probe.returned[op.instruction]
    pairs = zip(definition.inputs, op.arguments)
    arguments = [_argument(t, held, slot.name in definition.ragged) for slot, held in pairs]
    try:
        arguments += [_keyword(name, value) for name, value in op.attrs.items()]
    except TypeError as error:
        raise refusal(op.instruction, f"has an attribute that is no plain data: {error}") from None
    supplied = {"xp": t.xp(op), "rng": "None"}
    arguments += [f"{name}={supplied[name]}" for name in sorted(definition.injected)]
    name = t.context.extractor.reference(definition.function, op.type, op.instruction)
    result = t.emit(f"{name}({', '.join(arguments)})")
    slots = grouped(definition.outputs, op.forward.output_counts, op.instruction.outputs)
    for path, ragged in jax.tree.leaves_with_path(returned):
        indices = [key.idx for key in path]
        held: Any = slots if type(returned) is tuple else slots[0]
        for index in indices:
            held = held[index] if held is not None and index < len(held) else None
        if held in wanted:
            t.define(held, result + "".join(f"[{index}]" for index in indices), ragged)


def _users_function(t: Translator, op: Op) -> None:
    name = t.context.extractor.reference(FUNCTIONS[op.type], op.type, op.instruction)
    results = t.emit(f"jax.tree.leaves({name}({', '.join(map(t.plain, op.x))}))")
    for index, value in enumerate(op.instruction.outputs):
        t.define(value, f"jnp.atleast_1d({results}[{index}])")


def _body(t: Translator, instruction: Instruction) -> None:
    plan = BodyPlan(instruction, t.plan, t.context.shared)
    body = Translator(t.context, plan, t.probe.steps[instruction])
    translate(body)
    member = Member("", {})
    t.context.members[member.id] = member
    t.context.cells.append(Cell(member, body.inputs, body.finish(), plan.noun))
    arguments = [_argument(t, held, False) for held in (*plan.arguments, *plan.constants)]
    arguments += [_keyword(name, value) for name, value in plan.options.items()]
    name = t.context.extractor.reference(plan.runner, plan.runner.__name__, instruction)
    results = t.emit(f"{name}({', '.join([member.id, *arguments])})")
    for place, value in zip(plan.places, instruction.outputs):
        if value in t.seen:
            t.define(value, f"{results}[{place}]")
