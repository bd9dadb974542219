"""Ways to take the maximum or the sum of windows over channels-last data.

On a tie, the first maximum in row-major order gets the whole gradient, as in Paddle. Pooling the
last axis first keeps that order, so most forms go one axis at a time.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array
from .base import has_symbols, library_for
from .conv_geometry import Window, on_cpu, padded, taps

# Beyond this, one term per place in the window takes too long to compile.
WIDEST_UNROLLED = 16
# The first and the last-plus-one index of each window along one axis.
Bounds = tuple[Array, Array]


def lowest(x: Array) -> Any:
    """The maximum of a window that holds only padding. Paddle's is float32's for float64 too."""
    return jnp.finfo(np.float32 if x.dtype == np.float64 else x.dtype).min


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def first_max(x: Array, axes: tuple[int, ...]) -> Array:
    """The maximum over some axes, whose gradient goes to one element."""
    return x.max(axes)


@first_max.defjvp
def _first_max_jvp(axes: tuple[int, ...], primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x,), (tangent,) = primals, tangents
    out = first_max(x, axes)
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    places = jnp.zeros((), np.int32)
    for axis in axes:
        places = places * jnp.int32(shape[axis]) + jax.lax.broadcasted_iota(np.int32, shape, axis)
    winners = jnp.where(x == jnp.expand_dims(out, axes), places, np.iinfo(np.int32).max)
    return out, jnp.where(places == winners.min(axes, keepdims=True), tangent, 0).sum(axes)


def _places(tiles: Array) -> list[Array]:
    """For each place in a tile, in row-major order, its element of every tile."""
    axes = range(2, tiles.ndim - 1, 2)
    found = [tiles]
    for axis in axes:
        found = [part for each in found for part in jnp.split(each, tiles.shape[axis], axis)]
    return found


@jax.custom_jvp
def _small_tiles_max(tiles: Array) -> Array:
    """`first_max` of each tile. XLA's CPU code is slow to reduce over short outer axes."""
    return functools.reduce(jnp.maximum, _places(tiles))


@_small_tiles_max.defjvp
def _small_tiles_max_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (tiles,), (tangent,) = primals, tangents
    out, axes = _small_tiles_max(tiles), tuple(range(2, tiles.ndim - 1, 2))
    places = _places(tiles)
    winner = jnp.full(out.shape, len(places), np.int32)
    for at in reversed(range(len(places))):
        winner = jnp.where(places[at] == out, at, winner)
    shape = [size if axis in axes else 1 for axis, size in enumerate(tiles.shape)]
    wins = np.arange(len(places), dtype=np.int32).reshape(shape) == winner
    return out, jnp.where(wins, tangent, 0).sum(axes, keepdims=True)


def _tiled(x: Array, windows: Sequence[Window], maximum: bool) -> Array:
    """Windows that neither overlap nor leave gaps are a reshape."""
    split = [n for size, w in zip(x.shape[1:], windows) for n in (size // w.kernel, w.kernel)]
    tiles, axes = x.reshape(x.shape[0], *split, x.shape[-1]), tuple(range(2, len(split) + 1, 2))
    kernels = [w.kernel for w in windows]
    if maximum and not has_symbols(kernels) and math.prod(kernels) <= WIDEST_UNROLLED:
        return _small_tiles_max(tiles).squeeze(axes)
    return first_max(tiles, axes) if maximum else tiles.sum(axes)


def _unrolled(x: Array, windows: Sequence[Window], maximum: bool) -> Array:
    def larger(best: Array, other: Array) -> Array:
        return jnp.where((other > best) | jnp.isnan(other), other, best)

    for axis in range(len(windows), 0, -1):
        x = functools.reduce(larger if maximum else jnp.add, taps(x, axis, windows[axis - 1]))
    return x


def _native(x: Array, windows: Sequence[Window], maximum: bool) -> Array:
    start, combine = (-np.inf, jax.lax.max) if maximum else (0.0, jax.lax.add)
    kernel, strides = ((1, *sizes, 1) for sizes in list(zip(*windows))[:2])
    return jax.lax.reduce_window(x, np.array(start, x.dtype), combine, kernel, strides, "VALID")


def slide(x: Array, windows: Sequence[Window], maximum: bool) -> Array:
    """The maximum or the sum of each window. The windows' padding must fit exactly."""
    x = padded(x, windows, lowest(x) if maximum else 0)
    if all(w.kernel in (w.stride, size) for w, size in zip(windows, x.shape[1:])):
        return _tiled(x, windows, maximum)
    native = functools.partial(_native, windows=windows, maximum=maximum)
    if max(w.kernel for w in windows) > WIDEST_UNROLLED:
        return native(x)
    return on_cpu(functools.partial(_unrolled, windows=windows, maximum=maximum), native, x)


def sliding_bounds(size: int, window: Window, count: int) -> Bounds:
    """A window that lies clear of the image ends before it starts, so its average is 0."""
    xp = library_for([size])
    starts = xp.arange(count) * window.stride - window.low
    return xp.maximum(starts, 0), xp.minimum(starts + window.kernel, xp.asarray(size))


def adaptive_bounds(size: int, count: int) -> Bounds:
    edges = library_for([size]).arange(count + 1) * size
    return edges[:-1] // count, -(-edges[1:] // count)


def gathered(x: Array, axis: int, bounds: Bounds, fill: Any) -> Array:
    """Windows of any sizes, side by side: the axis becomes two, and `fill` evens them out."""
    starts, ends = bounds
    if isinstance(starts, np.ndarray):
        places = starts[:, None] + np.arange(max((ends - starts).max(), 1))
    else:  # adaptive windows over a symbolic size, which reach one element further on each side
        places = starts[:, None] + jnp.arange(x.shape[axis] // starts.shape[0] + 2)
    inside = (places < ends[:, None]).reshape(*places.shape, *[1] * (x.ndim - axis - 1))
    return jnp.where(inside, jnp.take(x, places, axis, mode="clip"), jnp.asarray(fill, x.dtype))


def between(x: Array, bounds: Sequence[Bounds], maximum: bool) -> Array:
    """As `slide`, for windows of uneven sizes."""
    for axis in range(len(bounds), 0, -1):
        held = gathered(x, axis, bounds[axis - 1], lowest(x) if maximum else 0)
        x = first_max(held, (axis + 1,)) if maximum else held.sum(axis + 1)
    return x


def max_and_index(x: Array, bounds: Sequence[Bounds]) -> tuple[Array, Array]:
    """Each window's maximum, and its place in the flattened image."""
    places = jnp.arange(math.prod(x.shape[1:-1]), dtype=np.int32).reshape(*x.shape[1:-1], 1)
    places = jnp.broadcast_to(places, x.shape)
    for axis in range(len(bounds), 0, -1):
        held = gathered(x, axis, bounds[axis - 1], lowest(x))
        best = held.argmax(axis + 1, keepdims=True)
        places = jnp.take_along_axis(gathered(places, axis, bounds[axis - 1], -1), best, axis + 1)
        x, places = first_max(held, (axis + 1,)), places.squeeze(axis + 1)
    return x, places
