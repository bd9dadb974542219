"""What `fluid-compat run --explain` prints: each compilation, and its cause."""

from __future__ import annotations

import os
import sys
import weakref

import jax

from ..values import Ragged, Value
from .evaluation import Env
from .routine import Instruction
from .span import Span

_last_inputs: weakref.WeakKeyDictionary[Span, dict[str, str]] = weakref.WeakKeyDictionary()


def _enabled() -> bool:
    return os.environ.get("FLUID_COMPAT_EXPLAIN", "0") not in ("", "0")


def _say(text: str) -> None:
    print(f"fluid-compat: {text}", file=sys.stderr, flush=True)


def _op(instruction: Instruction) -> str:
    origin = instruction.origin
    return instruction.op_type + (f" ({origin.file}:{origin.line})" if origin else "")


def _layout(value: Value) -> str:
    if isinstance(value, Ragged):
        sequences = f" in {len(value.offsets[0]) - 1} sequences" if value.offsets else ""
        return f"{_layout(value.data)} padded rows{sequences}"
    return ", ".join(f"{leaf.dtype}{list(leaf.shape)}" for leaf in jax.tree.leaves(value))


def cause(span: Span, env: Env) -> str:
    """Which inputs differ from the last time that this span met new ones."""
    if not _enabled():
        return ""
    names = {v: n for each in span.instructions for v, n in zip(each.inputs, each.input_names)}
    inputs = {names[value]: _layout(env[value]) for value in span.inputs if value in names}
    last, _last_inputs[span] = _last_inputs.get(span), inputs
    if last is None:
        return "its first run"
    changes = [f"{n!r} went from {last[n]} to {new}" for n, new in inputs.items() if new != last[n]]
    return "; ".join(changes[:3]) or "these inputs came again"


def happened(span: Span, what: str, why: str) -> None:
    if _enabled():
        ends = f"{_op(span.instructions[0])} to {_op(span.instructions[-1])}"
        _say(f"{len(span.instructions)} ops, {ends}: {what}, because {why}")


def split(instruction: Instruction) -> None:
    if _enabled():
        why = "it runs on the host" if instruction.host else "it needs a size that depends on data"
        _say(f"the step splits at {_op(instruction)}: {why}")
