"""A running weighted mean of fetched values."""

from __future__ import annotations

from typing import Any

import numpy as np

from .metrics import _numeric

__all__ = ["WeightedAverage"]


class WeightedAverage:
    """The weighted mean of the numbers or arrays added since the last reset."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget them all."""
        self.numerator: Any = None
        self.denominator: Any = None

    def add(self, value: Any, weight: Any) -> None:
        """Include one value."""
        if np.size(_numeric(weight, "weight")) != 1:
            raise ValueError(f"weight must be one number, not {weight}")
        weighted = _numeric(value, "value") * weight
        first = self.numerator is None
        self.numerator = weighted if first else self.numerator + weighted
        self.denominator = weight if first else self.denominator + weight

    def eval(self) -> Any:
        """The mean so far."""
        if self.numerator is None:
            raise ValueError("WeightedAverage has seen no data yet; call add first")
        return self.numerator / self.denominator
