"""Ops with a sub-block. Each is traced where shapes allow, and driven from the host otherwise."""

from ...ir.lowering import ControlFlow
from .conditional import Conditional
from .loop import While
from .recurrent import Recurrent

CONTROL_FLOW: ControlFlow = {
    "conditional_block": Conditional,
    "conditional_block_infer": Conditional,
    "while": While,
    "recurrent": Recurrent,
}
