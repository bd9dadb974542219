"""Pooling with fixed and adaptive windows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....graph import Variable
from ..layer_helper import apply_op
from ._arguments import invalid
from .arithmetic import named
from .conv_arguments import layout_of, one_of, padding_attrs, sizes_of

__all__ = ["adaptive_pool2d", "adaptive_pool3d", "pool2d", "pool3d"]


def _kind_attrs(pool_type: str, pool_size: Any, rank: int) -> dict[str, Any]:
    kind = one_of(pool_type, ("max", "avg"), "pool_type")
    return {"pooling_type": kind, "ksize": sizes_of(pool_size, rank, "pool_size")}


def _pool(rank: int, layout: str) -> Callable[..., Variable]:
    def layer(
        input: Variable,
        pool_size: Any = -1,
        pool_type: str = "max",
        pool_stride: Any = 1,
        pool_padding: Any = 0,
        global_pooling: bool = False,
        use_cudnn: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
        exclusive: bool = True,
        data_format: str = layout,
    ) -> Variable:
        attrs = _kind_attrs(pool_type, pool_size, rank)
        attrs |= padding_attrs(pool_padding, rank, layout_of(data_format, rank))
        if not global_pooling and -1 in attrs["ksize"]:
            raise invalid("give a pool_size, or set global_pooling=True")
        if ceil_mode and attrs["padding_algorithm"] == "VALID":
            raise invalid("ceil_mode needs padding, which 'VALID' rules out")
        attrs.update(strides=sizes_of(pool_stride, rank, "pool_stride"), data_format=data_format)
        attrs.update(global_pooling=global_pooling, ceil_mode=ceil_mode, exclusive=exclusive)
        return apply_op(f"pool{rank}d", {"X": input}, {**attrs, "use_cudnn": use_cudnn}, name)

    return named(layer, f"pool{rank}d", f"The maximum or the average of each {rank}-D window.")


def _adaptive(rank: int) -> Callable[..., Any]:
    def layer(
        input: Variable,
        pool_size: Any,
        pool_type: str = "max",
        require_index: bool = False,
        name: str | None = None,
    ) -> Any:
        attrs = {**_kind_attrs(pool_type, pool_size, rank), "adaptive": True}
        if pool_type == "avg":
            if require_index:
                raise invalid("only max pooling has indices")
            return apply_op(f"pool{rank}d", {"X": input}, attrs, name)
        del attrs["pooling_type"]
        out, index = apply_op(f"max_pool{rank}d_with_index", {"X": input}, attrs, name)
        return (out, index) if require_index else out

    return named(layer, f"adaptive_pool{rank}d", "Pool to `pool_size`, whatever the input's size.")


pool2d, adaptive_pool2d = _pool(2, "NCHW"), _adaptive(2)
pool3d, adaptive_pool3d = _pool(3, "NCDHW"), _adaptive(3)
