"""Sliding windows along sequences, and over images to make sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value
from .base import check, has_symbols, library_for, op, product, same_dtype
from .real_rows import filled, rows_like
from .sequence_layout import (
    along_rows,
    has_lod,
    kept_rows,
    positions,
    rows_at,
    same_spec,
    sequences,
)


def _windows(x: Ragged, start: int, size: int) -> tuple[Array, Array, Array]:
    """Each row's [size, width] neighbours, with zeros outside its sequence.

    Also each neighbour's place counted from the sequence's start, and from its end.
    """
    if x.ndim != 2:
        raise ValueError("its input must be [rows, width]")
    _, place, length = positions(x)
    shifts = np.arange(start, start + size, dtype=np.int32)
    from_start, from_end = place[:, None] + shifts, (place - length)[:, None] + shifts
    inside = (from_start >= 0) & (from_end < 0) & (length > 0)[:, None]
    # Slices, and not a gather, whose gradient would be a scatter.
    before = max(-start, 0)
    room = jnp.pad(x.data, [(before, max(start + size - 1, 0))] + [(0, 0)] * (x.ndim - 1))
    shifted = [room[before + shift : before + shift + x.shape[0]] for shift in shifts.tolist()]
    kept = [jnp.where(along_rows(inside[:, at], x), rows, 0) for at, rows in enumerate(shifted)]
    return jnp.stack(kept, 1), from_start, from_end


@op(
    "sequence_conv",
    "X PaddingData? Filter",
    infer=lambda x, _, weight, **__: x._replace(shape=(x.shape[0], weight.shape[1])),
    ragged="X",
    choices={"contextStride": (1,)},
)
def sequence_conv(
    x: Value,
    padding: Array,
    weight: Array,
    *,
    contextLength: int,
    contextStart: int = 0,
    contextStride: int = 1,
    paddingTrainable: bool = False,
) -> Ragged:
    same_dtype(x, weight)
    context, from_start, from_end = _windows(sequences(x), contextStart, contextLength)
    if paddingTrainable:
        above, below = max(0, -contextStart), max(0, contextStart + contextLength - 1)
        if padding is None or padding.shape != (above + below, x.shape[1]):
            raise ValueError(f"paddingTrainable needs PaddingData with {above + below} rows")
        row = above + jnp.where(from_start < 0, from_start, from_end)
        context += rows_at(padding, row, (from_start < 0) | (from_end >= 0))
    return x.with_data(context.reshape(x.shape[0], contextLength * x.shape[1]) @ weight)


@op("row_conv", "X Filter", infer=same_spec, ragged="X")
def row_conv(x: Value, weight: Array) -> Value:
    same_dtype(x, weight)
    size = weight.shape[0]
    if has_lod(x) or x.ndim != 3:
        return x.with_data((_windows(sequences(x), 0, size)[0] * weight).sum(1))
    ahead = jnp.pad(filled(x), [(0, 0), (0, size - 1), (0, 0)])
    return rows_like(x, sum(ahead[:, k : k + x.shape[1]] * weight[k] for k in range(size)))


@op(
    "sequence_enumerate",
    infer=lambda x, win_size, **_: x._replace(shape=(x.shape[0], win_size)),
    ragged="X",
)
def sequence_enumerate(x: Value, *, win_size: int, pad_value: int = 0) -> Ragged:
    if sequences(x).shape[1:] != (1,):
        raise ValueError("its input must be [rows, 1]")
    ids, _, from_end = _windows(x, 0, win_size)
    return x.with_data(jnp.where(from_end < 0, ids[..., 0], pad_value))


def _patch_counts(
    sizes: Any, kernels: Sequence[int], strides: Sequence[int], paddings: Sequence[int]
) -> list[Any]:
    """How many patches fit down and across. Paddings are top, left, bottom, right."""
    return [
        (sizes[i] + paddings[i] + paddings[i + 2] - kernels[i]) // strides[i] + 1 for i in (0, 1)
    ]


def _patches_spec(x: Spec, _: Any, *, kernels: Sequence[int], **__: Any) -> Spec:
    if x.ndim != 4:
        raise ValueError("its input must be [batch, channels, height, width]")
    return Spec((x.shape[0], product([x.shape[1], *kernels])), x.dtype, 1)


@op("im2sequence", "X Y?", infer=_patches_spec)
def im2sequence(
    x: Array,
    real_sizes: Array,
    *,
    kernels: Sequence[int],
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0, 0, 0, 0),
    out_stride: Sequence[int] = (1, 1),
) -> Ragged:
    batch, counts = x.shape[0], _patch_counts(x.shape[2:], kernels, strides, paddings)
    if any(not has_symbols([count]) and count < 1 for count in counts):
        raise ValueError(f"a filter of {list(kernels)} does not fit in the padded image")
    down, across = (
        library_for([count]).arange(count)[:, None] * stride + np.arange(kernel)
        for count, stride, kernel in zip(counts, strides, kernels)
    )
    image = jnp.pad(x, [(0, 0), (0, 0), paddings[0::2], paddings[1::2]])
    patches = image[:, :, down][..., across].transpose(0, 2, 4, 1, 3, 5)
    rows = patches.reshape(batch * product(counts), product(patches.shape[3:]))
    out = Ragged.from_lod(rows, [library_for(x.shape).arange(batch + 1) * product(counts)])
    if real_sizes is None or batch == 1:  # Paddle does not read the size of a lone image
        return out
    scaled = -(-real_sizes.reshape(batch, 2).astype(np.int32) // np.array(out_stride, np.int32))
    high, wide = _patch_counts(scaled.T, kernels, strides, paddings)
    fits = (high > 0) & (high <= counts[0]) & (wide > 0) & (wide <= counts[1])
    check(fits, "the real size of image {} does not suit the input", np.arange(batch))
    row, column = np.indices(counts)
    return kept_rows(out, ((row < high[:, None, None]) & (column < wide[:, None, None])).ravel())
