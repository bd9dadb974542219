"""Names for the kinds of value, and what the graph knows of a value before it runs."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

# A JAX array, a tracer or a NumPy array: ops take all three, which no static type covers.
Array: TypeAlias = Any
# An Array, or one of the pytrees of this package.
Value: TypeAlias = Any


class Spec(NamedTuple):
    """A static shape, where -1 is a size not known yet, with its dtype and LoD level."""

    shape: tuple[int, ...]
    dtype: Any
    lod_level: int = 0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def with_shape(self, shape: Any) -> Spec:
        sizes: Any = tuple(n if jax.export.is_symbolic_dim(n) else int(n) for n in shape)
        return Spec(sizes, np.dtype(self.dtype))


def is_dense(value: Value) -> bool:
    return type(value) is np.ndarray or isinstance(value, jax.Array | jax.ShapeDtypeStruct)


def layout(value: Value) -> Hashable:
    """All about a value that compiled code depends on."""
    if is_dense(value):
        return value.shape, value.dtype
    leaves, structure = jax.tree.flatten(value)
    return structure, *((np.shape(leaf), getattr(leaf, "dtype", None)) for leaf in leaves)
