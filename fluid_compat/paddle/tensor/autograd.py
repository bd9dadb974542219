"""The gradients of eager Tensors, by the reverse pass over the ops that made them."""

from __future__ import annotations

import collections
import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from ...ir import Instruction, Reverse
from ...ops.base.gradient import Gradient
from .eager import Edge, Node, Tensor, filled_like, holding
from .engine import Applied, glue
from .mode import set_grad_enabled


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple | set) else [items]


def _added(total: Tensor | None, part: Tensor) -> Tensor:
    return part if total is None else glue(operator.add, [total, part])


def _seed_for(output: Tensor, given: Tensor | None) -> Tensor:
    if given is None:
        return holding(filled_like(output._value, 1))
    if not isinstance(given, Tensor):
        raise TypeError(f"a gradient must be a Tensor, not {type(given).__name__}")
    wanted, found = output._value, given._value
    if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        raise ValueError(
            f"the gradient of a {wanted.dtype}{output.shape} cannot be {found.dtype}{given.shape}"
        )
    if not output.is_sparse() and not given.is_sparse():
        return given
    from ..sparse import mask_as, to_dense  # that package builds on this one

    dense = to_dense(given) if given.is_sparse() else given
    return mask_as(dense, output.detach()) if output.is_sparse() else dense


def _history(outputs: Sequence[Tensor], after: int = -1) -> list[Node]:
    """The nodes that the outputs depend on, oldest first, going back to the serial `after`."""
    found: set[Node] = set()
    pending = [output._edge for output in outputs]
    while pending:
        edge = pending.pop()
        if edge is None or edge[0] in found:
            continue
        found.add(node := edge[0])
        if isinstance(node, Applied) and node.serial > after:
            if not node.inputs:
                raise RuntimeError(
                    "an earlier backward pass has freed this part of the computation; "
                    "give that pass retain_graph=True"
                )
            pending += node.edges
    return sorted(found, key=operator.attrgetter("serial"))


def _gradients(
    nodes: Sequence[Node],
    seeds: Sequence[tuple[Tensor, Any]],
    wanted: Sequence[Edge],
    retain: bool,
    blocked: Sequence[Any] = (),
) -> dict[Edge, Tensor]:
    """Run the reverse pass of these nodes. `seeds` pairs each output with its gradient."""
    numbers = itertools.count()
    values: dict[Any, int] = collections.defaultdict(numbers.__next__)
    applied = {}
    for node in (node for node in nodes if isinstance(node, Applied) and node.inputs):
        inputs = tuple(values[edge] for edge in node.edges)
        outputs = tuple(values[node, at] for at in range(len(node.outputs)))
        flows = tuple(at for at in node.wanted if node.edges[at] not in blocked)
        what = node.operation.computation
        applied[Instruction(what, inputs, outputs, what.name, flows=flows)] = node
    given = [_seed_for(*pair) for pair in seeds]
    ends = {
        at: values[out._edge]
        for at, (out, _) in enumerate(seeds)
        if out._edge not in (None, *blocked)
    }
    reverse = Reverse(list(applied), {edge: values[edge] for edge in wanted}, ends, numbers, False)
    env = {number: given[at] for at, number in reverse.seeds.items()}
    results = set(reverse.gradients.values())
    for each in reverse.instructions:
        gradient = each.computation
        terms = (
            each.inputs[-len(gradient.seeded) :] if isinstance(gradient, Gradient) else each.inputs
        )
        tensors = [env[value] if value in results else env.pop(value) for value in terms]
        if each.forward and isinstance(gradient, Gradient):
            env.update(zip(each.outputs, applied[each.forward].input_gradients(gradient, tensors)))
            if not retain:
                applied[each.forward].release()
        else:
            env[each.outputs[0]] = functools.reduce(_added, tensors)
    return {edge: env[number] for edge, number in reverse.gradients.items()}


def backward(tensor: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
    """Add this tensor's gradient to the `grad` of each leaf that it was computed from."""
    nodes = _history([tensor])
    held = (((node, at), keeper()) for node in nodes for at, keeper in node.keepers.items())
    keepers = {edge: keeper for edge, keeper in held if keeper is not None and keeper._edge == edge}
    with set_grad_enabled(False):
        found = _gradients(nodes, [(tensor, grad_tensor)], list(keepers), retain_graph)
        for edge, gradient in found.items():
            keepers[edge].grad = _added(keepers[edge].grad, gradient.detach())


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
) -> list[Tensor | None]:
    """The gradients of eager `outputs` for `inputs`. `create_graph` gives them gradients."""
    outputs, inputs = _listed(outputs), _listed(inputs)
    if not all(isinstance(tensor, Tensor) for tensor in outputs + inputs):
        raise TypeError("paddle.grad takes eager Tensors; for Variables, use fluid.gradients")
    if not only_inputs:
        raise ValueError("only_inputs=False is not supported; use backward() to fill `grad`")
    given = [None] * len(outputs) if grad_outputs is None else _listed(grad_outputs)
    blocked = [] if no_grad_vars is None else [t._edge for t in _listed(no_grad_vars)]
    retain = create_graph if retain_graph is None else retain_graph
    wanted = [tensor._edge for tensor in inputs if tensor._edge is not None]
    nodes = _history(outputs, min((node.serial for node, _ in wanted), default=-1))
    with set_grad_enabled(create_graph):
        seeds = list(zip(outputs, given, strict=True))
        found: dict[Any, Tensor] = _gradients(nodes, seeds, wanted, retain, blocked)
    for position, tensor in enumerate(inputs):
        if tensor._edge not in found and not allow_unused:
            raise ValueError(
                f"the outputs do not depend on input {position}, or it has stop_gradient=True; "
                "pass allow_unused=True to get None for it"
            )
    return [found.get(tensor._edge) for tensor in inputs]
