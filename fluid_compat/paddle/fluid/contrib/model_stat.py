"""A table of a network's parameters and arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ....graph import Operator, Program

__all__ = ["summary"]
_ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "prelu")
_HEADINGS = ("No.", "TYPE", "INPUT", "OUTPUT", "PARAMs", "FLOPs")


class _Row(NamedTuple):
    """An op's cost for one sample. The shapes have no batch axis."""

    type: str
    input: tuple[int, ...]
    output: tuple[int, ...]
    parameters: int
    operations: int


def _row(op: Operator) -> _Row | None:
    def shape(slot: str) -> tuple[int, ...]:
        held = op.input(slot) or op.output(slot)
        return op.block._var_recursive(held[0]).shape if held else (0,)

    def size(slot: str) -> int:
        return abs(prod(shape(slot)))

    if op.type in ("conv2d", "depthwise_conv2d"):
        source, result, weights = "Input", "Output", size("Filter") + size("Bias")
        per_element = 2 * weights // shape("Filter")[0]
    elif op.type == "mul" and "fc" in op.output("Out")[0]:
        source, result, weights, per_element = "X", "Out", size("Y"), shape("Y")[0]
    elif op.type == "pool2d":
        source, result, weights, per_element = "X", "Out", 0, prod(op.attr("ksize"))
    elif op.type == "batch_norm":
        source, result, weights, per_element = "X", "Y", size("Scale") + size("Bias"), 2
    elif op.type in _ACTIVATIONS:
        source, result, weights, per_element = "X", "Out", size("Alpha"), 1
    else:
        return None
    output = shape(result)[1:]
    return _Row(op.type, shape(source)[1:], output, weights, abs(prod(output) * per_element))


def _table(rows: Sequence[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in (_HEADINGS, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    rule = "+" + "+".join("-" * (width + 2) for width in widths) + "+"
    head, *body = ("| " + " | ".join(map(str.rjust, row, widths)) + " |" for row in cells)
    return "\n".join([rule, head, rule, *body, rule])


def summary(main_prog: Program) -> None:
    """Print the parameters and the operations per sample of the usual layers of a CNN."""
    rows = [row for block in main_prog.blocks for op in block.ops if (row := _row(op))]
    parameters = sum(row.parameters for row in rows)
    operations = sum(row.operations for row in rows)
    print(_table([(number, *row) for number, row in enumerate(rows)]))
    print(f"Total PARAMs: {parameters}({parameters / 1e6:.4f}M)")
    print(f"Total FLOPs: {operations}({operations / 1e9:.2f}G)")
    print(f"Counted: convolutions, fc, batch_norm, pool2d, {', '.join(_ACTIVATIONS)}")
