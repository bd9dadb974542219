"""What an op reads and writes, the ops of its sub-blocks included."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..values import VarType
from .names import EMPTY

if TYPE_CHECKING:
    from .block import Block
    from .operator import Operator


def free_reads(block: Block) -> list[str]:
    """The variables of enclosing blocks that a block reads."""
    found = (name for op in block.ops for name in reads(op))
    return [name for name in dict.fromkeys(found) if name not in block.vars]


def free_writes(block: Block) -> list[str]:
    """The variables of enclosing blocks that a block writes."""
    found = (name for op in block.ops for name in writes(op))
    return [name for name in dict.fromkeys(found) if name not in block.vars]


def reads(op: Operator) -> list[str]:
    inner = [name for block in op.sub_blocks for name in free_reads(block)]
    return [name for name in dict.fromkeys(op.input_arg_names + inner) if name != EMPTY]


def writes(op: Operator) -> list[str]:
    inner = [name for block in op.sub_blocks for name in free_writes(block)]
    return [name for name in dict.fromkeys(op.output_arg_names + inner) if name != EMPTY]


def overwrites(op: Operator) -> list[str]:
    """The variables whose old value is surely gone. A branch may not run; an array only grows."""
    if op.sub_blocks:
        return []
    found = ((name, op.block._find_var_recursive(name)) for name in writes(op))
    return [name for name, var in found if var is None or var.type != VarType.LOD_TENSOR_ARRAY]
