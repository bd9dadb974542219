"""Small helpers for shapes and axes, shared by ops and their shape rules."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...values import Spec


def canonical_axis(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return int(axis) % rank


def product(sizes: Iterable[int]) -> int:
    """The product of static sizes, or -1 if one is unknown."""
    sizes = list(sizes)
    return -1 if any(size < 0 for size in sizes) else math.prod(sizes)


def has_symbols(shape: Iterable[Any]) -> bool:
    """Whether a size is a symbol, as when a step is padded or exported. NumPy cannot take one."""
    return any(map(jax.export.is_symbolic_dim, shape))


def library_for(sizes: Iterable[Any]) -> Any:
    """NumPy, which works a table out once, or `jax.numpy` if one of these sizes is a symbol."""
    return jnp if has_symbols(sizes) else np


def sizes_array(sizes: Sequence[Any], dtype: Any) -> Any:
    """Some sizes as a vector."""
    xp = library_for(sizes)
    return xp.stack([xp.asarray(size) for size in sizes]).astype(dtype)


def _size(size: Any) -> Any:
    return size if jax.export.is_symbolic_dim(size) else int(size)


def assume_positive(size: Any) -> None:
    """Limit a symbolic trace to the sizes that make this one positive.

    The runtime uses a trace only where all of its arrays have elements, unused ones included.
    """
    if jax.export.is_symbolic_dim(size):
        jax.lax.iota("int8", jax.core.max_dim(size, 0))
    elif size < 1:
        raise ValueError("it cannot take these sizes as symbols")


def are_equal(size: Any, other: Any) -> bool:
    """Whether two sizes are equal. Unequal symbols limit the trace to values that differ too."""
    if size != other and has_symbols([size, other]):
        assume_positive((size - other) * (size - other))
    return bool(size == other)


def like_first(first: Spec, *_: Any, **__: Any) -> Spec:
    """The shape rule of an op whose output is like its first input."""
    return Spec(first.shape, first.dtype)


def sizes_from(attribute: Sequence[int], tensor: Any = None, pieces: Any = ()) -> list[int]:
    """Sizes given as one static tensor, a list of them, or an attribute, in that precedence.

    In a shape rule the tensors are Specs, and the sizes that they hold come out as -1.
    """
    if isinstance(tensor, Spec):
        return [-1] * max(product(tensor.shape), 1)
    if tensor is not None:
        return [_size(size) for size in tensor.ravel()]
    if pieces and isinstance(pieces[0], Spec):
        return list(attribute) if len(attribute) == len(pieces) else [-1] * len(pieces)
    return [_size(piece.item()) for piece in pieces] if pieces else list(attribute)
