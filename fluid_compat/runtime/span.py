"""A run of instructions that can be traced together."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping

from ..ir import Instruction, Routine, nested
from ..ir.fingerprint import fingerprint, first_stream
from .checking import EARLIER_STATUS


class Span:
    """The instructions from `start` to `stop`, and the values that cross their borders.

    `updates` maps the state that it replaces in place to the new values. One that is `guarded`
    runs after other calls, and must not update if any of them has failed. One that is `exact`
    takes LoD tensors without padding.
    """

    def __init__(
        self,
        routine: Routine,
        start: int,
        stop: int,
        state: Collection[int],
        updates: Mapping[int, int],
        guarded: bool = False,
        exact: bool = False,
    ) -> None:
        self.routine, self.start, self.stop = routine, start, stop
        self.guarded, self.exact = guarded, exact
        self.instructions = instructions = routine.instructions[start:stop]
        made = dict.fromkeys(value for each in instructions for value in each.writes)
        read = dict.fromkeys(value for each in instructions for value in each.reads)
        # The first instruction is specialised on the host, where all values are at hand.
        first = [each for each in instructions[:1] if each.computation.needs_values]
        saved = [each.saved for each in first if each.saved is not None]
        self.specialises = bool(saved)
        self.inputs = [value for value in read if value not in made] + saved
        self.inputs += [EARLIER_STATUS] * guarded
        self.outputs = [value for value in made if routine.outlives(value, stop)]
        # The positions of the inputs that are not state, and so may change their shapes.
        self.varying = [at for at, value in enumerate(self.inputs) if value not in state]
        self.updates = {old: new for old, new in updates.items() if old in read and new in made}
        self.random = any(each.computation.random for each in instructions)
        self.first_stream = first_stream(instructions)

    @functools.cached_property
    def nested(self) -> list[Instruction]:
        return nested(self.instructions)

    @property
    def first_foreign(self) -> int | None:
        """The position of the first instruction that holds a user's own op."""
        for position, each in enumerate(self.instructions, self.start):
            if any(inner.computation.fingerprint() is None for inner in nested([each])):
                return position
        return None

    @functools.cached_property
    def fingerprint(self) -> str | None:
        work = fingerprint(self.routine, self.instructions, self.inputs, self.outputs)
        ins, outs = ({v: at for at, v in enumerate(each)} for each in (self.inputs, self.outputs))
        updates = [(ins[old], outs[new]) for old, new in self.updates.items()]
        return work and repr((work, updates, self.varying, self.guarded))
