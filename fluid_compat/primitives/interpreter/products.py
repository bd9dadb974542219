"""Matrix products and convolutions, as calls of BLAS."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.lib.stride_tricks import sliding_window_view

from .reductions import widened
from .shaping import pad

# How many elements of a convolution's patches are copied out at a time, to stay in the cache.
MOST_PATCH_ELEMENTS = 2**18


def _matrices(x: ndarray, *groups: Sequence[int]) -> ndarray:
    """One axis for each group of axes, in a layout that BLAS takes."""
    sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
    x = widened(x).transpose([*itertools.chain(*groups)]).reshape(sizes)
    return x if min(x.strides[-2:]) == x.itemsize else np.ascontiguousarray(x)


def _dot(x: ndarray, y: ndarray, *, dimension_numbers: Any, **params: Any) -> ndarray:
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_free = [axis for axis in range(x.ndim) if axis not in (*x_summed, *x_batch)]
    y_free = [axis for axis in range(y.ndim) if axis not in (*y_summed, *y_batch)]
    shape = [x.shape[axis] for axis in (*x_batch, *x_free)] + [y.shape[axis] for axis in y_free]
    left, right = _matrices(x, x_batch, x_free, x_summed), _matrices(y, y_batch, y_summed, y_free)
    wide = np.result_type(
        left, right, widened(np.zeros((), params["preferred_element_type"] or x.dtype))
    )
    return np.matmul(left, right, dtype=wide).reshape(shape)


def _blocks(patches: ndarray) -> list[tuple[slice, slice]]:
    """Ranges of the first two axes, each with few enough elements."""
    first, second = patches.shape[:2]
    rows = max(MOST_PATCH_ELEMENTS // max(math.prod(patches.shape[2:]), 1), 1)
    images = max(rows // max(second, 1), 1)
    starts = itertools.product(range(0, first, images), range(0, second, rows))
    return [(slice(a, a + images), slice(b, b + rows)) for a, b in starts]


def _correlate(windows: ndarray, kernel: ndarray) -> ndarray:
    """[batch, *places, *taps, in] windows with a [*taps, in, out] kernel."""
    rank, outputs = kernel.ndim - 2, kernel.shape[-1]
    shape = (*windows.shape[: rank + 1], outputs)
    if windows.strides[0] < windows.strides[-1] and kernel.shape[-2] * kernel.size > 1:
        # A filter's gradient: the batch is the image's channels, which lie innermost in memory.
        places, taps = range(1, rank + 1), range(rank + 1, 2 * rank + 1)
        patches, kernel = windows.transpose(-1, *taps, *places, 0), np.moveaxis(kernel, -2, 0)
        total = np.zeros((math.prod(shape[:-1]), outputs), kernel.dtype)
        for block in _blocks(patches):
            weights = kernel[block].reshape(-1, outputs)
            total += patches[block].reshape(len(weights), len(total)).T @ weights
        return np.moveaxis(total.reshape(*shape[1:-1], shape[0], outputs), -2, 0)
    out, matrix = np.empty(shape, kernel.dtype), np.ascontiguousarray(kernel).reshape(-1, outputs)
    for block in _blocks(windows):
        part = out[block].reshape(-1, outputs)
        np.matmul(windows[block].reshape(len(part), len(matrix)), matrix, out=part)
    return out


def _spread(x: ndarray, kernel: ndarray, params: dict[str, Any]) -> ndarray:
    """A convolution over an input with zeros between its elements, as a stride's gradient has.

    Each element adds its products to the places that it reaches, so the zeros cost nothing.
    """
    taps, steps, gaps = kernel.shape[:-2], params["lhs_dilation"], params["rhs_dilation"]
    reaches = [(size - 1) * gap for size, gap in zip(taps, gaps)]
    spans = [(size - 1) * step + 1 for size, step in zip(x.shape[1:], steps)]
    out = np.zeros((len(x), *map(operator.add, spans, reaches), kernel.shape[-1]), x.dtype)
    rows = np.ascontiguousarray(x).reshape(-1, x.shape[-1])
    for tap in np.ndindex(*taps):
        firsts = (reach - at * gap for reach, at, gap in zip(reaches, tap, gaps))
        places = (
            slice(first, first + span, step) for first, span, step in zip(firsts, spans, steps)
        )
        out[:, *places] += (rows @ np.ascontiguousarray(kernel[tap])).reshape(*x.shape[:-1], -1)
    ends = [
        (low - reach, high - reach, 0) for (low, high), reach in zip(params["padding"], reaches)
    ]
    return pad(out, 0, padding_config=[(0, 0, 0), *ends, (0, 0, 0)])


def _convolve(x: ndarray, kernel: ndarray, *, dimension_numbers: Any, **params: Any) -> ndarray:
    (batch, features, *places), (outputs, inputs, *taps), result = dimension_numbers
    x = widened(x).transpose(batch, *places, features)
    kernel = widened(kernel).transpose(*taps, inputs, outputs)
    groups = params["feature_group_count"] * params["batch_group_count"]
    order = np.argsort([result[0], *result[2:], result[1]])
    if max(params["lhs_dilation"]) > groups == max(params["window_strides"]) == 1 and x.size:
        return _spread(x, kernel, params).transpose(order)
    ends = [(*pair, step - 1) for pair, step in zip(params["padding"], params["lhs_dilation"])]
    x = pad(x, 0, padding_config=[(0, 0, 0), *ends, (0, 0, 0)])
    gaps, axes = params["rhs_dilation"], tuple(range(1, len(places) + 1))
    extents = [(size - 1) * gap + 1 for size, gap in zip(kernel.shape, gaps)]
    windows = np.moveaxis(sliding_window_view(x, extents, axes), len(places) + 1, -1)  # type: ignore[call-overload]
    steps = (slice(None, None, step) for step in (1, *params["window_strides"], *gaps))
    parts = np.split(windows[tuple(steps)], groups, 0 if params["batch_group_count"] > 1 else -1)
    outs = list(map(_correlate, parts, np.split(kernel, groups, -1)))
    out = np.concatenate(outs, -1) if groups > 1 else outs[0]
    return out.transpose(order)


PRODUCTS: dict[str, Any] = {"conv_general_dilated": _convolve, "dot_general": _dot}
