"""The sizes, paddings and layouts that layers on images and volumes take."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from ....graph import Variable
from ....ops.conv_geometry import CHANNELS_LAST
from ._arguments import invalid


def one_of(value: Any, allowed: Collection[Any], what: str) -> Any:
    """The value, if it is allowed."""
    if value not in allowed:
        raise invalid(f"{what} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def layout_of(value: str, rank: int = 2) -> str:
    return one_of(value, ("NCHW", "NHWC") if rank == 2 else ("NCDHW", "NDHWC"), "the data format")


def channels_of(x: Variable, layout: str = "NCHW") -> int:
    """The static number of channels, which parameters are sized by."""
    channels = x.shape[-1 if layout in CHANNELS_LAST else 1] if len(x.shape) > 1 else -1
    if channels < 0:
        raise invalid(f"this layer needs to know its input's channels, but {x.name!r} is {x.shape}")
    return channels


def sizes_of(value: Any, count: int, what: str) -> list[int]:
    """`count` integers, from as many or from one."""
    sizes = list(value) if isinstance(value, list | tuple | np.ndarray) else [value] * count
    if len(sizes) != count or not all(isinstance(n, int | np.integer) for n in sizes):
        raise invalid(f"{what} takes one integer or {count} of them, not {value!r:.60}")
    return [int(size) for size in sizes]


def padding_attrs(padding: Any, rank: int, layout: str) -> dict[str, Any]:
    """From a word, one size, one or two per spatial axis, or a pair for every axis."""
    if isinstance(padding, str):
        algorithm = one_of(padding.upper(), ("SAME", "VALID"), "a padding in words")
        return {"paddings": [0] * rank, "padding_algorithm": algorithm}
    listed = isinstance(padding, list | tuple)
    if listed and len(padding) == rank + 2 and isinstance(padding[0], list | tuple):
        pairs = [sizes_of(pair, 2, "each axis's padding") for pair in padding]
        if any(pairs.pop(-1 if layout in CHANNELS_LAST else 1) + pairs.pop(0)):
            raise invalid(f"the batch and the channels cannot be padded, as {padding} asks")
        padding = [size for pair in pairs for size in pair]
    sizes = sizes_of(padding, 2 * rank if listed and len(padding) == 2 * rank else rank, "padding")
    symmetric = len(sizes) > rank and sizes[::2] == sizes[1::2]
    return {"paddings": sizes[::2] if symmetric else sizes, "padding_algorithm": "EXPLICIT"}
