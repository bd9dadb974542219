"""Finding, deleting and printing ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TextIO

from .....graph import Block, Operator, Program

__all__ = ["delete_ops", "find_op_by_input_arg", "find_op_by_output_arg", "program_to_code"]


def delete_ops(block: Block, ops: Iterable[Operator]) -> None:
    """Remove these ops from the block."""
    for op in list(ops):
        block._remove_op(block.ops.index(op))


def find_op_by_input_arg(block: Block, arg_name: str) -> int:
    """The position of the first op that reads this variable, or -1."""
    return next((at for at, op in enumerate(block.ops) if arg_name in op.input_arg_names), -1)


def find_op_by_output_arg(block: Block, arg_name: str, reverse: bool = False) -> int:
    """The position of the first op that writes this variable, or of the last; -1 if none does."""
    found = [at for at, op in enumerate(block.ops) if arg_name in op.output_arg_names]
    return found[-1 if reverse else 0] if found else -1


def program_to_code(
    prog: Program, fout: TextIO | None = None, skip_op_callstack: bool = True
) -> None:
    """Print each variable and each op on one line. Ops keep no call stack to print."""
    print(repr(prog), file=fout)
