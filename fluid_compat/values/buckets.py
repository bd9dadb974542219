"""The ladder of capacities that arrays are padded to, so that few sizes are ever compiled."""

from __future__ import annotations

from typing import Any

import jax

SMALLEST_BUCKET = 32


class Capacity(int):
    """A number of padded rows. The runtime may put a larger one in its place."""


def rounded_up(count: int, smallest: int = SMALLEST_BUCKET, rungs: int = 2) -> int:
    """To one of `rungs` sizes in each doubling: by default 32, 48, 64, 96, 128 and so on."""
    if count <= smallest:
        return smallest
    step = max((1 << (int(count) - 1).bit_length()) // (2 * rungs), 1)
    return -(-int(count) // step) * step


def bucket(count: Any) -> Any:
    """Room for `count` rows. A symbolic count is padded later, with the rest of its trace."""
    return count if jax.export.is_symbolic_dim(count) else Capacity(rounded_up(count))
