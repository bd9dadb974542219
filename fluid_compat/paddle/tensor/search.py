"""Functions that find, choose or sort elements."""

from __future__ import annotations

from typing import Any

from .creation import zeros_like
from .dispatch import Operand, apply, apply_all, dtype_of, operand, operands, ranked
from .manipulation import (
    axes_of,
    expand_as,
    flatten,
    gather_nd,
    reshape,
    swapped,
    unsqueeze,
    unstack,
)
from .promotion import cast, promoted

__all__ = ["argmax", "argmin", "argsort", "masked_select", "nonzero", "sort", "topk", "where"]


def _extreme(op_type: str, x: Operand, axis: int | None, keepdim: bool, dtype: Any) -> Operand:
    x = operand(x)
    source = flatten(x) if axis is None else x
    (along,) = axes_of(source, axis or 0)
    is_vector = source.ndim <= 1
    if is_vector:  # the op would give rank 0, which Fluid's other ops cannot take
        source, along = reshape(source, [1, -1]), 1
    out = cast(apply_all(op_type, {"X": source}, {"Out": 1}, {"axis": along})[0], dtype)
    if is_vector:
        return reshape(out, [1] * x.ndim if keepdim else [])
    return unsqueeze(out, along) if keepdim else out


def argmax(
    x: Operand,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: Any = "int64",
    name: str | None = None,
) -> Operand:
    """Where the largest value is, along an axis or in the flattened tensor."""
    return _extreme("arg_max", x, axis, keepdim, dtype)


def argmin(
    x: Operand,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: Any = "int64",
    name: str | None = None,
) -> Operand:
    """Where the smallest value is, along an axis or in the flattened tensor."""
    return _extreme("arg_min", x, axis, keepdim, dtype)


def _sorted(x: Operand, axis: int, descending: bool) -> list[Operand]:
    x, attrs = operand(x), {"axis": int(axis), "descending": bool(descending)}
    outputs = apply_all("argsort", {"X": x}, {"Out": 1, "Indices": 1}, attrs)
    return [ranked(output, not x.ndim) for output in outputs]


def sort(
    x: Operand,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Operand:
    """The values in order along an axis."""
    return _sorted(x, axis, descending)[0]


def argsort(
    x: Operand,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Operand:
    """The indices that sort an axis. Equal values always keep their order."""
    return _sorted(x, axis, descending)[1]


def topk(
    x: Operand,
    k: int,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> tuple[Operand, ...]:
    """The `k` largest or smallest values along an axis, in order, and their indices."""
    axis, k = -1 if axis is None else axis, int(k)
    x = swapped(operand(x), axis, -1)
    if 0 <= x.shape[-1] < k:
        raise ValueError(f"k is {k}, but the axis has only {x.shape[-1]} values")
    if largest:
        found = apply_all("top_k", {"X": x}, {"Out": 1, "Indices": 1}, {"k": k})
    else:
        found = [part[..., :k] for part in _sorted(x, -1, False)]
    return tuple(swapped(part, axis, -1) for part in found)


def nonzero(x: Operand, as_tuple: bool = False) -> Any:
    """The coordinates of the non-zero elements: a row for each, or a tensor per axis."""
    x = cast(x, "bool")
    (found,) = apply_all("where_index", {"Condition": x}, {"Out": 1}, {})
    return tuple(unstack(found, 1, x.ndim)) if as_tuple else found


def _broadcast(*tensors: Operand) -> list[Operand]:
    if len({tuple(tensor.shape) for tensor in tensors}) == 1:
        return list(tensors)
    frame = zeros_like(tensors[0], "int32")
    for tensor in tensors[1:]:
        frame = apply("elementwise_add", {"X": frame, "Y": zeros_like(tensor, "int32")})
    return [expand_as(tensor, frame) for tensor in tensors]


def where(condition: Operand, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """`x` where the condition holds and `y` elsewhere; with neither, the true coordinates."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("where takes both x and y, or neither")
    condition, x, y = _broadcast(*operands(cast(condition, "bool"), *promoted(x, y)))
    return apply("where", {"Condition": condition, "X": x, "Y": y})


def masked_select(x: Operand, mask: Operand, name: str | None = None) -> Operand:
    """The elements where the mask is true, as a vector."""
    x, mask = operands(x, mask)
    if dtype_of(mask).kind != "b":
        raise TypeError(f"the mask must be boolean, not {dtype_of(mask)}")
    x, mask = _broadcast(x, mask)
    return gather_nd(flatten(x), nonzero(flatten(mask)))
