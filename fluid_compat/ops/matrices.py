"""Products of matrices and vectors."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from ..values import Array, Spec
from .base import op, same_dtype

Shape = tuple[int, ...]


def _matrix_shapes(x: Any, y: Any, transpose_X: bool, transpose_Y: bool) -> tuple[Shape, Shape]:
    """A vector is a row on the left and a column on the right, before it is transposed."""
    left = (1, *x.shape) if x.ndim == 1 else x.shape
    right = (*y.shape, 1) if y.ndim == 1 else y.shape
    left = (*left[:-2], left[-1], left[-2]) if transpose_X else left
    right = (*right[:-2], right[-1], right[-2]) if transpose_Y else right
    return left, right


def _matmul_spec(x: Any, y: Any, *, transpose_X: bool, transpose_Y: bool, **_: Any) -> Spec:
    left, right = _matrix_shapes(x, y, transpose_X, transpose_Y)
    if left[-1] != right[-2] and min(left[-1], right[-2]) >= 0:
        raise ValueError(f"X has {left[-1]} columns, but Y has {right[-2]} rows")
    rank = max(len(left), len(right))
    pairs = list(zip(*((1,) * (rank - len(shape)) + shape[:-2] for shape in (left, right))))
    if any(m != n and min(m, n) > 1 for m, n in pairs):
        raise ValueError("the batch sizes of X and Y differ")
    rows = () if x.ndim == 1 and left[-2] == 1 else (left[-2],)
    columns = () if y.ndim == 1 and right[-1] == 1 else (right[-1],)
    return Spec((*(n if m == 1 else m for m, n in pairs), *rows, *columns) or (1,), x.dtype)


def _matmul_rows(x: Array, y: Array, *, transpose_X: bool = False, **_: Any) -> str | None:
    rank = max(x.ndim, y.ndim)
    if rank > 2:
        return " ".join(n for n, v in zip("XY", (x, y)) if v.ndim == rank and v.shape[0] != 1)
    return "X" if x.ndim == 2 and not transpose_X else None


@op("matmul", "X Y", infer=_matmul_spec, lod="X", rowwise=_matmul_rows)
def matmul(
    x: Array, y: Array, *, transpose_X: bool = False, transpose_Y: bool = False, alpha: float = 1.0
) -> Array:
    same_dtype(x, y)
    shape = _matmul_spec(x, y, transpose_X=transpose_X, transpose_Y=transpose_Y).shape
    x, y = x[None] if x.ndim == 1 else x, y[:, None] if y.ndim == 1 else y
    out = jnp.matmul(
        x.swapaxes(-1, -2) if transpose_X else x, y.swapaxes(-1, -2) if transpose_Y else y
    ).reshape(shape)
    return out if alpha == 1 else (out * alpha).astype(x.dtype)
