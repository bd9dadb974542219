"""Weight decay, added to gradients before the optimizer sees them."""

from __future__ import annotations

from typing import Any

from ...graph import Block, Variable
from ...graph.names import name_scope
from ...values import VarType

__all__ = ["L1Decay", "L1DecayRegularizer", "L2Decay", "L2DecayRegularizer"]


def _apply(block: Block, op_type: str, x: Variable, **attrs: Any) -> Variable:
    out = block.create_var(dtype=x.dtype, shape=x.shape, lod_level=x.lod_level)
    block.append_op(op_type, {"X": x}, {"Out": out}, attrs)
    return out


class WeightDecayRegularizer:
    """Calling one appends ops, and returns the term to add to a parameter's gradient."""

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        raise NotImplementedError


class L2DecayRegularizer(WeightDecayRegularizer):
    """Adds `regularization_coeff * parameter` to the gradient."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._regularization_coeff = regularization_coeff

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        return _apply(block, "scale", param, scale=self._regularization_coeff)

    def __str__(self) -> str:
        return f"L2Decay, regularization_coeff={self._regularization_coeff:f}"


class L1DecayRegularizer(WeightDecayRegularizer):
    """Adds `regularization_coeff * sign(parameter)` to the gradient."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._regularization_coeff = regularization_coeff

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        decay = _apply(block, "sign", param)
        block.append_op(
            "scale", {"X": decay}, {"Out": decay}, {"scale": self._regularization_coeff}
        )
        return decay

    def __str__(self) -> str:
        return f"L1Decay, regularization_coeff={self._regularization_coeff:f}"


def _regularised(param: Any, grad: Variable | None, default: Any) -> Variable | None:
    regularizer = getattr(param, "regularizer", None) or default
    if grad is None or regularizer is None:
        return grad
    block = grad.block
    with block.program._optimized_guard([param, grad]):
        term, total = regularizer(param, grad, block), grad
        if grad.type == VarType.SELECTED_ROWS:  # decay touches every row, so the sum is dense
            name = f"{grad.name}@NEWGRAD@"
            total = block.create_var(name=name, dtype=param.dtype, shape=param.shape)
        block.append_op("sum", {"X": [grad, term]}, {"Out": total})
    return total


def append_regularization_ops(
    parameters_and_grads: Any, regularization: WeightDecayRegularizer | None = None
) -> list[tuple[Any, Any]]:
    """Add each parameter's own decay, or else this one, to its gradient."""
    with name_scope("regularization"):
        return [(p, _regularised(p, grad, regularization)) for p, grad in parameters_and_grads]


L1Decay = L1DecayRegularizer
L2Decay = L2DecayRegularizer
