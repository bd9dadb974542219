"""Tensor arrays. These ops run on the host and pass tensors along without touching them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..values import Array, Ragged, Spec, TensorArray, Value, data_of
from .base import canonical_axis, gradient_of, op
from .base.computation import on_host

COUNT = Spec((1,), np.dtype(np.int64))


def index_of(tensor: Value) -> int:
    return int(np.asarray(data_of(tensor)).flat[0])


def first_spec(first: Spec, *_: Any, **__: Any) -> Spec:
    """An array is declared with the shape of its items."""
    return first


@op("write_to_array", "X I Out?", infer=first_spec, ragged="X")
def write_to_array(x: Value, index: Array, array: TensorArray | None) -> TensorArray:
    return (array or TensorArray()).with_item(index_of(index), x)


@gradient_of("write_to_array")
def _write_gradient(x: Value, index: Array, array: Any, d_out: TensorArray) -> dict[str, Value]:
    return {"X": d_out.items.get(index_of(index)), "Out": d_out.without(index_of(index))}


@op("read_from_array", "X I", infer=first_spec, ragged="X")
def read_from_array(array: TensorArray | None, index: Array) -> Value:
    return (array or TensorArray()).at(index_of(index))


@gradient_of("read_from_array")
def _read_gradient(array: TensorArray, index: Array, d_out: Value) -> dict[str, Value]:
    return {"X": TensorArray({index_of(index): d_out}, array.length)}


@op("lod_array_length", infer=lambda array: COUNT)
def lod_array_length(array: TensorArray | None) -> Array:
    return np.array([array.length if array else 0], np.int64)


def _joined_spec(item: Spec, *, axis: int, use_stack: bool) -> tuple[Spec, Spec]:
    sizes = list(item.shape)
    if sizes:
        axis = canonical_axis(axis, len(sizes) + use_stack)
        sizes[axis : axis + (not use_stack)] = [-1]
    return item.with_shape(sizes), Spec((-1,), np.dtype(np.int32))


def _items(array: TensorArray | None) -> list[np.ndarray]:
    if not array or not array.length:
        raise ValueError("the array is empty")
    return [data_of(on_host(value)) for value in array.values()]


@op("tensor_array_to_tensor", "X", "Out OutIndex", infer=_joined_spec)
def tensor_array_to_tensor(
    array: TensorArray | None, *, axis: int = 0, use_stack: bool = False
) -> tuple[Array, Array]:
    items = _items(array)
    sizes = [item.shape[min(axis, item.ndim - 1)] for item in items]
    joined = np.stack(items, axis) if use_stack else np.concatenate(items, axis)
    return joined, np.array(sizes, np.int32)


@gradient_of("tensor_array_to_tensor")
def _joined_gradient(
    array: TensorArray, d_out: Array, _: Any, *, axis: int, use_stack: bool
) -> Any:
    items = _items(array)
    ends = np.cumsum([1 if use_stack else item.shape[axis] for item in items])
    parts = np.split(np.asarray(d_out), ends[:-1], axis)
    pairs = zip(array.values(), items, parts)
    return {"X": TensorArray.of([laid_out_as(v, part.reshape(i.shape)) for v, i, part in pairs])}


def laid_out_as(value: Value, rows: np.ndarray) -> Value:
    """These rows, then zeros, with the padding and offsets of `value`."""
    data = np.zeros(value.shape, value.dtype)
    data[: len(rows)] = rows
    return value.with_data(data) if isinstance(value, Ragged) else data


@op("delete_var", "X*", "", infer=lambda _: (), differentiable=False)
def delete_var(variables: list[Value]) -> tuple[()]:
    """A value is freed after its last use anyway."""
    return ()
