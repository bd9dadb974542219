"""Where to cut a very long routine, so that compiling it takes time and memory in proportion."""

from __future__ import annotations

import zlib

from .routine import Routine

LONGEST_WHOLE = 2500
LONGEST_PIECE = 600
# XLA takes minutes over a call that updates many more arrays than this in place.
MOST_DONATED = 4000
# How many instructions before a position decide whether it suits a cut.
CONTEXT = 12


def donates(routine: Routine) -> bool:
    """Whether it may update its state in place. One that does not stores it all at its end."""
    return len(routine.results) <= MOST_DONATED


def cuts(routine: Routine) -> list[int]:
    """Positions at which pieces begin.

    A cut depends only on the ops before it, so repeated layers give equal pieces, which share their
    code. Only the last piece can donate, so in a routine that does, it holds all the updates.
    """
    instructions = routine.instructions
    if len(instructions) <= LONGEST_WHOLE and donates(routine):
        return []
    types = [each.op_type for each in instructions]
    gradients = [at for at, each in enumerate(instructions) if each.forward is not None]
    end, found = gradients[-1] + 1 if gradients and donates(routine) else len(types), [0]

    def rank(position: int) -> tuple[int, int]:
        context = " ".join(types[max(position - CONTEXT, 0) : position])
        return zlib.crc32(context.encode()), position

    while end - found[-1] > LONGEST_PIECE:
        start = found[-1]
        found.append(max(range(start + LONGEST_PIECE // 2, start + LONGEST_PIECE), key=rank))
    return [*found[1:], end]
