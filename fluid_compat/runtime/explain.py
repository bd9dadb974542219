"""What `fluid-compat run --explain` prints: each compilation, and its cause."""

from __future__ import annotations

import weakref

import jax

from .. import explaining
from ..ops.base.settings import paddle_numerics
from ..values import Array, Ragged, Value
from .evaluation import Env
from .routine import Instruction, nested
from .segment import body_of
from .span import Span

WITH_KERNELS = ("gumbel_softmax", "sparse_mask_as")
_last_inputs: weakref.WeakKeyDictionary[Span, dict[str, str]] = weakref.WeakKeyDictionary()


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
    if not explaining.is_on():
        return ""
    names = {v: n for each in span.instructions for v, n in zip(each.inputs, each.input_names)}
    inputs = {names[value]: _layout(env[value]) for value in span.inputs if value in names}
    last, _last_inputs[span] = _last_inputs.get(span), inputs
    if last is None:
        return "its first run"
    changes = [f"{n!r} went from {last[n]} to {new}" for n, new in inputs.items() if new != last[n]]
    return "; ".join(changes[:3]) or "these inputs came again"


def happened(span: Span, what: str, why: str) -> None:
    if explaining.is_on():
        ends = f"{_op(span.instructions[0])} to {_op(span.instructions[-1])}"
        explaining.say(f"{len(span.instructions)} ops, {ends}: {what}, because {why}")


def split(instruction: Instruction) -> None:
    if explaining.is_on():
        why = "it runs on the host" if instruction.host else "it needs a size that depends on data"
        explaining.say(f"the step splits at {_op(instruction)}: {why}")


def kernels(span: Span, env: Env, key: Array) -> None:
    """Kernels tell which code they run as they are traced, and cached code is never traced."""
    instructions = nested(span.instructions) if explaining.is_on() else ()
    if any(each.op_type.startswith(WITH_KERNELS) for each in instructions):
        with paddle_numerics():
            body_of(span).function.eval_shape([env[value] for value in span.inputs], key)
