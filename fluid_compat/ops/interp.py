"""Resizing images and volumes, one axis at a time.

Source positions are worked out in float32, as in Paddle, since rounding can change the pixel.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, Value, is_floating
from .base import op, sizes_from
from .conv_geometry import LAYOUTS, from_channels_last, image_parts, image_shape, to_channels_last
from .real_rows import filled, rows_like
from .slopes import differentiated_as

# Along an axis up to this size, the gradient is quicker as a matrix product than as a scatter.
LONGEST_BY_MATRIX = 128
# For each output position, the source indices and their weights: both [taps, count].
Taps = tuple[np.ndarray, np.ndarray]


def _positions(size: int, count: int, corners: bool, centred: bool) -> np.ndarray:
    ratio = np.float32(size - corners) / np.float32(count - corners) if count > 1 else np.float32(0)
    steps = np.arange(count, dtype=np.float32)
    return np.float64(ratio) * (steps.astype(float) + 0.5) - 0.5 if centred else ratio * steps


def _nearest(size: int, count: int, corners: bool, mode: int) -> Taps:
    places = _positions(size, count, corners, False).astype(float) + 0.5 * corners
    return places.astype(int)[None], np.ones((1, count))


def _linear(size: int, count: int, corners: bool, mode: int) -> Taps:
    places = np.maximum(_positions(size, count, corners, mode == 0 and not corners), 0)
    low = places.astype(int)
    share = places.astype(np.float32) - low
    return np.stack([low, low + 1]), np.stack([1 - share, share])


def _cubic(size: int, count: int, corners: bool, mode: int) -> Taps:
    places = _positions(size, count, corners, not corners)
    indices = np.floor(places).astype(int) + np.arange(-1, 3)[:, None]
    away, a = abs(places - indices), -0.75  # Keys's kernel
    near, far = ((a + 2) * away - a - 3) * away**2 + 1, a * (((away - 5) * away + 8) * away - 4)
    return indices, np.where(away <= 1, near, far)


METHODS: dict[str, tuple[int, Callable[[int, int, bool, int], Taps]]] = {
    "nearest": (2, _nearest),
    "bilinear": (2, _linear),
    "trilinear": (3, _linear),
    "bicubic": (2, _cubic),
}


def resample(x: Array, axis: int, indices: np.ndarray, weights: np.ndarray) -> Array:
    """Weighted sums along an axis. Indices beyond it stand for its ends."""
    size, count = x.shape[axis], indices.shape[1]
    indices = np.clip(indices, 0, size - 1)
    if len(indices) == 1:
        repeats = count // size
        if np.array_equal(indices[0], np.arange(size).repeat(repeats)):
            return jnp.repeat(x, repeats, axis)  # whose gradient is a sum, not a scatter
        return jnp.take(x, indices[0], axis, mode="clip")
    shares = weights.astype(x.dtype).reshape(*weights.shape, *[1] * (x.ndim - axis - 1))
    terms = (jnp.take(x, at, axis, mode="clip") * share for at, share in zip(indices, shares))
    out = functools.reduce(operator.add, terms)
    if size > LONGEST_BY_MATRIX:
        return out
    matrix = np.zeros((size, count), x.dtype)
    np.add.at(matrix, (indices, np.arange(count)), weights)
    return differentiated_as(out, jnp.moveaxis(jnp.tensordot(x, matrix, (axis, 0)), -1, axis))


def _scaled(sizes: Sequence[int], scale: Any) -> list[int]:
    return [-1 if size < 0 else int(np.float32(size) * np.float32(scale)) for size in sizes]


def _interp_spec(x: Spec, exact: Any, pieces: Any, factor: Any, **attrs: Any) -> Spec:
    layout, rank = attrs["data_layout"], METHODS[attrs["interp_method"]][0]
    batch, channels, sizes = image_parts(x.shape, layout, rank)
    counts = [attrs[name] for name in ("out_d", "out_h", "out_w")][-rank:]
    if not pieces and (factor is not None or attrs["scale"] > 0):
        counts = _scaled(sizes, attrs["scale"]) if factor is None else [-1] * rank
    return x.with_shape(image_shape(batch, channels, [n if n > 0 else -1 for n in counts], layout))


def resize(
    images: Value,
    exact: Array,
    pieces: list[Array],
    factor: Array,
    *,
    out_d: int = 0,
    out_h: int = 0,
    out_w: int = 0,
    scale: float = 0.0,
    interp_method: str = "bilinear",
    align_corners: bool = True,
    align_mode: int = 1,
    data_layout: str = "NCHW",
) -> Value:
    x, (rank, rule) = filled(images), METHODS[interp_method]
    sizes = image_parts(x.shape, data_layout, rank)[2]
    scale = scale if factor is None else factor.item()
    counts = _scaled(sizes, scale) if scale > 0 else [out_d, out_h, out_w][-rank:]
    counts = sizes_from(counts, None if pieces else exact, pieces)
    if len(counts) != rank or min(counts) < 1:
        raise ValueError(f"it needs {rank} positive output sizes, not {counts}")
    out = to_channels_last(x, data_layout)
    out = out if is_floating(x.dtype) or rule is _nearest else out.astype(np.float32)
    for axis, (size, count) in enumerate(zip(sizes, counts), 1):
        if size != count:
            out = resample(out, axis, *rule(size, count, bool(align_corners), align_mode))
    out = from_channels_last(out.astype(x.dtype), data_layout)
    return rows_like(images, out, lod=exact is not None and not pieces)


for _method in METHODS:
    op(
        f"{_method}_interp",
        "X OutSize? SizeTensor*? Scale?",
        static="OutSize SizeTensor Scale",
        infer=_interp_spec,
        ragged="X",
        choices={"interp_method": tuple(METHODS), "data_layout": LAYOUTS, "align_mode": (0, 1)},
    )(resize)
