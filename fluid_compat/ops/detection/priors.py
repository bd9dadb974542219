"""The default boxes around each cell of a feature map. They follow from shapes alone."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...values import Array, Spec
from ..base import library_for, op
from .geometry import corners, rounded


def _cells(features: Any) -> tuple[int, ...]:
    if features.ndim != 4:
        raise ValueError("the feature map and the image must be [images, channels, height, width]")
    return features.shape[2:]


def _specs(features: Spec, per_cell: int, flat: bool = False) -> tuple[Spec, Spec]:
    spec = features.with_shape((-1, 4) if flat else (*_cells(features), per_cell, 4))
    return spec, spec


def _spread(features: Any, steps: Sequence[float], first: np.ndarray) -> Array:
    """The boxes of the first cell, repeated for every cell: [height, width, boxes, 4]."""
    height, width = _cells(features)
    # In JAX, so that compiled code holds one row and one column, and not every box.
    across, down = (
        jnp.asarray(
            library_for([count]).arange(count)[:, None, None] * step * np.array(axes),
            features.dtype,
        )
        for count, step, axes in zip((width, height), steps, ([1, 0, 1, 0], [0, 1, 0, 1]))
    )
    return across + down[:, None] + first.astype(features.dtype)


def _with_variances(boxes: Array, variances: Sequence[float]) -> tuple[Array, Array]:
    if len(variances) != 4:
        raise ValueError(f"it takes four variances, not {len(variances)}")
    return boxes, jnp.broadcast_to(np.array(variances, boxes.dtype), boxes.shape)


def _steps(features: Any, image: Any, step_w: float, step_h: float) -> np.ndarray:
    if step_w and step_h:
        return np.array([step_w, step_h])
    return np.divide(_cells(image), _cells(features))[::-1]


def _normalized(boxes: Array, image: Any) -> Array:
    return boxes / np.array(_cells(image)[::-1] * 2, boxes.dtype)


def _stretched(size: float, ratio: float) -> tuple[float, float]:
    return size * math.sqrt(ratio), size / math.sqrt(ratio)


def _prior_sizes(
    min_sizes: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    flip: bool,
    min_max_aspect_ratios_order: bool,
    **_: Any,
) -> np.ndarray:
    """The width and height of each box of a cell."""
    if not min_sizes or min(*min_sizes, *aspect_ratios, 1) <= 0:
        raise ValueError("it needs min_sizes, and they and the aspect ratios must be positive")
    paired = len(max_sizes) == len(min_sizes)
    if max_sizes and not (paired and np.greater(max_sizes, min_sizes).all()):
        raise ValueError("max_sizes must have a larger size for each of min_sizes")
    ratios, sizes = [1.0], []
    for ratio in aspect_ratios:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    for least, most in itertools.zip_longest(min_sizes, max_sizes):
        own = [_stretched(least, ratio) for ratio in ratios]
        if most:
            at = 1 if min_max_aspect_ratios_order else len(own)
            own.insert(at, _stretched(math.sqrt(least * most), 1))
        sizes += own
    return np.array(sizes)


FROM_SHAPES: dict[str, Any] = {"shape_only": "Input Image", "ragged": "Input Image"}


@op(
    "prior_box",
    "Input Image",
    "Boxes Variances",
    infer=lambda features, _, **attrs: _specs(features, len(_prior_sizes(**attrs))),
    **FROM_SHAPES,
)
def prior_box(
    features: Any,
    image: Any,
    *,
    min_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    variances: Sequence[float],
    max_sizes: Sequence[float] = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Array, Array]:
    sizes = _prior_sizes(min_sizes, max_sizes, aspect_ratios, flip, min_max_aspect_ratios_order)
    steps = _steps(features, image, step_w, step_h)
    boxes = _normalized(_spread(features, steps.tolist(), corners(offset * steps, sizes)), image)
    return _with_variances(jnp.clip(boxes, 0, 1) if clip else boxes, variances)


def _density_specs(features: Spec, _: Spec, **attrs: Any) -> tuple[Spec, Spec]:
    if len(attrs["densities"]) != len(attrs["fixed_sizes"]):
        raise ValueError("it takes one density for each of fixed_sizes")
    count = len(attrs["fixed_ratios"]) * sum(density**2 for density in attrs["densities"])
    return _specs(features, count, attrs["flatten_to_2d"])


@op("density_prior_box", "Input Image", "Boxes Variances", infer=_density_specs, **FROM_SHAPES)
def density_prior_box(
    features: Any,
    image: Any,
    *,
    variances: Sequence[float],
    densities: Sequence[int] = (),
    fixed_sizes: Sequence[float] = (),
    fixed_ratios: Sequence[float] = (),
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    flatten_to_2d: bool = False,
) -> tuple[Array, Array]:
    steps, first = _steps(features, image, step_w, step_h), []
    span = int(steps.astype(np.float32).mean())
    for (size, density), ratio in itertools.product(zip(fixed_sizes, densities), fixed_ratios):
        places = np.indices((density, density))[::-1].reshape(2, -1).T
        centres = offset * steps - span / 2 + (places + 0.5) * (span // density)
        first.append(corners(centres, np.array(_stretched(size, ratio))))
    boxes = _normalized(_spread(features, steps.tolist(), np.concatenate(first)), image)
    # Whatever `clip` says, a box neither starts before the image nor ends after it.
    boxes = jnp.where(np.arange(4) < 2, jnp.maximum(boxes, 0), jnp.minimum(boxes, 1))
    boxes = jnp.clip(boxes, 0, 1) if clip else boxes
    return _with_variances(boxes.reshape(-1, 4) if flatten_to_2d else boxes, variances)


@op(
    "anchor_generator",
    "Input",
    "Anchors Variances",
    infer=lambda x, anchor_sizes, aspect_ratios, **_: _specs(
        x, len(anchor_sizes) * len(aspect_ratios)
    ),
    **FROM_SHAPES,
)
def anchor_generator(
    features: Any,
    *,
    anchor_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    variances: Sequence[float],
    stride: Sequence[float] = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Array, Array]:
    if len(stride) != 2 or min(*stride, *anchor_sizes, *aspect_ratios) <= 0:
        raise ValueError(
            "it takes two strides, and they, the sizes and the ratios must be positive"
        )
    steps, ratios = np.array(stride, np.float32), np.array(aspect_ratios, np.float32)
    widths = rounded(np.sqrt(steps.prod() / ratios))
    shapes = np.stack([widths, rounded(widths * ratios)], 1)
    sizes = np.array(anchor_sizes)[:, None] / steps * shapes[:, None]
    first = corners(offset * (steps - 1), sizes.reshape(-1, 2) - 1)
    return _with_variances(_spread(features, stride, first), variances)
