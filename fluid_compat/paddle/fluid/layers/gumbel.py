"""The one layer that Fluid lacked and later Paddle has."""

from __future__ import annotations

from typing import Any

from ....graph import Variable, default_main_program
from ...nn import functional
from ...tensor.dispatch import operand

__all__ = ["gumbel_softmax"]


def gumbel_softmax(
    x: Any, temperature: Any = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Variable:
    """Add `paddle.nn.functional.gumbel_softmax` to the program, even if `x` is an eager Tensor."""
    x = operand(x, default_main_program().current_block())
    return functional.gumbel_softmax(x, temperature, hard, axis, name)
