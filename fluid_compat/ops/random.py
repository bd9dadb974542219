"""Random tensors and dropout. With a seed, they draw the numbers that Paddle's CPU kernels do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..values import Array, Ragged, Spec, Value, data_of, numpy_dtype
from .base import Random, op
from .creation import FP32, batch_sized, batch_sized_spec, known_sizes, sized_spec

SIZED = "ShapeTensor? ShapeTensorList*?"


def _spread(unit: Array, factor: float, offset: float, dtype: int) -> Array:
    kind = unit.dtype.type
    return (unit * kind(factor) + kind(offset)).astype(numpy_dtype(dtype), copy=False)


def _uniform(
    rng: Random, sizes: list[int], dtype: int, low: float, high: float, seed: int
) -> Array:
    unit = rng.uniform(sizes, numpy_dtype(dtype), seed)
    return _spread(unit, unit.dtype.type(high) - unit.dtype.type(low), low, dtype)


@op("uniform_random", SIZED, static="ShapeTensor ShapeTensorList", infer=sized_spec)
def uniform_random(
    shape_tensor: Array,
    shape_pieces: list[Array],
    *,
    shape: Sequence[int] = (),
    dtype: int = FP32,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
    rng: Random,
    xp: Any,
) -> Array:
    out = _uniform(rng, known_sizes(shape, shape_tensor, shape_pieces), dtype, min, max, seed)
    if not diag_num:
        return out
    diagonal = np.zeros(out.size, bool)
    diagonal[np.arange(diag_num) * (diag_step + 1)] = True
    return xp.where(diagonal.reshape(out.shape), out.dtype.type(diag_val), out)


@op("uniform_random_batch_size_like", "Input", ragged="Input", infer=batch_sized_spec)
def uniform_random_batch_size_like(
    like: Value,
    *,
    shape: Sequence[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    dtype: int = FP32,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    rng: Random,
) -> Array:
    sizes = known_sizes(batch_sized(like, shape, input_dim_idx, output_dim_idx))
    return _uniform(rng, sizes, dtype, min, max, seed)


@op("gaussian_random", SIZED, static="ShapeTensor ShapeTensorList", infer=sized_spec)
def gaussian_random(
    shape_tensor: Array,
    shape_pieces: list[Array],
    *,
    shape: Sequence[int] = (),
    dtype: int = FP32,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    rng: Random,
    xp: Any,
) -> Array:
    sizes = known_sizes(shape, shape_tensor, shape_pieces)
    return _spread(rng.normal(sizes, numpy_dtype(dtype), seed), std, mean, dtype)


@op("gaussian_random_batch_size_like", "Input", ragged="Input", infer=batch_sized_spec)
def gaussian_random_batch_size_like(
    like: Value,
    *,
    shape: Sequence[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    dtype: int = FP32,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    rng: Random,
) -> Array:
    sizes = known_sizes(batch_sized(like, shape, input_dim_idx, output_dim_idx))
    return _spread(rng.normal(sizes, numpy_dtype(dtype), seed), std, mean, dtype)


@op("truncated_gaussian_random", "", infer=sized_spec)
def truncated_gaussian_random(
    *,
    shape: Sequence[int],
    dtype: int = FP32,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    rng: Random,
    xp: Any,
) -> Array:
    """Normal draws within two standard deviations."""
    sizes, kind = known_sizes(shape), numpy_dtype(dtype)
    if xp is np and not seed:
        # Drawing again the 5% that fall outside is quicker than inverting the CDF.
        out = rng.normal(sizes, kind)
        outside = np.flatnonzero(abs(out) > 2)
        while outside.size:
            out.flat[outside] = rng.normal(outside.shape, kind)
            outside = outside[abs(out.flat[outside]) > 2]
        return _spread(out, std, mean, dtype)
    if xp is np:
        from scipy.special import erfinv
    else:
        erfinv = jax.lax.erf_inv
    unit = rng.uniform(sizes, kind, seed)
    return _spread(erfinv((2 * unit - 1) * math.erf(math.sqrt(2))), std * math.sqrt(2), mean, dtype)


@op("seed", "", infer=lambda **_: Spec((1,), np.dtype(np.int32)))
def draw_seed(*, seed: int = 0, rng: Random) -> Array:
    if seed:
        return np.array([seed], np.int32)
    return jax.random.randint(rng.key(), (1,), 1, 2**31 - 1, np.int32)


def _dropout_spec(x: Spec, _: Any, *, is_test: bool, **__: Any) -> tuple[Spec, Spec | None]:
    return Spec(x.shape, x.dtype), None if is_test else Spec(x.shape, np.dtype(np.uint8))


@op(
    "dropout",
    "X Seed?",
    "Out Mask",
    static="Seed",
    infer=_dropout_spec,
    lod="X",
    ragged="X",
    choices={"dropout_implementation": ("downgrade_in_infer", "upscale_in_train")},
)
def dropout(
    x: Value,
    seed_tensor: Array,
    *,
    dropout_prob: float = 0.5,
    dropout_implementation: str = "downgrade_in_infer",
    is_test: bool = False,
    fix_seed: bool = False,
    seed: int = 0,
    rng: Random,
    xp: Any,
) -> tuple[Value, Value]:
    if not 0 <= dropout_prob <= 1:
        raise ValueError(f"dropout_prob must be between 0 and 1, not {dropout_prob}")
    data, upscale = data_of(x), dropout_implementation == "upscale_in_train"
    if is_test or dropout_prob == 0:
        out, keep = data if upscale else data * (1 - dropout_prob), xp.ones(x.shape, bool)
    else:
        # With fix_seed, 0 is a seed too, which the generator treats as 1.
        seed = int(seed_tensor.item()) or 1 if seed_tensor is not None else fix_seed * (seed or 1)
        keep = rng.at_least(x.shape, dropout_prob, seed)
        kept = data / (1 - dropout_prob) if upscale and dropout_prob < 1 else data
        out = xp.where(keep, kept, xp.zeros((), x.dtype))
    mask = keep.astype(np.uint8)
    if isinstance(x, Ragged):
        return x.with_data(out), Ragged(mask, x.rows, (), x.exact)
    return out, mask
