"""Layers that pad, rearrange or sample images."""

from __future__ import annotations

from typing import Any

from ....graph import Variable
from ..initializer import Constant
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid
from .conv_arguments import channels_of, layout_of, one_of

__all__ = ["pad2d", "prelu"]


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
