"""Ops that mix rows of features: with each other, by a shift, or with their positions."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value, data_of
from .base import like_first, op, same_dtype
from .real_rows import outermost_sequence, with_rows_of


def _bilinear_spec(x: Spec, _: Spec, weight: Spec, __: Any) -> Spec:
    return x.with_shape((x.shape[0], weight.shape[0]))


@op("bilinear_tensor_product", "X Y Weight Bias?", infer=_bilinear_spec, lod="X", rowwise="X Y")
def bilinear_tensor_product(x: Array, y: Array, weight: Array, bias: Array) -> Array:
    same_dtype(x, y, weight, bias)
    if (x.shape, y.shape) != tuple((x.shape[0], width) for width in weight.shape[1:]):
        raise ValueError(f"it takes two matrices of one height, {list(weight.shape[1:])} wide")
    out = jnp.einsum("ni,kij,nj->nk", x, weight, y)
    return out if bias is None else out + bias.ravel()


@op("conv_shift", "X Y", infer=like_first, lod="X", rowwise="X Y")
def conv_shift(x: Array, y: Array) -> Array:
    same_dtype(x, y)
    if (
        (x.ndim, y.ndim, x.shape[0]) != (2, 2, y.shape[0])
        or y.shape[1] % 2 == 0
        or y.shape[1] > x.shape[1]
    ):
        raise ValueError("it takes two matrices of one height; Y's width is odd and at most X's")
    places = np.arange(x.shape[1])[:, None] + np.arange(y.shape[1]) - y.shape[1] // 2
    return jnp.einsum("nij,nj->ni", x[:, places % x.shape[1]], y)


@op("add_position_encoding", infer=like_first, lod="X", ragged="X")
def add_position_encoding(x: Value, *, alpha: float = 1.0, beta: float = 1.0) -> Value:
    in_sequences = isinstance(x, Ragged) and bool(x.offsets)
    if x.ndim != 3 - in_sequences or x.shape[-1] % 2 or (in_sequences and len(x.offsets) > 1):
        raise ValueError("it takes [batch, length, width] or one LoD level, with an even width")
    half, positions = x.shape[-1] // 2, jnp.arange(x.shape[-2])
    if in_sequences:
        positions -= jnp.asarray(x.offsets[0])[outermost_sequence(x)]
    periods = 10000.0 ** (np.arange(half) / (half - 1) if half > 1 else np.ones(1))
    angles = positions[:, None] / periods
    waves = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], 1).astype(x.dtype)
    return with_rows_of(x, data_of(x) * alpha + waves * beta)
