"""What `fluid-compat run --explain` prints: each compilation, and its cause."""

from __future__ import annotations

from .. import explaining, settings
from ..ir import Instruction
from ..primitives.formulas import Symbols
from .shapes.inputs import Inputs
from .shapes.pattern import Pattern
from .shapes.sizes import Sizes
from .span import Span

WITH_KERNELS = ("gumbel_softmax", "sparse_mask_as")


def _op(instruction: Instruction) -> str:
    origin = instruction.origin
    return instruction.op_type + (f" ({origin.file}:{origin.line})" if origin else "")


def cause(inputs: Inputs, old: tuple[Sizes, Sizes] | None, new: tuple[Sizes, Sizes]) -> str:
    """Which inputs differ between two runs. Each is given as its rows and its dense sizes."""
    if old is None or not settings.explains():
        return "its first run"
    before, after = inputs.names(*old), inputs.names(*new)
    changes = [
        f"{n!r} went from {before[n]} to {now}" for n, now in after.items() if now != before[n]
    ]
    return "; ".join(changes[:3]) or (
        "these inputs came again" if old == new else "a size that an op was given changed"
    )


def capacity(inputs: Inputs, rows: Sizes, pattern: Pattern, symbols: Symbols) -> str:
    """The padded inputs of some compiled code, in words that follow a verb."""
    if not settings.explains() or not (rows or symbols):
        return ""
    shown = list(inputs.names(rows, pattern.at(symbols)).values())[:3]
    return f" for shapes up to {' and '.join(shown)}"


def happened(span: Span, what: str, why: str) -> None:
    if settings.explains():
        ends = f"{_op(span.instructions[0])} to {_op(span.instructions[-1])}"
        explaining.say(f"{len(span.instructions)} ops, {ends}: {what}, because {why}")


def split(instruction: Instruction) -> None:
    if settings.explains():
        why = "it runs on the host" if instruction.host else "it needs a size that depends on data"
        explaining.say(f"the step splits at {_op(instruction)}: {why}")


def has_kernels(span: Span) -> bool:
    """Kernels tell which code they run as they are traced, so even cached code must be traced."""
    return settings.explains() and any(
        each.op_type.startswith(WITH_KERNELS) for each in span.nested
    )
