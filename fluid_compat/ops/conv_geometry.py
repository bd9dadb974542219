"""Layouts, paddings and windows, shared by the ops on images and volumes.

Each such op works on channels-last data, which is what XLA's CPU code is quick on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..values import Array
from .base import has_symbols

CHANNELS_LAST = ("NHWC", "NDHWC")
LAYOUTS = ("NCHW", "NCDHW", "AnyLayout", *CHANNELS_LAST)
WINDOW_CHOICES = {"data_format": LAYOUTS, "padding_algorithm": ("EXPLICIT", "SAME", "VALID")}


def to_channels_last(x: Array, layout: str) -> Array:
    return x if layout in CHANNELS_LAST else jnp.moveaxis(x, 1, -1)


def from_channels_last(x: Array, layout: str) -> Array:
    return x if layout in CHANNELS_LAST else jnp.moveaxis(x, -1, 1)


def image_parts(shape: Sequence[int], layout: str, rank: int) -> tuple[int, int, tuple[int, ...]]:
    """The batch size, the channels and the `rank` spatial sizes."""
    if len(shape) != rank + 2:
        raise ValueError(f"it takes a tensor with {rank + 2} dimensions, not {len(shape)}")
    if layout in CHANNELS_LAST:
        return shape[0], shape[-1], tuple(shape[1:-1])
    return shape[0], shape[1], tuple(shape[2:])


def image_shape(batch: int, channels: int, sizes: Sequence[int], layout: str) -> tuple[int, ...]:
    """The inverse of `image_parts`."""
    return (batch, *sizes, channels) if layout in CHANNELS_LAST else (batch, channels, *sizes)


class Window(NamedTuple):
    """How a kernel slides along one axis. `low` and `high` are the padding at its ends."""

    kernel: int
    stride: int
    low: int
    high: int
    dilation: int = 1

    @property
    def extent(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def count(self, size: int, ceil: bool = False) -> int:
        """The number of positions along an axis of that size, or -1 if it is unknown."""
        if size < 0:
            return -1
        room = size + self.low + self.high - self.extent + (self.stride - 1) * ceil
        if has_symbols([self.low, self.high]):  # SAME's
            return (size + self.stride - 1) // self.stride
        if has_symbols([room]):  # a trace is not used at sizes for which this is below 1
            return room // self.stride + 1
        # Paddle divides towards zero, so a kernel that overhangs by less than a stride fits once.
        if room <= -self.stride:
            raise ValueError(f"a window of {self.extent} does not fit in a size of {size}")
        return max(room, 0) // self.stride + 1

    def fitted(self, size: int, count: int) -> Window:
        """With the padding at the end, maybe negative, that gives just `count` positions."""
        return self._replace(high=(count - 1) * self.stride + self.extent - size - self.low)


def windows_for(
    sizes: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    algorithm: str = "EXPLICIT",
    dilations: Sequence[int] = (),
) -> list[Window]:
    """One Window per spatial axis, from an op's attributes."""
    rank = len(sizes)
    dilations = dilations or [1] * rank
    if {len(kernel), len(strides), len(dilations)} != {rank}:
        raise ValueError(f"its kernel, strides and dilations need {rank} sizes each")
    if min(*kernel, *strides, *dilations) < 1:
        raise ValueError("its kernel size, strides and dilations must be positive")
    if len(paddings) not in (rank, 2 * rank):
        raise ValueError(f"it takes {rank} or {2 * rank} paddings, not {len(paddings)}")
    ends = [(p, p) for p in paddings] if len(paddings) == rank else None
    ends = ends or list(zip(paddings[::2], paddings[1::2]))
    if algorithm == "VALID":
        ends = [(0, 0)] * rank
    if algorithm == "SAME":
        totals = [
            jax.core.max_dim(k - 1 - (n - 1) % s, 0) for n, k, s in zip(sizes, kernel, strides)
        ]
        ends = [(total // 2, total - total // 2) for total in totals]
        dilations = [1] * rank  # Paddle drops the dilation with SAME
    return [Window(k, s, *end, d) for k, s, end, d in zip(kernel, strides, ends, dilations)]


def padded(x: Array, windows: Sequence[Window], value: Any = 0) -> Array:
    """Channels-last data with the windows' padding. A negative one cuts."""
    ends = [(0, 0, 0), *((w.low, w.high, 0) for w in windows), (0, 0, 0)]
    return jax.lax.pad(x, jnp.asarray(value, x.dtype), ends) if set(ends) != {(0, 0, 0)} else x


def taps(x: Array, axis: int, window: Window) -> list[Array]:
    """For each place in the kernel, what it meets as it slides along an axis of padded data."""
    span = x.shape[axis] - window.extent + 1
    starts = range(0, window.extent, window.dilation)
    return [jax.lax.slice_in_dim(x, at, at + span, window.stride, axis) for at in starts]


def all_taps(x: Array, windows: Sequence[Window]) -> list[Array]:
    """`taps` along every spatial axis, in the kernel's row-major order."""
    found = [x]
    for axis, window in enumerate(windows, 1):
        found = [tap for each in found for tap in taps(each, axis, window)]
    return found


def on_cpu(form: Callable[..., Array], otherwise: Callable[..., Array], *arrays: Array) -> Array:
    """Use a form that is only quicker on the CPU there, and XLA's own operation elsewhere."""
    return jax.lax.platform_dependent(*arrays, cpu=form, default=otherwise)
