"""Gumbel-softmax sampling, which Paddle added after Fluid."""

from __future__ import annotations

from typing import Any

from ..kernels.gumbel import sample
from ..values import Array
from .base import Random, check, op


def _rows_are_apart(x: Array, *_: Any, axis: int, **__: Any) -> str | None:
    return "X" if axis not in (0, -x.ndim) else None


@op("gumbel_softmax", "X Temperature?", lod="X", rowwise=_rows_are_apart)
def gumbel_softmax(
    x: Array,
    given: Array | None,
    *,
    temperature: float = 1.0,
    hard: bool = False,
    axis: int = -1,
    gumbel_softmax_gradient: bool = False,
    rng: Random,
) -> Array:
    """A temperature given as a tensor can be annealed without compiling again."""
    if given is not None:
        temperature = given.reshape(())
        check(temperature > 0, "the temperature must be greater than 0")
    return sample(
        x, rng.key(), temperature, hard, axis, chain_temperature=not gumbel_softmax_gradient
    )
