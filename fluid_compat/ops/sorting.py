"""Ops that rank elements. Equal ones keep their order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value, bucket, data_of, numpy_dtype, resize_rows
from .base import canonical_axis, check, op, sizes_from
from .real_rows import filled, padded_alike, row_count, rows_like
from .reductions import reduced_shape
from .reshaping import rows_unless_first
from .rounding import quotient

INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


def _top_k_spec(x: Spec, tensor: Spec | None, *, k: int) -> tuple[Spec, Spec]:
    k = sizes_from([k], tensor)[0]
    if not isinstance(tensor, Spec) and (k < 1 or 0 <= x.shape[-1] < k):
        raise ValueError(f"k must be between 1 and the last size, {x.shape[-1]}, but it is {k}")
    return Spec((*x.shape[:-1], k), x.dtype), Spec((*x.shape[:-1], k), INT64)


@op(
    "top_k",
    "X K?",
    "Out Indices",
    infer=_top_k_spec,
    static="K",
    lod="X -> Out Indices",
    rowwise=lambda x, _, **__: rows_unless_first(x, -1),
)
def top_k(x: Array, tensor: Array, *, k: int = 1) -> tuple[Array, Array]:
    k = _top_k_spec(x, tensor, k=k)[0].shape[-1]
    if k == 1:  # what accuracy asks for, and far cheaper than a sort
        indices = jnp.argmax(x, -1, keepdims=True)
        return jnp.take_along_axis(x, indices, -1, mode="clip"), indices.astype(INT64)
    values, indices = jax.lax.top_k(x, k)
    return values, indices.astype(INT64)


def _register_position(op_type: str, find: Callable[..., Array]) -> None:
    def infer(x: Any, *, axis: int, keepdims: bool, dtype: int) -> Spec:
        shape = reduced_shape(x.shape, (canonical_axis(axis, x.ndim),), keepdims)
        shape = shape if keepdims or x.ndim > 1 else ()  # one of Paddle's few results of rank 0
        return Spec(shape, INT64 if dtype < 0 else numpy_dtype(dtype))

    @op(op_type, infer=infer, rowwise=lambda x, *, axis, **_: rows_unless_first(x, axis))
    def position(x: Array, *, axis: int, keepdims: bool = False, dtype: int = -1) -> Array:
        spec = infer(x, axis=axis, keepdims=keepdims, dtype=dtype)
        return find(x, axis).reshape(spec.shape).astype(spec.dtype)


_register_position("arg_max", jnp.argmax)
_register_position("arg_min", jnp.argmin)


@op(
    "argsort",
    "X",
    "Out Indices",
    lod="X -> Out Indices",
    rowwise=lambda x, *, axis, **_: rows_unless_first(x, axis),
)
def argsort(x: Array, *, axis: int = -1, descending: bool = False) -> tuple[Array, Array]:
    indices = jnp.argsort(x, canonical_axis(axis, x.ndim), stable=True, descending=descending)
    return jnp.take_along_axis(x, indices, axis, mode="clip"), indices.astype(INT64)


def _unique_spec(x: Spec, *, dtype: int) -> tuple[Spec, Spec, Spec]:
    if x.ndim != 1:
        raise ValueError("it takes a vector")
    kind = numpy_dtype(dtype)
    return Spec((-1,), x.dtype), Spec(x.shape, kind), Spec((-1,), kind)


@op("unique", "X", "Out Index", infer=_unique_spec, ragged="X")
@op("unique_with_counts", "X", "Out Index Count", infer=_unique_spec, ragged="X")
def unique_with_counts(x: Value, *, dtype: int) -> tuple[Value, Value, Value]:
    """The distinct values, in the order in which they first appear."""
    kind, size = _unique_spec(x, dtype=dtype)[1].dtype, bucket(x.shape[0])
    padded = Ragged(resize_rows(jnp.asarray(data_of(x)), size), jnp.asarray(row_count(x), INT32))
    data, real = padded.harmless(), padded.mask()
    _, first, groups = jnp.unique(data, True, True, size=size, equal_nan=False)
    leader = first[groups.ravel()]
    is_new = (leader == jnp.arange(size)) & real
    index, count = (jnp.cumsum(is_new) - 1)[leader].astype(kind), is_new.sum(dtype=INT32)
    values = data[jnp.nonzero(is_new, size=size)[0]]
    counts = jax.ops.segment_sum(real.astype(kind), index, size)
    index = rows_like(x, index[: x.shape[0]], lod=False)
    return Ragged(values, count), index, Ragged(counts, count)


def _accuracy_spec(_: Any, indices: Any, label: Any) -> tuple[Spec, Spec, Spec]:
    if indices.ndim != 2 or label.shape[1:] not in ((), (1,), (-1,)):
        raise ValueError("it takes scores shaped [batch, classes] and labels shaped [batch, 1]")
    return Spec((1,), np.dtype(np.float32)), Spec((1,), INT32), Spec((1,), INT32)


@op(
    "accuracy",
    "Out Indices Label",
    "Accuracy Correct Total",
    infer=_accuracy_spec,
    ragged="Out Indices Label",
)
def accuracy(scores: Value, indices: Value, label: Value) -> tuple[Array, Array, Array]:
    _accuracy_spec(scores, indices, label)
    indices, label = padded_alike([indices, label])
    if indices.shape[0] != label.shape[0]:
        raise ValueError("it needs one label for each row of scores")
    if label.dtype.kind not in "iu":
        raise TypeError(f"each label must be an integer, not {label.dtype}; use int64")
    labels = filled(label).reshape(-1, 1)
    check(labels >= 0, "label {} is negative", labels)
    hits = jnp.any(data_of(indices) == labels, axis=1)
    correct = jnp.sum(filled(rows_like(label, hits), False), dtype=INT32, keepdims=True)
    total = jnp.full(1, row_count(label), INT32)
    return quotient(correct.astype(np.float32), jnp.maximum(total, 1)), correct, total
