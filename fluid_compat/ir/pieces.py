"""Where to cut a very long routine, so that compiling it takes time and memory in proportion."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

from .instruction import Instruction

LONGEST_WHOLE = 2500
LONGEST_PIECE = 600
# How many instructions before a position decide whether it suits a cut.
CONTEXT = 12


def cuts(instructions: Sequence[Instruction]) -> list[int]:
    """Positions at which pieces begin.

    A cut depends only on the ops before it, so repeated layers give equal pieces, which share their
    code. All that follows the last gradient is one piece, since only the last may update in place.
    """
    if len(instructions) <= LONGEST_WHOLE:
        return []
    types = [each.op_type for each in instructions]
    gradients = [at for at, each in enumerate(instructions) if each.forward is not None]
    end, found = gradients[-1] + 1 if gradients else len(types), [0]

    def rank(position: int) -> tuple[int, int]:
        return zlib.crc32(" ".join(types[max(position - CONTEXT, 0) : position]).encode()), position

    while end - found[-1] > LONGEST_PIECE:
        start = found[-1]
        found.append(max(range(start + LONGEST_PIECE // 2, start + LONGEST_PIECE), key=rank))
    return [*found[1:], end]
