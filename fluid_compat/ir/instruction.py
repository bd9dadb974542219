"""One op, applied to numbered values that are each written once."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence

from ..errors import Origin
from ..ops.base.computation import Computation, Forward
from ..ops.base.gradient import Gradient


class InNumPy(Forward):
    """An op that is not worth compiling: a start-up program's initializer, or a loop's counter."""

    host = True


@dataclasses.dataclass(frozen=True, eq=False)
class Instruction:
    computation: Computation
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    op_type: str
    origin: Origin | None = None
    input_names: Sequence[str] = ()
    # The index of its op in the block. A gradient has its forward op's.
    position: int = 0
    # Tells its random numbers from those of other instructions.
    stream: int = 0
    # For a gradient, the instruction that it differentiates.
    forward: Instruction | None = None
    # The value in which it saves what its gradient must see besides inputs and outputs.
    saved: int | None = None
    # Its tensor arrays and rank tables. With any, it runs on the host, on its inputs as they are.
    objects: frozenset[int] = frozenset()
    # The inputs that a gradient flows back to, where that is not all of them.
    flows: tuple[int, ...] | None = None
    # The bugs of Paddle's to tell the user of, if the op notices them.
    watched: tuple[str, ...] = ()

    @property
    def host(self) -> bool:
        return bool(self.objects) or self.computation.host

    @property
    def only_routes(self) -> bool:
        """Whether it only passes tensors on, or counts, so that it need not wait for a device."""
        what = self.computation
        return not what.effects and (bool(self.objects) or isinstance(what, InNumPy))

    @property
    def reads(self) -> tuple[int, ...]:
        if self.forward is None or self.forward.saved is None:
            return self.inputs
        return (*self.inputs, self.forward.saved)

    @property
    def writes(self) -> tuple[int, ...]:
        return self.outputs if self.saved is None else (*self.outputs, self.saved)

    def gradient(
        self, gradient: Gradient, seeds: Sequence[int], outputs: Sequence[int], saved: int
    ) -> Instruction:
        """Its gradient, which sees the values that it saw, even if their names were reused."""
        return dataclasses.replace(
            self,
            computation=gradient,
            inputs=(*self.inputs, *self.outputs[: gradient.reads_outputs], *seeds),
            outputs=tuple(outputs),
            op_type=gradient.name,
            forward=self,
            saved=None if self.saved is None else saved,
            flows=None,
            watched=(),
        )


def nested(instructions: Iterable[Instruction]) -> list[Instruction]:
    """These instructions, each followed by those of its body."""
    found = []
    for instruction in instructions:
        computation = instruction.computation
        while isinstance(computation, Gradient):
            computation = computation.of
        body = getattr(computation, "body", None)
        found += [instruction, *(nested(body.routine.instructions) if body else ())]
    return found


def rewritten(
    instructions: Iterable[Instruction], change: Callable[[Instruction], Instruction]
) -> list[Instruction]:
    """`change` of each instruction. A gradient is linked to what its forward one has become."""
    changed: dict[Instruction | None, Instruction] = {}
    for old in instructions:
        new = change(old)
        forward = changed.get(new.forward, new.forward)
        changed[old] = new if forward is new.forward else dataclasses.replace(new, forward=forward)
    return list(changed.values())
