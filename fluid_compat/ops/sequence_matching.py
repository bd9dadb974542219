"""Text matching, where each pair of sequences has a flattened [channels, rows, columns] grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value, bucket, resize_rows
from .base import check, op, product, same_dtype
from .sequence_layout import paired, positions, room, rows_at, sequences


def _cells(grids: Ragged, heights: Array, widths: Array) -> tuple[Array, Array, Array, Array]:
    """Each number's grid, channel, row and column."""
    owner, place, _ = positions(grids)
    line, column = jnp.divmod(place, jnp.maximum(rows_at(widths, owner), 1))
    return owner, *jnp.divmod(line, jnp.maximum(rows_at(heights, owner), 1)), column


def _sides(x: Value, row: Value, column: Value, channels: int) -> tuple[Array, Array]:
    """Each grid's height and width, which are the lengths in `row` and `column`."""
    heights, widths = (
        jnp.diff(paired(sequences(value, what), sequences(x), what))
        for value, what in ((row, "row"), (column, "col"))
    )
    message = (
        f"a sequence has {{}} numbers, which is not {channels} channels by its rows and columns"
    )
    check(x.lengths() == channels * heights * widths, message, x.lengths())
    return heights, widths


def _match_rows(x: Value, y: Value, _: Array, *, dim_t: int, **__: Any) -> dict[str, int]:
    left, right = (np.diff(np.asarray(sequences(value).offsets[0])) for value in (x, y))
    return {"capacity": bucket(dim_t * int(left @ resize_rows(right, len(left))))}


@op(
    "match_matrix_tensor",
    "X Y W",
    "Out Tmp",
    infer=lambda x, *_, **__: (Spec((-1, 1), x.dtype, x.lod_level), Spec((-1, 1), x.dtype)),
    measure=_match_rows,
    ragged="X Y",
)
def match_matrix_tensor(
    x: Ragged, y: Ragged, weight: Array, *, dim_t: int = 1, capacity: int = 0
) -> tuple[Ragged, Ragged]:
    same_dtype(x, y, weight)
    offsets = paired(y, x, "y")
    grids = x.with_lengths(room(capacity), dim_t * x.lengths() * jnp.diff(offsets))
    owner, channel, row, column = _cells(grids, x.lengths(), jnp.diff(offsets))
    mapped = (x.filled(0) @ weight.reshape(x.shape[1], -1)).reshape(-1, y.shape[1])
    left = rows_at(mapped, (rows_at(x.offsets[0], owner) + row) * dim_t + channel)
    right = rows_at(y.filled(0), offsets[owner] + column)
    out = grids.with_data((left * right).sum(1, keepdims=True))
    return out, Ragged(mapped.reshape(-1, 1), x.rows * dim_t * y.shape[1])


@op(
    "var_conv_2d",
    "X ROW COLUMN W",
    "Out Col",
    infer=lambda x, *_, **__: (Spec((-1, 1), x.dtype),) * 2,
    ragged="X ROW COLUMN",
)
def var_conv_2d(
    x: Value,
    row: Value,
    column: Value,
    weight: Array,
    *,
    InputChannel: int = 1,
    OutputChannel: int = 1,
    KernelH: int = 1,
    KernelW: int = 1,
    StrideH: int = 1,
    StrideW: int = 1,
) -> Ragged:
    same_dtype(x, weight)
    heights, widths = _sides(x, row, column, InputChannel)
    high, wide = -(-heights // StrideH), -(-widths // StrideW)
    pixels = x.with_lengths(room(x.shape[0] // InputChannel), high * wide)
    owner, _, down, across = (each[:, None] for each in _cells(pixels, high, wide))
    channel, dy, dx = np.indices((InputChannel, KernelH, KernelW)).reshape(3, -1)
    down, across = down * StrideH + dy - KernelH // 2, across * StrideW + dx - KernelW // 2
    height, width = rows_at(heights, owner), rows_at(widths, owner)
    inside = (down >= 0) & (down < height) & (across >= 0) & (across < width)
    source = rows_at(x.offsets[0], owner) + (channel * height + down) * width + across
    features = rows_at(x.data.ravel(), source, inside) @ weight.T

    grids = x.with_lengths(room(bucket(features.size)), OutputChannel * high * wide)
    owner, channel, _, pixel = _cells(grids, jnp.ones_like(high), high * wide)
    source = (pixels.offsets[0][owner] + pixel) * OutputChannel + channel
    return grids.with_data(rows_at(features.reshape(-1, 1), source))


def _topk_spec(x: Spec, row: Spec, _: Spec, *, topks: Sequence[int], channel_num: int) -> Spec:
    return Spec((row.shape[0], channel_num * len(topks)), x.dtype, row.lod_level)


@op("sequence_topk_avg_pooling", "X ROW COLUMN", "Out pos", infer=_topk_spec, ragged="X ROW COLUMN")
def sequence_topk_avg_pooling(
    x: Value, row: Value, column: Value, *, topks: Sequence[int], channel_num: int
) -> Ragged:
    if min(topks, default=0) < 1 or product(x.shape[1:]) != 1:
        raise ValueError("it takes one number in each row, and positive topks")
    owner, channel, down, rank = _cells(x, *_sides(x, row, column, channel_num))
    values, real = jnp.ravel(x.filled(0)), x.mask().ravel()
    # Sorting each line where it lies turns a number's column into its rank.
    line = jnp.where(real, jnp.arange(len(values)) - rank, len(values))
    values = values[jnp.lexsort((-jax.lax.stop_gradient(values), line))]
    counts = np.array(topks, x.dtype)
    shares = jnp.where((rank[:, None] < counts) & real[:, None], values[:, None] / counts, 0)
    target = (rows_at(row.offsets[0], owner) + down) * channel_num + channel
    out = jax.ops.segment_sum(shares, target, row.shape[0] * channel_num)
    return row.with_data(out.reshape(row.shape[0], channel_num * len(topks)))
