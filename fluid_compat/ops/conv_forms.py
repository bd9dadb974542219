"""Ways to convolve channels-last data with a [..., in / groups, out] kernel.

XLA's CPU code is slow on groups of channels, so there they are rewritten.
`spread` puts zeros between the input's elements, as a transposed convolution does.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from ..values import Array
from .conv_geometry import Window, all_taps, on_cpu, padded

# Beyond a 7 x 7 kernel, one term per place takes too long to compile.
MOST_TAPS = 49


def _native(x: Array, kernel: Array, windows: Sequence[Window], spread: Sequence[int]) -> Array:
    axes = "DHW"[-len(windows) :]
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        [w.stride for w in windows],
        [(w.low, w.high) for w in windows],
        spread,
        [w.dilation for w in windows],
        (f"N{axes}C", f"{axes}IO", f"N{axes}C"),
        feature_group_count=x.shape[-1] // kernel.shape[-2],
    )


def _depthwise(x: Array, kernel: Array, windows: Sequence[Window], spread: Sequence[int]) -> Array:
    """A sum of shifted images."""
    if max(spread) > 1:
        gaps = [(0, 0, step - 1) for step in (1, *spread, 1)]
        x = jax.lax.pad(x, jnp.zeros((), x.dtype), gaps)
    if kernel.shape[-1] != x.shape[-1]:
        x = jnp.repeat(x, kernel.shape[-1] // x.shape[-1], -1)
    weights = kernel.reshape(-1, kernel.shape[-1])
    terms = map(operator.mul, all_taps(padded(x, windows), windows), weights)
    return functools.reduce(operator.add, terms)


def _by_group(x: Array, kernel: Array, windows: Sequence[Window], spread: Sequence[int]) -> Array:
    """A plain convolution per group. In a `lax` loop they compile sooner, but run far slower."""
    parts = (jnp.split(each, x.shape[-1] // kernel.shape[-2], -1) for each in (x, kernel))
    return jnp.concatenate([_native(a, b, windows, spread) for a, b in zip(*parts)], -1)


def correlate(
    x: Array, kernel: Array, windows: Sequence[Window], spread: Sequence[int] = ()
) -> Array:
    """Slide the kernel over the data."""
    spread, width = spread or [1] * len(windows), kernel.shape[-2]
    shiftable = math.prod(kernel.shape[:-2]) <= MOST_TAPS and x.dtype.itemsize >= 4
    if width == x.shape[-1] or (width == 1 and not shiftable):
        return _native(x, kernel, windows, spread)
    forms = _depthwise if width == 1 else _by_group, _native
    quick, plain = (functools.partial(form, windows=windows, spread=spread) for form in forms)
    return on_cpu(quick, plain, x, kernel)
