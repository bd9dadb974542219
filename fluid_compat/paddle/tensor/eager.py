"""The eager Tensor: a value, and the op that made it. `methods.py` adds its operators."""

from __future__ import annotations

import functools
import itertools
import math
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from ...kernels.memory import HUGE_PAGES_FROM, adoptable_zeros
from ...runtime.places import gpus
from ...values import Value, VarType, is_floating, numpy_dtype, var_type
from ...values.sparse import Sparse
from .mode import dtype_or_default

_serials = itertools.count()


class Node:
    """Where a value came from. A bare one stands for a leaf; later ones have larger serials."""

    def __init__(self) -> None:
        self.serial = next(_serials)
        # The tensors, by output index, whose `grad` is to be filled.
        self.keepers: dict[int, weakref.ref[Tensor]] = {}


Edge = tuple[Node, int]


class Tensor:
    """A dense or sparse value that is computed at once. Make one with `paddle.to_tensor`."""

    __array_priority__ = 100  # NumPy must leave `array * tensor` to us
    __getitem__: Callable[..., Tensor]
    persistable = False
    lod_level = 0
    grad: Tensor | None = None

    def __init__(self, data: Any) -> None:
        self._value: Value = on_device(_own_copy(as_array(data)))
        self._edge: Edge | None = None

    @functools.cached_property
    def name(self) -> str:
        return f"generated_tensor_{next(_serials)}"

    @property
    def shape(self) -> list[int]:
        return list(self._value.shape)

    @property
    def ndim(self) -> int:
        return self._value.ndim

    @property
    def size(self) -> int:
        return math.prod(self._value.shape)

    @property
    def dtype(self) -> VarType:
        return var_type(self._value.dtype)

    @property
    def place(self) -> str:
        (device,) = jax.tree.leaves(self._value)[0].devices()
        return "Place(cpu)" if device.platform == "cpu" else f"Place(gpu:{device.id})"

    @property
    def stop_gradient(self) -> bool:
        return self._edge is None

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if stop:
            self._edge = None
        elif self._edge is None:
            self._edge = Node(), 0
            self.retain_grads()

    @property
    def is_leaf(self) -> bool:
        return self._edge is None or type(self._edge[0]) is Node

    def retain_grads(self) -> None:
        """Have `backward` fill this tensor's `grad`, as it does for leaves."""
        if self._edge is not None:
            node, index = self._edge
            node.keepers[index] = weakref.ref(self)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Set `grad` to zeros, or to None."""
        if self.grad is None or not set_to_zero:
            self.grad = None
        else:
            self.grad = holding(filled_like(self.grad._value, 0))

    clear_gradient = clear_grad

    def gradient(self) -> np.ndarray | None:
        """`grad` as a NumPy array."""
        return None if self.grad is None else self.grad.numpy()

    def detach(self) -> Tensor:
        """The same value, with no gradient to pass back."""
        return holding(self._value)

    def set_value(self, value: Any) -> None:
        """Replace the value with another of the same shape. Gradients do not see this."""
        array = np.asarray(value, self._value.dtype)
        if array.shape != self._value.shape:
            raise ValueError(f"the new value has shape {list(array.shape)}, not {self.shape}")
        self._value = on_device(_own_copy(array))

    def is_sparse(self) -> bool:
        return type(self._value) is Sparse

    def is_dense(self) -> bool:
        return not self.is_sparse()

    def is_sparse_coo(self) -> bool:
        return self.is_sparse() and self._value.layout == "coo"

    def is_sparse_csr(self) -> bool:
        return self.is_sparse() and self._value.layout == "csr"

    def as_value(self) -> Value:
        """What the executor takes when this tensor is fed."""
        return self._value if self.is_sparse() else np.atleast_1d(self.numpy())

    def numpy(self) -> np.ndarray:
        """A copy of the value."""
        if self.is_sparse():
            raise TypeError("this tensor is sparse; call to_dense() or values() first")
        return np.array(self._value)

    def item(self, *index: int) -> Any:
        return self.numpy().item(*index)

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self._value.dtype.kind not in "iu" or self.size != 1:
            raise TypeError("only a tensor of one integer can stand for an index")
        return int(self)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or not self.ndim else repr(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return _restored(self._value, self.stop_gradient)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (jax.tree.map(np.asarray, self._value), self.stop_gradient)

    def __repr__(self) -> str:
        value, indent = self._value, " " * 7
        if self.is_sparse():
            names = ("indices",) if value.layout == "coo" else ("crows", "cols")
            parts = {f"{name}=": getattr(value, name)() for name in (*names, "values")}
        else:
            parts = {"": self.numpy()}
        body = f",\n{indent}".join(
            label + np.array2string(array, separator=", ", prefix=indent + label)
            for label, array in parts.items()
        )
        return (
            f"Tensor(shape={self.shape}, dtype={value.dtype}, place={self.place}, "
            f"stop_gradient={self.stop_gradient},\n{indent}{body})"
        )


def holding(value: Value, edge: Edge | None = None) -> Tensor:
    """A Tensor around a value that is on the device already."""
    tensor = object.__new__(Tensor)
    tensor._value, tensor._edge = value, edge
    return tensor


def _restored(value: Value, stop_gradient: bool) -> Tensor:
    tensor = holding(on_device(value))
    tensor.stop_gradient = stop_gradient
    return tensor


def _own_copy(array: np.ndarray) -> np.ndarray:
    if array.nbytes < HUGE_PAGES_FROM:
        return array.copy()
    copy = adoptable_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


def on_device(value: Value) -> Value:
    """A value in JAX arrays. They may share the memory of NumPy ones, which must not change."""
    gpus()  # raises if CUDA should have started, and has not
    with jax.enable_x64(True):
        return jax.device_put(value)


def filled_like(value: Value, number: float) -> Value:
    """A value with the same shape, dtype and pattern that holds one number."""
    if isinstance(value, Sparse):
        return value.with_data(filled_like(value.data, number))
    with jax.enable_x64(True):
        return jax.lax.full(value.shape, number, value.dtype)


def as_array(data: Any, dtype: Any = None) -> np.ndarray:
    """The data as an array, in which Python floats have the default dtype."""
    array = np.asarray(data, None if dtype is None else numpy_dtype(dtype))
    first = data
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if dtype is None and is_floating(array.dtype) and not hasattr(first, "dtype"):
        default = dtype_or_default(None)
        return array.astype(np.result_type(default, "c8") if array.dtype.kind == "c" else default)
    numpy_dtype(array.dtype)  # refuses strings and objects
    return array
