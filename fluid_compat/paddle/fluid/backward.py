"""Gradients, as ops appended to the program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...errors import located, user_origin
from ...graph import OpRole, Variable, as_list
from ...graph.backward import Backward
from ...graph.names import GRAD, grad_var_name
from ...graph.recompute import recompute

__all__ = ["append_backward", "gradients"]
_append_grad_suffix_ = grad_var_name


def _strip_grad_suffix_(name: str) -> str:
    return name.partition(GRAD)[0]


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, set | frozenset) else as_list(given)


def _names(given: Any, what: str) -> list[str]:
    found = [getattr(item, "name", item) for item in _listed(given)]
    if not all(isinstance(name, str) for name in found):
        raise TypeError(located(f"{what} takes Variables or their names", user_origin()))
    return found


def append_backward(
    loss: Variable,
    parameter_list: Any = None,
    no_grad_set: Any = None,
    callbacks: Sequence[Callable[..., Any]] | None = None,
    checkpoints: Any = None,
) -> list[tuple[Variable, Variable]]:
    """Append the gradient of a loss, and return the (parameter, gradient) pairs that it reaches.

    With `checkpoints`, the backward pass keeps those and computes the other results again.
    """
    if not isinstance(loss, Variable):
        raise TypeError(located(f"the loss must be a Variable, not {loss!r:.60}", user_origin()))
    if any(size != 1 for size in loss.shape):
        message = f"the loss must be one number, but its shape is {loss.shape}; use layers.mean"
        raise ValueError(located(message, user_origin()))
    program = loss.block.program
    block = program.current_block()
    if loss.op is not None:
        loss.op._set_attr("op_role", OpRole.Forward | OpRole.Loss)
    backward = Backward(block, set(_names(no_grad_set, "no_grad_set")))
    backward.seed_loss(loss)
    forward, found = list(block.ops), backward.append(callbacks=callbacks or ())
    if checkpoints:
        recompute(block, forward, _names(checkpoints, "checkpoints"))
    trainable = [p.name for p in program.global_block().all_parameters() if p.trainable]
    chosen = trainable if parameter_list is None else _names(parameter_list, "parameter_list")
    find = block._var_recursive
    pairs = [(find(name), find(found[name])) for name in chosen if find(name).name in found]
    for parameter, gradient in pairs:
        assert gradient.op is not None
        marked = gradient.op.attr("op_role_var")
        gradient.op._set_attr("op_role_var", [parameter.name, gradient.name, *marked])
    return pairs


def calc_gradient(
    targets: Any, inputs: Any, target_gradients: Any = None, no_grad_set: Any = None
) -> Any:
    """As `gradients`, but one input gives one Variable and not a list."""
    found = gradients(targets, inputs, target_gradients, no_grad_set)
    return found[0] if len(found) == 1 else found


def gradients(
    targets: Any, inputs: Any, target_gradients: Any = None, no_grad_set: Any = None
) -> list[Variable | None]:
    """The gradient of the targets' sum for each input, or None where it has none."""
    targets, inputs = _listed(targets), _listed(inputs)
    seeds = _listed(target_gradients) or [None] * len(targets)
    if not targets or not all(isinstance(var, Variable) for var in targets + inputs):
        raise TypeError(located("gradients takes Variables as targets and inputs", user_origin()))
    if len(seeds) != len(targets):
        raise ValueError(located("give one target_gradient for each target", user_origin()))
    block = targets[0].block
    if any(var.block.program is not block.program for var in targets + inputs):
        raise ValueError(located("the targets and inputs must be in one Program", user_origin()))
    backward = Backward(block, set(_names(no_grad_set, "no_grad_set")))
    for target, seed in zip(targets, seeds):
        if seed is not None and (seed.shape, seed.dtype) != (target.shape, target.dtype):
            message = f"a target_gradient must be like its target:\n  {seed!r}\n  {target!r}"
            raise ValueError(located(message, user_origin()))
        backward.seed(target, seed)
    found = backward.append(sources=[var.name for var in inputs])
    return [block._var_recursive(found[var.name]) if var.name in found else None for var in inputs]
