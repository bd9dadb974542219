"""Cutting a program down, in place."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..errors import suggestion
from ..values import VarType
from .dataflow import overwrites, reads, writes
from .operator import Operator, OpRole

if TYPE_CHECKING:
    from .block import Block
    from .program import Program


def set_test_mode(program: Program) -> None:
    for block in program.blocks:
        for op in block.ops:
            if op.has_attr("is_test"):
                op._set_attr("is_test", True)


def drop_training_ops(program: Program) -> None:
    """Remove gradients, optimizers and schedules. As in Paddle, a schedule alone stays."""
    training = OpRole.Backward | OpRole.Optimize
    if not any(op.role & training for block in program.blocks for op in block.ops):
        return
    for block in program.blocks:
        block.ops = [op for op in block.ops if not op.role & (training | OpRole.LRSched)]
    _drop_unused(program, keep=())


def drop_readers(program: Program) -> None:
    block = program.global_block()
    readers = {name for name, var in block.vars.items() if var.type == VarType.READER}
    block.ops = [op for op in block.ops if readers.isdisjoint(reads(op) + writes(op))]
    for name in readers:
        block._remove_var(name)


def keep_only(program: Program, fed: Iterable[str], targets: Iterable[Any]) -> None:
    """Keep the ops that the targets need. A target is a Variable, its name or an Operator."""
    block, fed = program.global_block(), set(fed)
    chosen = {target.identity for target in targets if isinstance(target, Operator)}
    names = {getattr(t, "name", t) for t in targets if not isinstance(t, Operator)}
    for name in names - block.vars.keys():
        raise ValueError(f"the program has no variable {name!r}.{suggestion(name, block.vars)}")
    needed, kept = names - fed, []
    for op in reversed(block.ops):
        # A parameter as a target means its value, not the optimizer that writes it next.
        updates_only = op.role & OpRole.Optimize and needed.isdisjoint(set(writes(op)) - names)
        if op.identity in chosen or not (needed.isdisjoint(writes(op)) or updates_only):
            kept.append(op)
            chosen.add(op.identity if op.forward is None else op.forward)
            needed = needed.difference(overwrites(op)).union(reads(op)) - fed
    block.ops = kept[::-1]
    _drop_unused(program, keep=names)


def _reachable(block: Block) -> list[Block]:
    inner = [child for op in block.ops for sub in op.sub_blocks for child in _reachable(sub)]
    return [block, *inner]


def _drop_unused(program: Program, keep: Iterable[str]) -> None:
    blocks = sorted(set(_reachable(program.global_block())), key=lambda block: block.idx)
    ops = [op for block in blocks for op in block.ops]
    used = {*keep, *(name for op in ops for name in op.input_arg_names + op.output_arg_names)}
    for op in ops:
        if op.sub_blocks:  # a recurrent op names its inner states in attributes
            used.update(op.attrs.get("states", ()), op.attrs.get("ex_states", ()))
    numbers = {block.idx: index for index, block in enumerate(blocks)}
    for block in blocks:
        block.vars = {name: var for name, var in block.vars.items() if name in used}
        block.idx, block.parent_idx = numbers[block.idx], numbers.get(block.parent_idx, -1)
    program.blocks = blocks
    program.edited()
