"""Every weight of a saved model, in one call."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from fluid_compat.formats import layouts
from fluid_compat.formats.diagnosis import PathLike
from fluid_compat.formats.stored import Stored, Tensor

ROWS_SUFFIX = "@ROWS"


def load_weights(path: PathLike) -> dict[str, np.ndarray]:
    """Read a model's or checkpoint's weights by name, given its folder, prefix or any file."""
    return read_arrays(layouts.find(path).weights)


def read_arrays(weights: Mapping[str, Stored]) -> dict[str, np.ndarray]:
    """The values of `weights`, as plain arrays."""
    return {name: stored.read().values for name, stored in as_plain_arrays(weights).items()}


def as_plain_arrays(weights: Mapping[str, Stored]) -> dict[str, Stored]:
    """Split each table of selected rows into its values and, under `NAME@ROWS`, their ids."""
    plain = {}
    for name, stored in weights.items():
        plain[name] = stored
        if stored.is_rows:
            read = partial(_row_ids, stored)
            plain[name + ROWS_SUFFIX] = Stored(
                stored.source, stored.shape[:1], np.dtype("i8"), read
            )
    return plain


def _row_ids(stored: Stored) -> Tensor:
    rows = stored.read().rows
    assert rows is not None
    # A growing table keeps spare rows after those in use.
    return Tensor(np.pad(rows, (0, stored.shape[0] - len(rows)), constant_values=-1))
