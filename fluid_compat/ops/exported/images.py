"""Resizing, padding and shuffling of images, as Paddle 2.x does them."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np

from fluid_compat.ops.base import has_symbols, library_for, op, sizes_from
from fluid_compat.ops.interp import resize_ratio, scaled_size
from fluid_compat.values import Array

# The source positions that an output position mixes, each with its weight.
Taps = list[tuple[np.ndarray, np.ndarray | None]]
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_LAYOUTS = {"data_format": ("NCHW", "NHWC")}


def _nearest(steps: np.ndarray, ratio: np.float32, corners: bool, centred: bool) -> Taps:
    return [((ratio * steps + (0.5 if corners else 0)).astype(int), None)]


def _linear(steps: np.ndarray, ratio: np.float32, corners: bool, centred: bool) -> Taps:
    source = (ratio * (steps + 0.5) - 0.5).clip(0) if centred else ratio * steps
    low = source.astype(int)
    return [(low, 1 - (source - low)), (low + 1, source - low)]


def _cubic(steps: np.ndarray, ratio: np.float32, corners: bool, centred: bool) -> Taps:
    source = ratio * steps if corners else ratio * (steps + 0.5) - 0.5
    low, taps = (source // 1).astype(int), []
    for offset in range(-1, 3):
        d = abs(source - (low + offset))  # Keys' kernel, with a = -0.75
        near, far = (1.25 * d - 2.25) * d * d + 1, ((-0.75 * d + 3.75) * d - 6) * d + 3
        taps.append((low + offset, near if offset in (0, 1) else far))
    return list(taps)


def _resample(x: Array, axis: int, taps: Taps) -> Array:
    total = None
    for positions, weights in taps:
        part = jnp.take(x, positions, axis, mode="clip")
        if weights is not None:
            part = part * weights.astype(x.dtype).reshape(-1, *[1] * (x.ndim - axis - 1))
        total = part if total is None else total + part
    return total


def _register_resize(method: str, taps_of: Callable[..., Taps]) -> None:
    @op(
        f"{method}_interp_v2",
        "X OutSize? SizeTensor*? Scale?",
        static="OutSize SizeTensor Scale",
        choices={"interp_method": (method,)},
    )
    def resize(
        x: Array,
        size_tensor: Array,
        size_pieces: list[Array],
        scale_tensor: Array,
        *,
        out_d: int = 0,
        out_h: int = 0,
        out_w: int = 0,
        scale: Sequence[float] = (),
        align_corners: bool = True,
        align_mode: int = 1,
        data_layout: str = "NCHW",
        interp_method: str = method,
    ) -> Array:
        rank = x.ndim - 2
        axes = range(1, rank + 1) if data_layout.endswith("C") else range(2, rank + 2)
        given = () if size_pieces else scale if scale_tensor is None else scale_tensor.ravel()
        factors = np.resize(np.asarray(given, np.float32), rank)  # zeros, if there are none
        sizes = [out_d, out_h, out_w][-rank:]
        if all(factors > 0):
            sizes = [scaled_size(x.shape[axis], factor) for axis, factor in zip(axes, factors)]
        sizes = sizes_from(sizes, None if size_pieces else size_tensor, size_pieces)
        if len(sizes) != rank or any(not has_symbols([n]) and n < 1 for n in sizes):
            raise ValueError(f"it cannot resize {rank} axes to {sizes}")
        if not jnp.issubdtype(x.dtype, jnp.floating) and method != "nearest":
            raise TypeError(f"it mixes floating-point values, not {x.dtype}")
        if sizes == [x.shape[axis] for axis in axes]:
            return x
        for axis, size, factor in zip(axes, sizes, factors):
            ratio = resize_ratio(x.shape[axis], size, align_corners)
            xp = library_for([x.shape[axis], size])
            if factor > 0 and not align_corners:
                ratio = xp.where(xp.asarray(size) > 1, 1 / factor, ratio)
            steps, centred = xp.arange(size, dtype=np.float32), not (align_mode or align_corners)
            x = _resample(x, axis, taps_of(steps, ratio, align_corners, centred))
        return x


_register_resize("nearest", _nearest)
_register_resize("bicubic", _cubic)
for _method in ("linear", "bilinear", "trilinear"):
    _register_resize(_method, _linear)


@op(
    "pad3d",
    "X Paddings?",
    static="Paddings",
    choices={"mode": _PAD_MODES, "data_format": ("NCDHW", "NDHWC")},
)
def pad3d(
    x: Array,
    tensor: Array,
    *,
    paddings: Sequence[int] = (),
    mode: str = "constant",
    value: float = 0.0,
    data_format: str = "NCDHW",
) -> Array:
    """Pad width, height and depth, whose two sides each are listed in that order."""
    spatial = np.reshape(sizes_from(paddings, tensor), (3, 2))[::-1].tolist()
    widths = [[0, 0], *([[0, 0], *spatial] if data_format == "NCDHW" else [*spatial, [0, 0]])]
    options = {"constant_values": value} if mode == "constant" else {}
    return jnp.pad(x, widths, _PAD_MODES[mode], **options)  # type: ignore[arg-type]


def _channels_first(x: Array, data_format: str, function: Callable[..., Array]) -> Array:
    if data_format == "NHWC":
        return jnp.moveaxis(_channels_first(jnp.moveaxis(x, 3, 1), "NCHW", function), 1, 3)
    return function(x, *x.shape)


@op("pixel_shuffle_2x", choices=_LAYOUTS)
def pixel_shuffle(x: Array, *, upscale_factor: int = 1, data_format: str = "NCHW") -> Array:
    """Spread each run of factor² channels over a square of pixels."""

    def spread(x: Array, n: int, c: int, h: int, w: int, r: int = upscale_factor) -> Array:
        blocks = x.reshape(n, c // r**2, r, r, h, w).transpose(0, 1, 4, 2, 5, 3)
        return blocks.reshape(n, c // r**2, h * r, w * r)

    return _channels_first(x, data_format, spread)


@op("pixel_unshuffle", choices=_LAYOUTS)
def pixel_unshuffle(x: Array, *, downscale_factor: int = 1, data_format: str = "NCHW") -> Array:
    """Stack each square of pixels into channels."""

    def stack(x: Array, n: int, c: int, h: int, w: int, r: int = downscale_factor) -> Array:
        blocks = x.reshape(n, c, h // r, r, w // r, r).transpose(0, 1, 3, 5, 2, 4)
        return blocks.reshape(n, c * r**2, h // r, w // r)

    return _channels_first(x, data_format, stack)


@op("channel_shuffle", choices=_LAYOUTS)
def channel_shuffle(x: Array, *, groups: int, data_format: str = "NCHW") -> Array:
    """Deal the channels out, one from each group in turn."""

    def deal(x: Array, n: int, c: int, h: int, w: int) -> Array:
        return x.reshape(n, groups, c // groups, h, w).swapaxes(1, 2).reshape(x.shape)

    return _channels_first(x, data_format, deal)
