"""The 1.6 spellings of data, embedding and one_hot, which add and drop no dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...graph import Variable
from .layer_helper import LayerHelper
from .layers.dense import look_up, one_hot_with
from .layers.variables import declare_input

__all__ = ["data", "embedding", "one_hot"]


def data(
    name: str, shape: Sequence[int | None], dtype: Any = "float32", lod_level: int = 0
) -> Variable:
    """An input. Its feeds must have this dtype and shape, where None or -1 is any size."""
    return declare_input(name, shape, dtype, lod_level, stop_gradient=True, need_check_feed=True)


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Variable:
    """Look up ids of any shape; the rows become a new last dimension."""
    helper = LayerHelper("embedding", param_attr=param_attr)
    return look_up(
        helper, "lookup_table_v2", input, size, dtype, padding_idx, is_sparse, is_distributed
    )


def one_hot(input: Variable, depth: int | Variable, allow_out_of_range: bool = False) -> Variable:
    """One-hot rows for ids of any shape, in a new last dimension."""
    return one_hot_with("one_hot_v2", input, depth, allow_out_of_range)
