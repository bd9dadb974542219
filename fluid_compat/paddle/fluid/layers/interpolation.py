"""Resizing images and volumes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper
from ._arguments import has_variable, invalid, size_tensors, static_sizes
from .arithmetic import named
from .conv_arguments import layout_of, one_of

__all__ = [
    "image_resize",
    "image_resize_short",
    "interpolate",
    "resize_bilinear",
    "resize_nearest",
    "resize_trilinear",
]
RANKS = {"BILINEAR": 2, "NEAREST": 2, "BICUBIC": 2, "TRILINEAR": 3}
SIZES = ("out_d", "out_h", "out_w")


def _target(helper: LayerHelper, rank: int, out_shape: Any, scale: Any) -> tuple[Any, Any]:
    """The inputs and attributes that give the output's size."""
    if isinstance(out_shape, Variable):
        out_shape.stop_gradient = True
        return {"OutSize": out_shape}, {}
    if out_shape is not None:
        if not isinstance(out_shape, list | tuple) or len(out_shape) != rank:
            raise invalid(f"out_shape takes {rank} sizes or a Variable, not {out_shape!r:.60}")
        inputs = {"SizeTensor": size_tensors(helper, out_shape)} if has_variable(out_shape) else {}
        return inputs, dict(zip(SIZES[-rank:], static_sizes(out_shape)))
    if isinstance(scale, Variable):
        scale.stop_gradient = True
        return {"Scale": scale}, {}
    if scale is None or scale <= 0:
        raise invalid("resizing needs an out_shape or a positive scale")
    return {}, {"scale": float(scale)}


def image_resize(
    input: Variable,
    out_shape: Any = None,
    scale: Any = None,
    name: str | None = None,
    resample: str = "BILINEAR",
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    """Resize to `out_shape` or by `scale`. Unless corners align, mode 0 aligns pixel centres."""
    rank, method = RANKS[one_of(resample, RANKS, "resample")], resample.lower()
    helper = LayerHelper(f"{method}_interp", name=name)
    inputs, attrs = _target(helper, rank, out_shape, scale)
    if actual_shape is not None:
        if not isinstance(actual_shape, Variable):
            raise invalid("actual_shape takes a Variable; give numbers as out_shape", TypeError)
        actual_shape.stop_gradient = True
        inputs["OutSize"] = actual_shape
    attrs = dict.fromkeys(SIZES, -1) | attrs
    attrs.update(interp_method=method, data_layout=layout_of(data_format, rank).replace("D", ""))
    attrs.update(align_corners=align_corners, align_mode=one_of(align_mode, (0, 1), "align_mode"))
    return helper.apply(helper.layer_type, {"X": input, **inputs}, attrs)


interpolate = image_resize


def _linear(resample: str, layout: str) -> Callable[..., Variable]:
    def layer(
        input: Variable,
        out_shape: Any = None,
        scale: Any = None,
        name: str | None = None,
        actual_shape: Variable | None = None,
        align_corners: bool = True,
        align_mode: int = 1,
        data_format: str = layout,
    ) -> Variable:
        options = align_corners, align_mode, data_format
        return image_resize(input, out_shape, scale, name, resample, actual_shape, *options)

    return named(layer, f"resize_{resample.lower()}", "`image_resize`, linear along each axis.")


resize_bilinear, resize_trilinear = _linear("BILINEAR", "NCHW"), _linear("TRILINEAR", "NCDHW")


def resize_nearest(
    input: Variable,
    out_shape: Any = None,
    scale: Any = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Variable:
    """`image_resize`, copying one source pixel to each output pixel."""
    return image_resize(
        input, out_shape, scale, name, "NEAREST", actual_shape, align_corners, 1, data_format
    )


def image_resize_short(input: Variable, out_short_len: int, resample: str = "BILINEAR") -> Variable:
    """Resize so that the shorter side has the given length, keeping the proportions."""
    sizes = input.shape[2:]
    if len(sizes) != 2 or min(sizes) < 0:
        raise invalid(f"image_resize_short needs a known height and width, not {input.shape}")
    out_shape = [int(size * (out_short_len / min(sizes)) + 0.5) for size in sizes]
    return image_resize(input, out_shape, resample=resample)
