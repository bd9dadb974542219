"""Dygraph's `Embedding`, which static scripts use to share one table between lookups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper
from ..layers.dense import rows_of
from .layers import Layer


class Embedding(Layer):
    """Creates its table at once. Each call appends a lookup, as `fluid.embedding` does."""

    def __init__(
        self,
        size: Sequence[int],
        is_sparse: bool = False,
        is_distributed: bool = False,
        padding_idx: int | None = None,
        param_attr: Any = None,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self.weight = self.create_parameter(size, param_attr, dtype)
        self._options = padding_idx, is_sparse, is_distributed

    def forward(self, input: Variable) -> Variable:  # type: ignore[override]
        helper = LayerHelper(self.full_name())
        return rows_of(helper, "lookup_table_v2", self.weight, input, *self._options)
