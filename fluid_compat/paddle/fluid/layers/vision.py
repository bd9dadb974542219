"""Layers that pad, rearrange or sample images, and that mix features."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ..initializer import Constant
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid
from .conv_arguments import channels_of, layout_of, one_of, sizes_of

__all__ = [
    "add_position_encoding",
    "affine_grid",
    "bilinear_tensor_product",
    "fsp_matrix",
    "grid_sampler",
    "maxout",
    "pad2d",
    "pixel_shuffle",
    "prelu",
    "shuffle_channel",
    "similarity_focus",
    "space_to_depth",
    "temporal_shift",
    "unfold",
]


def pad2d(
    input: Variable,
    paddings: Any = [0, 0, 0, 0],  # noqa: B006
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """Add borders at the top, bottom, left and right: constant, reflected or the edge's."""
    tensor = paddings if isinstance(paddings, Variable) else None
    attrs = {"mode": one_of(mode, ("constant", "reflect", "edge"), "mode"), "pad_value": pad_value}
    attrs.update(paddings=[] if tensor else paddings, data_format=layout_of(data_format))
    return apply_op("pad2d", {"X": input, "Paddings": tensor}, attrs, name)


def prelu(x: Variable, mode: str, param_attr: Any = None, name: str | None = None) -> Variable:
    """A leaky ReLU that learns its slope: one for all, per channel, or per element."""
    helper, shape = LayerHelper("prelu", name=name), [1]
    if one_of(mode, ("all", "channel", "element"), "mode") != "all":
        shape += [channels_of(x), 1, 1] if mode == "channel" else x.shape[1:]
    if min(shape) < 0:
        raise invalid(f"a slope per element needs known sizes, but {x.name!r} is {x.shape}")
    slopes = helper.create_parameter(param_attr, shape, x.dtype, False, Constant(0.25))
    return helper.apply("prelu", {"X": x, "Alpha": slopes}, {"mode": mode})


def affine_grid(theta: Variable, out_shape: Any, name: str | None = None) -> Variable:
    """For `grid_sampler`: where 2 x 3 matrices send each pixel of an [N, C, H, W] output."""
    if isinstance(out_shape, Variable):
        return apply_op("affine_grid", {"Theta": theta, "OutputShape": out_shape})
    return apply_op(
        "affine_grid", {"Theta": theta}, {"output_shape": sizes_of(out_shape, 4, "out_shape")}
    )


def grid_sampler(x: Variable, grid: Variable, name: str | None = None) -> Variable:
    """Bilinear samples at (x, y) points, where -1 and 1 are the outer pixels; zero beyond."""
    return apply_op("grid_sampler", {"X": x, "Grid": grid}, name=name)


def unfold(
    x: Variable,
    kernel_sizes: Any,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
    name: str | None = None,
) -> Variable:
    """Each window as a column. Four paddings are for the top, left, bottom and right."""
    pairs = {"kernel_sizes": kernel_sizes, "strides": strides, "dilations": dilations}
    attrs = {what: sizes_of(value, 2, what) for what, value in pairs.items()}
    twice = isinstance(paddings, list | tuple) and len(paddings) == 2
    attrs["paddings"] = sizes_of(paddings * 2 if twice else paddings, 4, "paddings")
    return apply_op("unfold", {"X": x}, attrs, name)


def pixel_shuffle(x: Variable, upscale_factor: int) -> Variable:
    """Enlarge an image by turning each square number of channels into a block of pixels."""
    return apply_op("pixel_shuffle", {"X": x}, {"upscale_factor": upscale_factor})


def shuffle_channel(x: Variable, group: int, name: str | None = None) -> Variable:
    """Interleave groups of channels, as ShuffleNet does."""
    return apply_op("shuffle_channel", {"X": x}, {"group": group}, name)


def space_to_depth(x: Variable, blocksize: int, name: str | None = None) -> Variable:
    """YOLOv2's reorg layer, which trades height and width for channels."""
    return apply_op("space_to_depth", {"X": x}, {"blocksize": blocksize}, name)


def temporal_shift(
    x: Variable, seg_num: int, shift_ratio: float = 0.25, name: str | None = None
) -> Variable:
    """In each clip, take a share of channels from the frame before, and one from after."""
    attrs = {"seg_num": seg_num, "shift_ratio": shift_ratio}
    return apply_op("temporal_shift", {"X": x}, attrs, name)


def maxout(x: Variable, groups: int, name: str | None = None, axis: int = 1) -> Variable:
    """The maximum of each run of `groups` channels."""
    attrs = {"groups": groups, "axis": one_of(axis, (1, 3, -1), "axis") % 4}
    return apply_op("maxout", {"X": x}, attrs, name)


def similarity_focus(input: Variable, axis: int, indexes: Any, name: str | None = None) -> Variable:
    """Mark the greatest elements of the chosen slices, at most one in each row and column."""
    attrs = {"axis": one_of(axis, (1, 2, 3), "axis"), "indexes": indexes}
    return apply_op("similarity_focus", {"X": input}, attrs, name)


def fsp_matrix(x: Variable, y: Variable) -> Variable:
    """The mean product of each channel of `x` with each of `y`."""
    return LayerHelper("fsp_matrix").apply("fsp", {"X": x, "Y": y})


def add_position_encoding(input: Variable, alpha: float, beta: float, name: Any = None) -> Variable:
    """`alpha * input`, plus `beta` times the sines and then the cosines of each position."""
    return apply_op("add_position_encoding", {"X": input}, {"alpha": alpha, "beta": beta}, name)


def bilinear_tensor_product(
    x: Variable,
    y: Variable,
    size: int,
    act: Any = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Variable:
    """`x W y` for each row, with `size` learned matrices W."""
    helper = LayerHelper("bilinear_tensor_product", act=act, name=name)
    weight = helper.create_parameter(param_attr, [size, channels_of(x), channels_of(y)], x.dtype)
    bias = helper.create_parameter(bias_attr, [1, size], x.dtype, is_bias=True)
    inputs = {"X": x, "Y": y, "Weight": weight, "Bias": bias}
    return helper.append_activation(helper.apply(helper.layer_type, inputs))
