"""Products of matrices and vectors."""

from __future__ import annotations

from ....graph import Variable
from ..layer_helper import apply_op

__all__ = ["matmul"]


def matmul(
    x: Variable,
    y: Variable,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
) -> Variable:
    """`alpha` times the matrix product over the last two axes; the others are batches."""
    attrs = {"transpose_X": transpose_x, "transpose_Y": transpose_y, "alpha": alpha}
    return apply_op("matmul", {"X": x, "Y": y}, attrs, name)
