"""Padding the borders of images, and the learned leaky slope of `prelu`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from ..values import Array, Spec
from .base import like_first, op, same_dtype, sizes_from
from .conv_geometry import (
    LAYOUTS,
    Window,
    from_channels_last,
    image_parts,
    image_shape,
    padded,
    to_channels_last,
)


def _ends(paddings: Sequence[int]) -> list[tuple[int, int]]:
    if len(paddings) != 4:
        raise ValueError(f"it takes paddings for top, bottom, left and right, not {list(paddings)}")
    return list(zip(paddings[::2], paddings[1::2]))


def _pad_spec(x: Spec, tensor: Any, *, paddings: Sequence[int], data_format: str, **_: Any) -> Spec:
    batch, channels, sizes = image_parts(x.shape, data_format, 2)
    if tensor is not None:
        return like_first(x)  # not true, but what Paddle declares and scripts build on
    grown = [size if size < 0 else size + sum(ends) for size, ends in zip(sizes, _ends(paddings))]
    return x.with_shape(image_shape(batch, channels, grown, data_format))


@op(
    "pad2d",
    "X Paddings?",
    static="Paddings",
    infer=_pad_spec,
    lod="X",
    rowwise="X",
    choices={"mode": ("constant", "reflect", "edge"), "data_format": LAYOUTS},
)
def pad2d(
    x: Array,
    tensor: Array,
    *,
    paddings: Sequence[int] = (),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
) -> Array:
    sizes, ends = image_parts(x.shape, data_format, 2)[2], _ends(sizes_from(paddings, tensor))
    out = to_channels_last(x, data_format)
    if mode == "reflect" and any(max(pair) >= size for pair, size in zip(ends, sizes)):
        raise ValueError("a reflected border must be narrower than the image")
    if mode != "constant":
        added = [(max(low, 0), max(high, 0)) for low, high in ends]
        out = jnp.pad(out, [(0, 0), *added, (0, 0)], mode)
        ends = [(min(low, 0), min(high, 0)) for low, high in ends]
    out = padded(out, [Window(1, 1, *pair) for pair in ends], pad_value)
    return from_channels_last(out, data_format)


@op(
    "prelu",
    "X Alpha",
    infer=like_first,
    lod="X",
    rowwise="X",
    choices={"mode": ("all", "channel", "element")},
)
def prelu(x: Array, alpha: Array, *, mode: str = "all") -> Array:
    same_dtype(x, alpha)
    shape = x.shape[1 : {"all": 1, "channel": 2, "element": x.ndim}[mode]]
    if alpha.size != math.prod(shape):
        raise ValueError(f"mode {mode!r} takes {math.prod(shape)} slopes, not {alpha.size}")
    return jnp.where(x > 0, x, x * alpha.reshape(shape + (1,) * (x.ndim - 1 - len(shape))))
