"""Sampling regions at points that move: by learned offsets, or by a perspective."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...values import Array, Spec, Value
from ..base import op, same_dtype
from ..real_rows import rows_like
from ..rounding import quotient
from ..sequence_layout import one_per_row
from .batches import INT32
from .geometry import rounded
from .regions import as_pixels, pooled_spec, regions_of

# Points this close to an edge are on it.
NEAR = 1e-4


def _interpolated(pixels: Array, maps: Array, points: Array, size: Sequence[int]) -> Array:
    """Bilinear samples at (x, y) points of the numbered maps. The border goes on outside them."""
    height, width = size
    points = jnp.clip(points, 0, np.array([width - 1, height - 1], points.dtype))
    ends, total = (jnp.floor(points).astype(np.int32), jnp.ceil(points).astype(np.int32)), 0
    rest = points - jnp.floor(points)
    for right, down in itertools.product((0, 1), repeat=2):
        share = (rest if right else 1 - rest)[..., :1] * (rest if down else 1 - rest)[..., 1:]
        at = (maps * height + ends[down][..., 1]) * width + ends[right][..., 0]
        total += jnp.take(pixels, at, 0, mode="clip") * share
    return total


def _deformed_specs(x: Spec, rois: Spec, _: Spec, **attrs: Any) -> tuple[Spec, Spec]:
    spec = pooled_spec(x, rois, attrs["output_dim"], attrs["pooled_height"], attrs["pooled_width"])
    return spec, spec


def _cells(bins: Sequence[int], cells: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column that each bin falls in, on another grid over the same region."""
    rows, columns = (
        (np.arange(count, dtype=np.float32) * size / count).astype(int)
        for count, size in zip(bins, cells)
    )
    return rows[:, None], columns


@op(
    "deformable_psroi_pooling",
    "Input ROIs Trans",
    "TopCount Output",
    infer=_deformed_specs,
    ragged="ROIs Trans",
)
def deformable_psroi_pooling(
    x: Array,
    rois: Value,
    moves: Value,
    *,
    no_trans: bool,
    spatial_scale: float,
    output_dim: int,
    group_size: Sequence[int],
    pooled_height: int,
    pooled_width: int,
    part_size: Sequence[int],
    sample_per_part: int,
    trans_std: float,
) -> tuple[Value, Value]:
    same_dtype(x, moves)
    boxes, owners = regions_of(x, rois)
    bins, groups = (pooled_height, pooled_width), group_size[0] * group_size[1]
    classes = 1 if no_trans else moves.shape[1] // 2
    if output_dim * groups > x.shape[1] or not classes or output_dim % classes:
        raise ValueError("its channels do not divide among its groups and its classes of offsets")
    low = rounded(boxes[:, :2], jnp) * spatial_scale - 0.5
    high = (rounded(boxes[:, 2:], jnp) + 1) * spatial_scale - 0.5
    # From here on the axes are region, class, row, column, sample and (x, y).
    low, extent = (a[:, None, None, None, None] for a in (low, jnp.maximum(high - low, 0.1)))
    size = extent / np.array(bins[::-1], x.dtype)
    starts = np.moveaxis(np.indices(bins, x.dtype)[::-1], 0, -1)[:, :, None] * size + low
    if not no_trans:
        if moves.shape[1:] != (2 * classes, *part_size):
            raise ValueError(
                f"trans must be [regions, 2 x classes, {part_size[0]}, {part_size[1]}]"
            )
        shifts = one_per_row(moves, rois, "trans").reshape(len(boxes), classes, 2, *part_size)
        rows, columns = _cells(bins, part_size)
        starts += jnp.moveaxis(shifts[..., rows, columns], 2, -1)[..., None, :] * trans_std * extent
    steps = np.indices((sample_per_part,) * 2, x.dtype).reshape(2, -1).T
    points = starts + steps * (size / sample_per_part)
    limits = np.array(x.shape[:1:-1], x.dtype) - 0.5
    counted = ((points >= -0.5) & (points <= limits)).all(-1, keepdims=True)

    # Each class and group has maps of its own.
    sorted_maps = x[:, : output_dim * groups].reshape(len(x), classes, -1, groups, *x.shape[2:])
    pixels = jnp.moveaxis(sorted_maps, 2, -1).reshape(-1, output_dim // classes)
    rows, columns = _cells(bins, group_size)
    maps = (owners[:, None] * classes + np.arange(classes))[..., None, None] * groups
    maps = (maps + rows * group_size[1] + columns)[..., None]
    total = jnp.where(counted, _interpolated(pixels, maps, points, x.shape[2:]), 0).sum(-2)
    counts = jnp.broadcast_to(counted.sum(-2, x.dtype), total.shape)
    return tuple(
        rows_like(rois, jnp.moveaxis(a, -1, 2).reshape(len(boxes), output_dim, *bins), lod=False)
        for a in (counts, total / jnp.maximum(counts, 1))
    )


def _cross(first: Array, second: Array) -> Array:
    return first[:, :1] * second[:, 1:] - second[:, :1] * first[:, 1:]


def _perspectives(quads: Array, height: int, width: int) -> Array:
    """The 3 x 3 matrices from output pixels to quadrilaterals, whose proportions they keep."""
    sides = jnp.linalg.norm(quads - jnp.roll(quads, -1, 1), axis=-1, keepdims=True)
    down = max(height, 2) - 1
    across = rounded(quotient((sides[:, 0] + sides[:, 2]) * down, sides[:, 1] + sides[:, 3]), jnp)
    across = jnp.clip(jnp.nan_to_num(across, posinf=0), 1, max(width - 1, 1))
    first, second, third, fourth = jnp.moveaxis(quads, 1, 0)
    skew, right, bottom = first - second + third - fourth, second - third, fourth - third
    spread = _cross(right, bottom) + 1e-5
    tilts = _cross(skew, bottom) / spread, _cross(right, skew) / spread
    rightwards, downwards = (
        jnp.concatenate([corner - first + tilt * corner, tilt], 1)
        for corner, tilt in zip((second, fourth), tilts)
    )
    origin = jnp.pad(first, [(0, 0), (0, 1)], constant_values=1)
    return jnp.stack([rightwards / across, downwards / down, origin], -1)


def _within(points: Array, quads: Array) -> Array:
    """Whether [regions, rows, columns, 2] points lie in or on each region's quadrilateral."""
    x, y = points[..., :1], points[..., 1:]
    (x0, y0), (x1, y1) = (
        jnp.moveaxis(ends, -1, 0)[:, :, None, None] for ends in (quads, jnp.roll(quads, -1, 1))
    )

    def between(value: Array, one: Array, other: Array) -> Array:
        return (value > jnp.minimum(one, other) - NEAR) & (value < jnp.maximum(one, other) + NEAR)

    level, met = abs(y1 - y0) < NEAR, (y - y0) * (x1 - x0) / (y1 - y0) + x0
    on_level = (abs(y - y0) < NEAR) & (abs(y - y1) < NEAR) & between(x, x0, x1)
    on_edge = jnp.where(level, on_level, (abs(met - x) < NEAR) & between(y, y0, y1))
    passes = ~level & (y >= jnp.minimum(y0, y1) + NEAR) & between(y, y0, y1) & (met - x > NEAR)
    return on_edge.any(-1) | (passes.sum(-1) % 2 == 1)


def _warped_specs(x: Spec, rois: Spec, **attrs: Any) -> tuple[Spec, ...]:
    sizes = attrs["transformed_height"], attrs["transformed_width"]
    out = pooled_spec(x, rois, x.shape[1], *sizes, points=4)
    mask, matrices = Spec((rois.shape[0], 1, *sizes), INT32), x.with_shape((rois.shape[0], 9))
    return out._replace(lod_level=rois.lod_level), mask, matrices, Spec(out.shape, INT32), out


# The Out2In* outputs are scratch space for Paddle's GPU gradient. They get no value here.
@op(
    "roi_perspective_transform",
    "X ROIs",
    "Out Mask TransformMatrix Out2InIdx Out2InWeights",
    infer=_warped_specs,
    ragged="ROIs",
)
def roi_perspective_transform(
    x: Array,
    rois: Value,
    *,
    transformed_height: int = 1,
    transformed_width: int = 1,
    spatial_scale: float = 1.0,
) -> tuple[Value, ...]:
    boxes, owners = regions_of(x, rois)
    quads = boxes.reshape(len(boxes), 4, 2) * spatial_scale
    matrices = _perspectives(quads, transformed_height, transformed_width)
    rows, columns = np.indices((transformed_height, transformed_width, 1), x.dtype)[:2]
    across, down, origin = jnp.moveaxis(matrices, -1, 0)[:, :, None, None]
    projected = across * columns + down * rows + origin
    points = projected[..., :2] / projected[..., 2:]
    limits = np.array(x.shape[:1:-1], x.dtype) - 0.5
    seen = _within(points, quads) & ((points > NEAR - 0.5) & (points < limits - NEAR)).all(-1)
    points = jnp.where(seen[..., None], points, 0)
    samples = _interpolated(as_pixels(x), owners[:, None, None], points, x.shape[2:])
    return (
        rows_like(rois, jnp.where(seen[:, None], jnp.moveaxis(samples, -1, 1), 0)),
        rows_like(rois, seen[:, None].astype(np.int32), lod=False),
        rows_like(rois, matrices.reshape(len(boxes), 9), lod=False),
    )
