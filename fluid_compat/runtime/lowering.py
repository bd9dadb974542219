"""From a block's ops to instructions."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from ..graph import Block, Operator
from ..graph.inference import bind, op_error
from ..graph.links import Links, Signature, flat
from ..graph.support import PLUMBING
from ..ops import lookup
from ..ops.base.computation import Computation, Forward
from ..ops.base.gradient import Gradient
from .routine import Instruction

# Ops with sub-blocks. Each lowers its body and returns the computation that runs it.
CONTROL_FLOW: dict[str, Callable[[Operator, Signature], Computation]] = {}


def _unwritten(computation: Computation, signature: Signature) -> list[str]:
    """Outputs that the op leaves as they are, such as batch norm's statistics in inference."""
    if not isinstance(computation, Forward) or computation.definition.unwritten is None:
        return []
    slots = computation.definition.unwritten(**dict(computation.attrs)).split()
    return [name for slot in slots for name in signature.outputs[slot]]


class Lowering:
    """A block's instructions. `inputs` numbers the names that it reads before it writes them."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.inputs: dict[str, int] = {}
        self.written: dict[str, int] = {}
        self.numbers = itertools.count()
        self._links = Links(block)
        self._lowered: dict[Operator, Instruction] = {}
        for position, op in enumerate(block.ops):
            if op.type not in PLUMBING:
                self._lowered[op] = self._lower(op, position)
        self.instructions = list(self._lowered.values())

    def value(self, name: str) -> int:
        """The latest value of a name."""
        if name in self.written:
            return self.written[name]
        if name not in self.inputs:
            self.inputs[name] = next(self.numbers)
        return self.inputs[name]

    def _computation(self, op: Operator, signature: Signature) -> Computation:
        if signature.forward is not None:
            of = self._lowered[signature.forward].computation
            return Gradient(of, signature.seeded, signature.wanted)
        if op.type in CONTROL_FLOW:
            return CONTROL_FLOW[op.type](op, signature)
        definition = lookup(op.type)
        assert definition is not None
        return bind(op, definition)

    def _lower(self, op: Operator, position: int) -> Instruction:
        try:
            signature = self._links.signature(op)
            computation = self._computation(op, signature)
        except ValueError as error:
            raise op_error(op.type, op.origin, [], error) from error
        forward = self._lowered[signature.forward] if signature.forward else None
        # A gradient sees the values that its forward op saw, even if their names were reused.
        inherited, names = forward.inputs if forward else (), flat(signature.inputs)
        inputs = (*inherited, *map(self.value, names[len(inherited) :]))
        outputs = [(name, next(self.numbers)) for name in flat(signature.outputs)]
        idle = _unwritten(computation, signature)
        self.written.update((name, value) for name, value in outputs if name not in idle)
        return Instruction(
            computation,
            inputs,
            tuple(value for _, value in outputs),
            op.type,
            forward.origin if forward else op.origin,
            names,
            salt=forward.salt if forward else position,
            forward=forward,
            handle=next(self.numbers) if computation.needs_values else None,
        )
