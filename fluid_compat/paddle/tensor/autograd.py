"""Walks the tape backwards."""

from __future__ import annotations

import heapq
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from .eager import Edge, Node, Tensor, filled_like, holding
from .engine import Step, glue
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


def _walk(
    outputs: Sequence[Tensor], given: Sequence[Any], retain: bool, blocked: Sequence[Any] = ()
) -> Iterator[tuple[Node, dict[int, Tensor]]]:
    """Each node that the outputs depend on, with the finished gradients of its own outputs."""
    pending: dict[Node, dict[int, Tensor]] = {}
    queue: list[tuple[int, Node]] = []

    def send(edge: Edge | None, gradient: Tensor) -> None:
        if edge is None or edge in blocked:
            return
        node, index = edge
        if node not in pending:
            pending[node] = {}
            heapq.heappush(queue, (-node.serial, node))
        pending[node][index] = _added(pending[node].get(index), gradient)

    for output, seed in zip(outputs, given, strict=True):
        send(output._edge, _seed_for(output, seed))
    while queue:
        node = heapq.heappop(queue)[1]
        seeds = pending.pop(node)
        yield node, seeds
        if not isinstance(node, Step):
            continue
        if not node.inputs:
            raise RuntimeError(
                "an earlier backward pass has freed this part of the computation; "
                "give that pass retain_graph=True"
            )
        for index, gradient in zip(node.wanted, node.input_gradients(seeds)):
            send(node.edges[index], gradient)
        if not retain:
            node.release()


def backward(tensor: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
    """Add this tensor's gradient to the `grad` of each leaf that it was computed from."""
    with set_grad_enabled(False):
        for node, gradients in _walk([tensor], [grad_tensor], retain_graph):
            for index, reference in node.keepers.items():
                keeper = reference()
                if keeper is not None and keeper._edge == (node, index) and index in gradients:
                    keeper.grad = _added(keeper.grad, gradients[index].detach())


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
    found: dict[Edge | None, Tensor | None] = {tensor._edge: None for tensor in inputs}
    with set_grad_enabled(create_graph):
        for node, gradients in _walk(outputs, given, retain, blocked):
            found.update({(node, i): g for i, g in gradients.items() if (node, i) in found})
            if all(gradient is not None for gradient in found.values()):
                break
    for position, tensor in enumerate(inputs):
        if found[tensor._edge] is None and not allow_unused:
            raise ValueError(
                f"the outputs do not depend on input {position}, or it has stop_gradient=True; "
                "pass allow_unused=True to get None for it"
            )
    return [found[tensor._edge] for tensor in inputs]
