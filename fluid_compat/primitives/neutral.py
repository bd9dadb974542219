"""The values that reductions do not notice."""

from __future__ import annotations

from typing import Any

import numpy as np


def neutral(name: str, dtype: np.dtype) -> Any:
    """For a primitive of this name, such as `reduce_max` or `cumprod`."""
    if "max" in name or "min" in name or "logsumexp" in name:
        if dtype == np.bool_:
            return "min" in name
        whole = dtype.kind in "iu"
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if whole else (-np.inf, np.inf)
        return np.array(high if "min" in name else low, dtype)
    return ~np.zeros((), dtype) if name == "reduce_and" else np.array("prod" in name, dtype)
