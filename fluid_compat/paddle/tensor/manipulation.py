"""Functions that move a tensor's elements without changing them."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import Variable
from ...ops.base import canonical_axis, product
from .dispatch import Operand, Several, apply, apply_all, block_for, operand, operands, ranked
from .eager import Tensor
from .promotion import cast

__all__ = [
    *("broadcast_to", "cast", "chunk", "concat", "expand", "expand_as", "flatten", "flip"),
    *("gather", "gather_nd", "index_select", "numel", "reshape", "shape", "slice", "split"),
    *("squeeze", "stack", "t", "tile", "transpose", "tril", "triu", "unbind", "unsqueeze"),
    "unstack",
]


def integers(values: Any) -> list[int]:
    """One integer, a sequence of them, or an eager Tensor, as a list."""
    return [int(value) for value in np.ravel(values)]


def axes_of(x: Operand, axis: Any) -> list[int]:
    """Axes counted from the front. A tensor of rank 0 has axis 0."""
    return [canonical_axis(value, max(x.ndim, 1)) for value in integers(axis)]


def sizes_of(shape: Any, whole_slot: str, list_slot: str) -> tuple[list[int], dict[str, Any]]:
    """A shape as an attribute, and the op's inputs that hold it if it is not known yet."""
    if isinstance(shape, Variable):
        return [-1] * max(product(shape.shape), 1), {whole_slot: cast(shape, "int32")}
    if not isinstance(shape, list | tuple):
        return integers(shape), {}
    sizes = [-1 if isinstance(size, Variable) else int(size) for size in shape]
    if not any(isinstance(size, Variable) for size in shape):
        return sizes, {}
    pieces = [
        cast(s, "int32") if isinstance(s, Variable) else np.array([int(s)], "int32") for s in shape
    ]
    return sizes, {list_slot: Several(pieces)}


def _one(op_type: str, x: Operand, inputs: dict[str, Any] = {}, **attrs: Any) -> Operand:
    return apply_all(op_type, {"X": x, **inputs}, {"Out": 1}, attrs)[0]


def shape(input: Operand) -> Operand:
    """The tensor's shape, as a tensor."""
    x = operand(input)
    if isinstance(x, Tensor):
        return Tensor(np.array(x.shape, np.int64))
    return cast(apply("shape", {"Input": x}), "int64")


def numel(x: Operand, name: str | None = None) -> Operand:
    """The number of elements, as a tensor."""
    x = operand(x)
    return Tensor(np.int64(x.size)) if isinstance(x, Tensor) else apply("size", {"Input": x})


def reshape(x: Operand, shape: Any, name: str | None = None) -> Operand:
    """The same elements in another shape, where 0 keeps a size and -1 takes the rest."""
    sizes, inputs = sizes_of(shape, "Shape", "ShapeTensor")
    return ranked(_one("reshape2", x, inputs, shape=sizes or [1]), not sizes)


def flatten(
    x: Operand, start_axis: int = 0, stop_axis: int = -1, name: str | None = None
) -> Operand:
    """Merge the axes from `start_axis` to `stop_axis`."""
    x = operand(x)
    start, stop = axes_of(x, [start_axis, stop_axis])
    if start > stop:
        raise ValueError(f"start_axis {start_axis} comes after stop_axis {stop_axis}")
    after = list(x.shape[stop + 1 :])
    merged = product(x.shape[start : stop + 1])
    if [merged, *after].count(-1) > 1:
        sizes = shape(x)
        after = [sizes[stop + 1 + i] if size < 0 else size for i, size in enumerate(after)]
    return reshape(x, [0] * start + [merged or -1] + after)


def squeeze(x: Operand, axis: Any = None, name: str | None = None) -> Operand:
    """Drop those of the given axes, or of all, whose size is 1."""
    x = operand(x)
    chosen = range(x.ndim) if axis is None or not x.ndim else axes_of(x, axis)
    axes = sorted({index for index in chosen if x.shape[index] == 1})
    if len(axes) == x.ndim:
        return reshape(x, [])
    return _one("squeeze2", x, axes=axes) if axes else _one("assign", x)


def unsqueeze(x: Operand, axis: Any, name: str | None = None) -> Operand:
    """Insert axes of size 1, one after the other."""
    x, axes = operand(x), integers(axis)
    axes = [canonical_axis(value, x.ndim + 1 + done) for done, value in enumerate(axes)]
    return _one("unsqueeze2", x, axes=axes) if x.ndim else reshape(x, [1] * len(axes))


def transpose(x: Operand, perm: Sequence[int], name: str | None = None) -> Operand:
    """Put the axes in the order `perm`."""
    x = operand(x)
    return apply("transpose2", {"X": x}, axis=axes_of(x, perm) or [0])


def swapped(x: Operand, first: int, second: int) -> Operand:
    """Exchange two axes."""
    first, second = axes_of(x, [first, second])
    order = list(range(x.ndim))
    if first == second:
        return x
    order[first], order[second] = second, first
    return transpose(x, order)


def t(input: Operand, name: str | None = None) -> Operand:
    """Transpose a matrix, and leave a vector as it is."""
    x = operand(input)
    if x.ndim > 2:
        raise ValueError(f"t takes a tensor of rank 2 at most, not {x.ndim}; use transpose")
    return swapped(x, 0, -1)


def concat(x: Sequence[Operand], axis: int = 0, name: str | None = None) -> Operand:
    """Join tensors along an axis that they have."""
    return _one("concat", Several(x), axis=int(axis))


def stack(x: Sequence[Operand], axis: int = 0, name: str | None = None) -> Operand:
    """Join tensors along a new axis."""
    parts = operands(*x)
    if parts and not any(part.ndim for part in parts):
        return concat(parts, axis)
    return apply_all("stack", {"X": Several(parts)}, {"Y": 1}, {"axis": int(axis)})[0]


def split(
    x: Operand, num_or_sections: Any, axis: int = 0, name: str | None = None
) -> list[Operand]:
    """Cut an axis into equal parts, or into the given sizes, of which one may be -1."""
    x = operand(x)
    equal = not isinstance(num_or_sections, list | tuple)
    num, sections = (int(num_or_sections), []) if equal else (0, integers(num_or_sections))
    attrs = {"axis": axes_of(x, axis)[0], "num": num, "sections": sections}
    return apply_all("split", {"X": x}, {"Out": num or len(sections)}, attrs)


def chunk(x: Operand, chunks: int, axis: int = 0, name: str | None = None) -> list[Operand]:
    """Cut an axis into equal parts."""
    return split(x, chunks, axis)


def unstack(x: Operand, axis: int = 0, num: int | None = None) -> list[Operand]:
    """The slices along an axis."""
    x = operand(x)
    count = x.shape[axis] if num is None else num
    if count < 0:
        raise ValueError(f"the size of axis {axis} is not known yet, so unstack needs `num`")
    parts = apply_all("unstack", {"X": x}, {"Y": count}, {"axis": axis, "num": count})
    return [ranked(part, x.ndim == 1) for part in parts]


def unbind(input: Operand, axis: int = 0) -> list[Operand]:
    """The slices along an axis."""
    return unstack(input, axis)


def _with_rank(x: Operand, rank: int) -> Operand:
    return unsqueeze(x, [0] * (rank - x.ndim)) if rank > x.ndim else x


def tile(x: Operand, repeat_times: Any, name: str | None = None) -> Operand:
    """Repeat the tensor along each axis."""
    x = operand(x)
    if isinstance(repeat_times, list | tuple):
        repeat_times = [1] * (x.ndim - len(repeat_times)) + list(repeat_times)
    elif isinstance(repeat_times, Tensor):
        return tile(x, integers(repeat_times))
    times, inputs = sizes_of(repeat_times, "ExpandTimes", "expand_times_tensor")
    return _one("expand", _with_rank(x, len(times)), inputs, expand_times=times)


def expand(x: Operand, shape: Any, name: str | None = None) -> Operand:
    """Broadcast to a shape, where -1 keeps a size."""
    if isinstance(shape, Variable):
        shape = [shape[index] for index in range(shape.shape[0])]
    sizes = list(shape) if isinstance(shape, list | tuple) else integers(shape)
    x = _with_rank(operand(x, block_for(*sizes)), len(sizes))
    wanted = [-1 if isinstance(size, Variable) else int(size) for size in sizes]
    fits = all(have in (1, -1, want) or want == -1 for have, want in zip(x.shape, wanted))
    if x.ndim != len(sizes) or not fits:
        raise ValueError(f"cannot expand shape {list(x.shape)} to {wanted}")
    kept = [not isinstance(size, Variable) and int(size) == -1 for size in sizes]
    times = [
        size if have == 1 and not keep else 1 for have, size, keep in zip(x.shape, sizes, kept)
    ]
    return tile(x, times) if times else x


broadcast_to = expand


def expand_as(x: Operand, y: Operand, name: str | None = None) -> Operand:
    """Broadcast to another tensor's shape."""
    x, y = operands(x, y)
    return expand(x, [shape(y)[axis] if n < 0 else n for axis, n in enumerate(y.shape)])


def flip(x: Operand, axis: Any, name: str | None = None) -> Operand:
    """Reverse the order along axes."""
    x = operand(x)
    return apply("reverse", {"X": x}, axis=axes_of(x, axis))


def slice(input: Operand, axes: Sequence[int], starts: Any, ends: Any) -> Operand:
    """The part from `starts` to `ends` along `axes`."""
    x = operand(input, block_for(starts, ends, *starts, *ends))
    bounds = dict(zip(axes_of(x, axes), zip(starts, ends, strict=True), strict=True))
    return x[tuple(builtins.slice(*bounds.get(axis, [None])) for axis in range(x.ndim))]


def gather(x: Operand, index: Operand, axis: int | None = None, name: str | None = None) -> Operand:
    """The slices at `index` along an axis."""
    x, index = operands(x, index)
    (along,) = axes_of(x, axis or 0)
    found = swapped(
        _one("gather", swapped(x, 0, along), {"Index": index}, overwrite=False), 0, along
    )
    return found if index.ndim else squeeze(found, along)


def index_select(x: Operand, index: Operand, axis: int = 0, name: str | None = None) -> Operand:
    """The slices at `index` along an axis."""
    return gather(x, index, axis)


def gather_nd(x: Operand, index: Operand, name: str | None = None) -> Operand:
    """The elements or slices whose coordinates lie along the last axis of `index`."""
    x, index = operands(x, index)
    return ranked(_one("gather_nd", x, {"Index": index}), list(index.shape) == [x.ndim])


def tril(x: Operand, diagonal: int = 0, name: str | None = None) -> Operand:
    """Zero what lies above a diagonal."""
    return _one("tril_triu", x, diagonal=int(diagonal), lower=True)


def triu(x: Operand, diagonal: int = 0, name: str | None = None) -> Operand:
    """Zero what lies below a diagonal."""
    return _one("tril_triu", x, diagonal=int(diagonal), lower=False)
