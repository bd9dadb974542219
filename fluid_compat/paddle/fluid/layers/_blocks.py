"""What the control-flow layers share: building a sub-block, and nested results."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ....graph import Block, Variable, default_main_program
from ....graph.dataflow import free_reads, free_writes
from ....values import VarType
from ._arguments import invalid


@contextlib.contextmanager
def sub_block() -> Iterator[Block]:
    """Build into a new block, inside the current one."""
    program = default_main_program()
    block = program._create_block()
    try:
        yield block
    finally:
        program._rollback()


@contextlib.contextmanager
def in_parent_block() -> Iterator[Block]:
    """Build outside the current block for a moment."""
    program = default_main_program()
    inner = program.current_block_idx
    program._rollback()
    try:
        yield program.current_block()
    finally:
        program.current_block_idx = inner


def step_scopes() -> Variable:
    return default_main_program().current_block().create_var(type=VarType.STEP_SCOPES)


def borders(block: Block) -> tuple[list[str], list[str]]:
    """The outer variables that a block reads, and those that it writes."""
    return free_reads(block), free_writes(block)


def require_condition(value: Any, what: str) -> None:
    if not isinstance(value, Variable) or value.dtype != VarType.BOOL:
        raise invalid(f"{what} must be a boolean Variable, not {value!r:.100}", TypeError)
    if any(size not in (1, -1) for size in value.shape):
        raise invalid(f"{what} must have one element, but its shape is {value.shape}", TypeError)
