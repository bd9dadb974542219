"""Default boxes for the cells of feature maps, and SSD's heads on top of them."""

from __future__ import annotations

from typing import Any

from .... import bugs
from ....graph import Variable
from ..layer_helper import apply_op
from ._arguments import invalid
from ._sizes import listed, without_gradient
from .convolutions import conv2d
from .reshaping import concat, flatten, reshape, transpose

__all__ = ["anchor_generator", "density_prior_box", "multi_box_head", "prior_box"]


def _steps(steps: Any) -> dict[str, float]:
    if len(listed(steps)) != 2:
        raise invalid(f"steps takes a width and a height, not {steps!r}")
    return {"step_w": steps[0], "step_h": steps[1]}


def prior_box(
    input: Variable,
    image: Variable,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = [1.0],
    variance: Any = [0.1, 0.1, 0.2, 0.2],
    flip: bool = False,
    clip: bool = False,
    steps: Any = [0.0, 0.0],
    offset: float = 0.5,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Variable, Variable]:
    """SSD's normalized boxes and their variances, each as [height, width, boxes, 4]."""
    attrs = {"min_sizes": min_sizes, "aspect_ratios": aspect_ratios, "variances": variance}
    attrs.update(_steps(steps), flip=flip, clip=clip, offset=offset)
    attrs["min_max_aspect_ratios_order"] = min_max_aspect_ratios_order
    if listed(max_sizes) and listed(max_sizes)[0] > 0:
        attrs["max_sizes"] = max_sizes
    return apply_op("prior_box", {"Input": input, "Image": image}, attrs, name, "Boxes! Variances!")


def density_prior_box(
    input: Variable,
    image: Variable,
    densities: Any = None,
    fixed_sizes: Any = None,
    fixed_ratios: Any = None,
    variance: Any = [0.1, 0.1, 0.2, 0.2],
    clip: bool = False,
    steps: Any = [0.0, 0.0],
    offset: float = 0.5,
    flatten_to_2d: bool = False,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Priors of each size on a square grid within every cell, `density` to a side."""
    attrs = {"densities": densities, "fixed_sizes": fixed_sizes, "fixed_ratios": fixed_ratios}
    if not all(map(listed, attrs.values())):
        raise invalid("density_prior_box needs densities, fixed_sizes and fixed_ratios", TypeError)
    attrs.update(_steps(steps), variances=variance, clip=clip, offset=offset)
    if not clip:
        bugs.met("density_prior_box_clip")
    attrs["flatten_to_2d"] = flatten_to_2d
    inputs = {"Input": input, "Image": image}
    return apply_op("density_prior_box", inputs, attrs, name, "Boxes! Variances!")


def anchor_generator(
    input: Variable,
    anchor_sizes: Any = None,
    aspect_ratios: Any = None,
    variance: Any = [0.1, 0.1, 0.2, 0.2],
    stride: Any = None,
    offset: float = 0.5,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Faster R-CNN's anchors in pixels and their variances, each as [height, width, anchors, 4]."""
    if len(listed(stride)) != 2:
        raise invalid(f"stride takes a width and a height, not {stride!r}")
    attrs = {"anchor_sizes": anchor_sizes, "aspect_ratios": aspect_ratios, "variances": variance}
    attrs.update(stride=stride, offset=offset)
    return apply_op("anchor_generator", {"Input": input}, attrs, name, "Anchors! Variances!")


def _spaced_sizes(maps: int, base: float, least: Any, most: Any) -> tuple[list[Any], list[Any]]:
    """Sizes that rise evenly between two percentages. The first map always takes 10 to 20."""
    if maps <= 2 or least is None or most is None:
        raise invalid("give min_sizes and max_sizes, or three maps with min_ratio and max_ratio")
    step = int((most - least) // (maps - 2))
    ratios = range(least, most + 1, step)
    return (
        [base * 0.1, *(base * ratio / 100 for ratio in ratios)],
        [base * 0.2, *(base * (ratio + step) / 100 for ratio in ratios)],
    )


def multi_box_head(
    inputs: Any,
    image: Variable,
    base_size: float,
    num_classes: int,
    aspect_ratios: Any,
    min_ratio: int | None = None,
    max_ratio: int | None = None,
    min_sizes: Any = None,
    max_sizes: Any = None,
    steps: Any = None,
    step_w: Any = None,
    step_h: Any = None,
    offset: float = 0.5,
    variance: Any = [0.1, 0.1, 0.2, 0.2],
    flip: bool = True,
    clip: bool = False,
    kernel_size: Any = 1,
    pad: Any = 0,
    stride: Any = 1,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Variable, Variable, Variable, Variable]:
    """SSD's offsets, class scores, priors and variances, over all the feature maps."""
    if not isinstance(inputs, list | tuple):
        raise invalid("inputs must be a list of feature maps")
    if min_sizes is None and max_sizes is None:
        min_sizes, max_sizes = _spaced_sizes(len(inputs), base_size, min_ratio, max_ratio)
    per_map = {"aspect_ratios": aspect_ratios, "steps": steps, "step_w": step_w, "step_h": step_h}
    for what, values in per_map.items():
        if values and len(listed(values)) != len(inputs):
            raise invalid(f"{what} must have one entry for each of the {len(inputs)} feature maps")
    if min(len(listed(min_sizes)), len(listed(max_sizes))) < len(inputs):
        raise invalid("min_sizes and max_sizes must have an entry for each feature map")

    def predicted(features: Variable, channels: int) -> Variable:
        maps = conv2d(features, channels, kernel_size, stride, pad)
        return flatten(transpose(maps, [0, 2, 3, 1]))

    priors, offsets, scores = [], [], []
    for at, features in enumerate(inputs):
        ratios = aspect_ratios[at] if aspect_ratios else []
        spacing = [given[at] if given else 0.0 for given in (steps or step_w, steps or step_h)]
        options = variance, flip, clip, spacing, offset, None, min_max_aspect_ratios_order
        priors.append(prior_box(features, image, min_sizes[at], max_sizes[at], ratios, *options))
        per_cell = priors[-1][0].shape[2]
        offsets.append(predicted(features, per_cell * 4))
        scores.append(predicted(features, per_cell * num_classes))
    if len(inputs) == 1:
        return offsets[0], scores[0], *priors[0]
    rows = [[flatten(part, 3) for part in pair] for pair in priors]
    boxes, variances = (without_gradient(concat(list(parts))) for parts in zip(*rows))
    all_offsets = reshape(concat(offsets, 1), [0, -1, 4])
    return all_offsets, reshape(concat(scores, 1), [0, -1, num_classes]), boxes, variances
