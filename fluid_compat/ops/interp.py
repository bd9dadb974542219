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
from .base import has_symbols, library_for, op, sizes_from
from .conv_geometry import LAYOUTS, from_channels_last, image_parts, image_shape, to_channels_last
from .real_rows import filled, rows_like
from .rounding import quotient
from .slopes import differentiated_as

# Along an axis up to this size, the gradient is quicker as a matrix product than as a scatter.
LONGEST_BY_MATRIX = 128
# A scale whose numerator is no larger gives an exact product in float32, with any image's size.
SIMPLEST_SCALE = 256
# For each output position, the source indices and their weights: both [taps, count].
# One tap needs no weights.
Taps = tuple[Array, Array]


def resize_ratio(size: int, count: int, corners: bool) -> Array:
    """How far the source position moves with each output position."""
    xp = library_for([size, count])
    source, target = (xp.asarray(n - corners).astype(np.float32) for n in (size, count))
    ratio = (quotient if xp is jnp else np.divide)(source, xp.maximum(target, 1))
    return xp.where(xp.asarray(count) > 1, ratio, np.float32(0))


def _positions(size: int, count: int, corners: bool, centred: bool) -> Array:
    ratio = resize_ratio(size, count, corners)
    steps = library_for([size, count]).arange(count, dtype=np.float32)
    return ratio.astype(float) * (steps.astype(float) + 0.5) - 0.5 if centred else ratio * steps


def _nearest(size: int, count: int, corners: bool, mode: int) -> Taps:
    places = _positions(size, count, corners, False).astype(float) + 0.5 * corners
    return places.astype(int)[None], None


def _linear(size: int, count: int, corners: bool, mode: int) -> Taps:
    places = _positions(size, count, corners, mode == 0 and not corners).clip(0)
    xp, low = places.__array_namespace__(), places.astype(int)
    share = places.astype(np.float32).astype(float) - low
    return xp.stack([low, low + 1]), xp.stack([1 - share, share])


def _cubic(size: int, count: int, corners: bool, mode: int) -> Taps:
    places = _positions(size, count, corners, not corners).astype(float)
    xp = places.__array_namespace__()
    indices = xp.floor(places).astype(int) + np.arange(-1, 3)[:, None]
    away, a = abs(places - indices), -0.75  # Keys's kernel
    near, far = ((a + 2) * away - a - 3) * away**2 + 1, a * (((away - 5) * away + 8) * away - 4)
    return indices, xp.where(away <= 1, near, far)


METHODS: dict[str, tuple[int, Callable[[int, int, bool, int], Taps]]] = {
    "nearest": (2, _nearest),
    "bilinear": (2, _linear),
    "trilinear": (3, _linear),
    "bicubic": (2, _cubic),
}


def resample(x: Array, axis: int, indices: Array, weights: Array) -> Array:
    """Weighted sums along an axis. Indices beyond it stand for its ends."""
    size, count = x.shape[axis], indices.shape[1]
    is_known = isinstance(indices, np.ndarray)
    indices = np.clip(indices, 0, size - 1) if is_known else indices
    if len(indices) == 1:
        if is_known and np.array_equal(
            indices[0], np.arange(size).repeat(repeats := count // size)
        ):
            return jnp.repeat(x, repeats, axis)  # whose gradient is a sum, not a scatter
        return jnp.take(x, indices[0], axis, mode="clip")
    shares = weights.astype(x.dtype).reshape(*weights.shape, *[1] * (x.ndim - axis - 1))
    terms = (jnp.take(x, at, axis, mode="clip") * share for at, share in zip(indices, shares))
    out = functools.reduce(operator.add, terms)
    if not is_known or size > LONGEST_BY_MATRIX:
        return out
    matrix = np.zeros((size, count), x.dtype)
    np.add.at(matrix, (indices, np.arange(count)), weights)
    return differentiated_as(out, jnp.moveaxis(jnp.tensordot(x, matrix, (axis, 0)), -1, axis))


def scaled_size(size: Any, scale: Any) -> Any:
    """The size times the scale, in float32 and rounded down."""
    above, below = float(np.float32(scale)).as_integer_ratio()
    if has_symbols([size]) and above <= SIMPLEST_SCALE:
        return size * above // below
    return int(np.float32(size) * np.float32(scale))


def _scaled(sizes: Sequence[int], scale: Any) -> list[int]:
    return [-1 if size < 0 else scaled_size(size, scale) for size in sizes]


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
    if len(counts) != rank or any(not has_symbols([n]) and n < 1 for n in counts):
        raise ValueError(f"it needs {rank} positive output sizes, not {counts}")
    out = to_channels_last(x, data_layout)
    out = out if is_floating(x.dtype) or rule is _nearest else out.astype(np.float32)
    for axis, (size, count) in enumerate(zip(sizes, counts), 1):
        is_doubled = has_symbols([size]) and any(count == size * n for n in (2, 4, 8))
        if is_doubled and rule is _nearest and not align_corners:
            out = jnp.repeat(out, count // size, axis)
        elif size != count:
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
