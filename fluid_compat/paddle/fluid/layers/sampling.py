"""Random tensors. A seed of 0 draws afresh on every run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import bugs
from ....graph import Variable, names
from ....values import var_type
from ..initializer import Constant
from ..layer_helper import LayerHelper, apply_op
from ._arguments import invalid, shape_arguments
from ._sizes import sizes_argument

__all__ = [
    "randint",
    "randn",
    "randperm",
    "random_crop",
    "sampling_id",
    "gaussian_random",
    "gaussian_random_batch_size_like",
    "uniform_random",
    "uniform_random_batch_size_like",
]


def _drawn(helper: LayerHelper, shape: Any, dtype: Any, out: Any = None, **attrs: Any) -> Variable:
    inputs, sizes = sizes_argument(
        helper, shape, "shape", "ShapeTensor", "ShapeTensorList", "int64"
    )
    if not inputs or helper.layer_type != "randint":
        attrs.update(sizes)
    attrs["dtype"] = var_type(dtype)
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


def randint(
    low: int,
    high: int | None = None,
    shape: Any = None,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Variable:
    """Uniform integers from [low, high), or from [0, low) if there is no `high`."""
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise invalid(f"randint needs low below high, but they are {low} and {high}")
    helper, shape = LayerHelper("randint", name=name), [1] if shape is None else shape
    out = _drawn(helper, shape, dtype or "int64", out, low=low, high=high, seed=seed)
    out.stop_gradient = stop_gradient
    return out


def randn(
    shape: Any,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """Standard normal draws."""
    inputs, attrs = shape_arguments(shape)
    seed = np.random.randint(0, 100) if bugs.met("randn_draws_anew") else 0
    attrs.update(seed=seed, dtype=var_type(dtype or "float32"))
    helper = LayerHelper("randn", name=name)
    out = helper.apply("gaussian_random", inputs, attrs, dtype=attrs["dtype"], Out=out)
    out.stop_gradient = stop_gradient
    return out


def randperm(
    n: int,
    out: Variable | None = None,
    dtype: Any = "int64",
    device: str | None = None,
    stop_gradient: bool = True,
    seed: int = 0,
) -> Variable:
    """The integers below `n`, in a random order."""
    if n < 1:
        raise invalid(f"randperm needs an n of at least 1, not {n}")
    attrs = {"n": n, "dtype": var_type(dtype), "seed": seed}
    out = apply_op("randperm", {}, attrs, dtype=dtype, Out=out)
    out.stop_gradient = stop_gradient
    return out


def sampling_id(
    x: Variable, min: float = 0.0, max: float = 1.0, seed: int = 0, dtype: Any = "float32"
) -> Variable:
    """A column drawn from each row of probabilities. As in Paddle, it is int64 whatever `dtype`."""
    return apply_op("sampling_id", {"X": x}, {"min": min, "max": max, "seed": seed}, dtype="int64")


def with_seed_state(op_type: str, x: Variable, seed: Any, outputs: str, **attrs: Any) -> Any:
    """Append an op that reads its seed from a variable, and leaves the next run's there."""
    helper = LayerHelper(op_type)
    if not isinstance(seed, Variable):
        attrs["startup_seed"] = np.random.randint(-65536, 65536) if seed is None else seed
        name = names.generate(f"{op_type}_seed")
        seed = helper.create_global_variable(True, name=name, dtype="int64", shape=[1])
        helper.set_variable_initializer(seed, Constant(attrs["startup_seed"]))
    return helper.apply(op_type, {"X": x, "Seed": seed}, attrs, outputs, SeedOut=seed)


def random_crop(x: Variable, shape: Sequence[int], seed: Any = None) -> Variable:
    """A block of the last axes, from its own random place in each instance."""
    return with_seed_state("random_crop", x, seed, "Out", shape=shape)
