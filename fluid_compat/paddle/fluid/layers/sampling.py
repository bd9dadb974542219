"""Random tensors. A seed of 0 draws afresh on every run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....graph import Variable
from ....values import var_type
from ..layer_helper import LayerHelper, apply_op
from ._arguments import shape_arguments
from ._sizes import sizes_argument

__all__ = [
    "gaussian_random",
    "gaussian_random_batch_size_like",
    "uniform_random",
    "uniform_random_batch_size_like",
]


def _drawn(helper: LayerHelper, shape: Any, dtype: Any, out: Any = None, **attrs: Any) -> Variable:
    inputs, sizes = sizes_argument(
        helper, shape, "shape", "ShapeTensor", "ShapeTensorList", "int64"
    )
    attrs.update(sizes, dtype=var_type(dtype))
    return helper.apply(helper.layer_type, inputs, attrs, dtype=dtype, Out=out)


def uniform_random(
    shape: Any, dtype: Any = "float32", min: float = -1.0, max: float = 1.0, seed: int = 0
) -> Variable:
    """Uniform draws from [min, max)."""
    return _drawn(LayerHelper("uniform_random"), shape, dtype, min=min, max=max, seed=seed)


def gaussian_random(
    shape: Any, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: Any = "float32"
) -> Variable:
    """Normal draws."""
    inputs, attrs = shape_arguments(shape)
    attrs.update(mean=mean, std=std, seed=seed, dtype=var_type(dtype))
    return apply_op("gaussian_random", inputs, attrs, dtype=dtype)


def _batch_sized(op_type: str, like: Variable, dtype: Any, **attrs: Any) -> Variable:
    return apply_op(op_type, {"Input": like}, {**attrs, "dtype": var_type(dtype)}, dtype=dtype)


def uniform_random_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: Any = "float32",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
) -> Variable:
    """Uniform draws, with one size taken from `input` when the program runs."""
    attrs = {"shape": shape, "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    op_type = "uniform_random_batch_size_like"
    return _batch_sized(op_type, input, dtype, min=min, max=max, seed=seed, **attrs)


def gaussian_random_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: Any = "float32",
) -> Variable:
    """Normal draws, with one size taken from `input` when the program runs."""
    attrs = {"shape": shape, "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    op_type = "gaussian_random_batch_size_like"
    return _batch_sized(op_type, input, dtype, mean=mean, std=std, seed=seed, **attrs)
