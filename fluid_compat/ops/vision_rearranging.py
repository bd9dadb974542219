"""Ops that move an image's numbers between its channels, its pixels and its frames."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec
from .base import canonical_axis, like_first, op, product
from .conv_geometry import Window, all_taps, image_parts, padded, to_channels_last, windows_for
from .pool_forms import first_max
from .slopes import differentiated_as
from .softmax import resized


def _divided(size: int, parts: int, what: str) -> int:
    """A static size divided evenly."""
    if parts < 1 or (size >= 0 and size % parts):
        raise ValueError(f"its {what}, {size}, must be a multiple of {parts}")
    return size // parts if size >= 0 else -1


def _unfold_windows(x: Any, **attrs: Any) -> list[Window]:
    if len(attrs["paddings"]) != 4:
        raise ValueError("it takes paddings for top, left, bottom and right")
    top, left, bottom, right = attrs["paddings"]
    options = attrs["strides"], (top, bottom, left, right), "EXPLICIT", attrs["dilations"]
    return windows_for(image_parts(x.shape, "NCHW", 2)[2], attrs["kernel_sizes"], *options)


def _unfold_spec(x: Any, **attrs: Any) -> Spec:
    counts = [w.count(size) for size, w in zip(x.shape[2:], _unfold_windows(x, **attrs))]
    width = product((x.shape[1], *attrs["kernel_sizes"]))
    return Spec((x.shape[0], width, product(counts)), x.dtype)


@op("unfold", "X", "Y", infer=_unfold_spec, rowwise="X")
def unfold(
    x: Array,
    *,
    kernel_sizes: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
) -> Array:
    attrs = {"kernel_sizes": kernel_sizes, "strides": strides, "paddings": paddings}
    windows = [
        w.fitted(size, w.count(size))
        for size, w in zip(x.shape[2:], _unfold_windows(x, dilations=dilations, **attrs))
    ]
    patches = jnp.stack(all_taps(padded(to_channels_last(x, "NCHW"), windows), windows), 1)
    return jnp.moveaxis(patches, -1, 1).reshape(_unfold_spec(x, dilations=dilations, **attrs).shape)


def _shuffled_spec(x: Any, *, upscale_factor: int) -> Spec:
    batch, channels, sizes = image_parts(x.shape, "NCHW", 2)
    channels = _divided(channels, upscale_factor**2, "number of channels")
    return Spec((batch, channels, *(product((n, upscale_factor)) for n in sizes)), x.dtype)


@op("pixel_shuffle", infer=_shuffled_spec, rowwise="X")
def pixel_shuffle(x: Array, *, upscale_factor: int = 1) -> Array:
    shape = _shuffled_spec(x, upscale_factor=upscale_factor).shape
    blocks = x.reshape(*shape[:2], upscale_factor, upscale_factor, *x.shape[2:])
    return blocks.transpose(0, 1, 4, 2, 5, 3).reshape(shape)


def _deepened_spec(x: Any, *, blocksize: int) -> Spec:
    batch, channels, sizes = image_parts(x.shape, "NCHW", 2)
    _divided(channels, blocksize**2, "number of channels")
    sizes = tuple(_divided(size, blocksize, "height or width") for size in sizes)
    return Spec((batch, product((channels, blocksize**2)), *sizes), x.dtype)


@op("space_to_depth", infer=_deepened_spec, lod="X", rowwise="X")
def space_to_depth(x: Array, *, blocksize: int = 2) -> Array:
    shape = _deepened_spec(x, blocksize=blocksize).shape
    # Darknet's order: the numbers move as if from depth to space, and only the shape is deeper.
    blocks = x.reshape(x.shape[0], blocksize, blocksize, x.shape[1] // blocksize**2, *x.shape[2:])
    return blocks.transpose(0, 3, 4, 1, 5, 2).reshape(shape)


@op("shuffle_channel", infer=like_first, rowwise="X")
def shuffle_channel(x: Array, *, group: int = 1, shuffle_channel_gradient: bool = False) -> Array:
    width = _divided(image_parts(x.shape, "NCHW", 2)[1], group, "number of channels")
    shuffled, unshuffled = (
        x.reshape(x.shape[0], *split, *x.shape[2:]).swapaxes(1, 2).reshape(x.shape)
        for split in ((group, width), (width, group))
    )
    return differentiated_as(shuffled, unshuffled) if shuffle_channel_gradient else shuffled


@op("temporal_shift", infer=like_first, lod="X")
def temporal_shift(x: Array, *, seg_num: int, shift_ratio: float = 0.25) -> Array:
    if not 0 < shift_ratio <= 0.5:
        raise ValueError(f"shift_ratio must be above 0 and at most 0.5, not {shift_ratio}")
    frames, channels, sizes = image_parts(x.shape, "NCHW", 2)
    clips = x.reshape(_divided(frames, seg_num, "number of frames"), seg_num, channels, *sizes)
    clips = jnp.pad(clips, [(0, 0), (1, 1), (0, 0), (0, 0), (0, 0)])
    one, two = (int(np.float32(channels * n) * np.float32(shift_ratio)) for n in (1, 2))
    parts = clips[:, :-2, :one], clips[:, 2:, one:two], clips[:, 1:-1, two:]
    return jnp.concatenate(parts, 2).reshape(x.shape)


def _maxout_spec(x: Any, *, groups: int, axis: int) -> Spec:
    kept = _divided(x.shape[canonical_axis(axis, x.ndim)], groups, "number of channels")
    return Spec(resized(x.shape, axis, kept), x.dtype)


@op("maxout", infer=_maxout_spec, rowwise="X", choices={"axis": (1, 3, -1)})
def maxout(x: Array, *, groups: int, axis: int = 1) -> Array:
    shape, after = _maxout_spec(x, groups=groups, axis=axis).shape, axis % x.ndim + 1
    return first_max(jnp.reshape(x, (*shape[:after], groups, *shape[after:])), (after,))


def _greedy_matches(scores: np.ndarray) -> np.ndarray:
    """The largest elements such that no two share a row or a column."""
    chosen = np.zeros(scores.shape, bool)
    for place in np.argsort(-scores, axis=None, kind="stable"):
        row, column = divmod(place, scores.shape[1])
        chosen[row, column] = not (chosen[row].any() or chosen[:, column].any())
    return chosen


@op("similarity_focus", infer=like_first, lod="X", host=True, choices={"axis": (1, 2, 3)})
def similarity_focus(x: Array, *, axis: int, indexes: Sequence[int]) -> Array:
    image_parts(x.shape, "NCHW", 2)
    if not indexes or not all(0 <= index < x.shape[axis] for index in indexes):
        raise ValueError(f"it needs indexes in [0, {x.shape[axis]}), not {list(indexes)}")
    out = np.zeros_like(x)
    for planes, marks in zip(np.moveaxis(x, axis, 1), np.moveaxis(out, axis, 1)):
        for index in indexes:
            marks[:, _greedy_matches(planes[index])] = 1
    return out


def _fsp_spec(x: Spec, y: Spec) -> Spec:
    return x.with_shape((*image_parts(x.shape, "NCHW", 2)[:2], image_parts(y.shape, "NCHW", 2)[1]))


@op("fsp", "X Y", infer=_fsp_spec, lod="X", rowwise="X Y")
def flow_of_solution(x: Array, y: Array) -> Array:
    if x.shape[:1] + x.shape[2:] != y.shape[:1] + y.shape[2:] or x.dtype != y.dtype:
        raise ValueError("its inputs may differ only in their channels")
    return jnp.einsum("nahw,nbhw->nab", x, y) / math.prod(x.shape[2:])
