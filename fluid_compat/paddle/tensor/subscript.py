"""`tensor[...]` on eager Tensors, with NumPy's rules. Fluid's ops have no rank 0 to follow them."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from ...graph import Variable
from ...values import Array
from .dispatch import Operand, block_for, deliver, operand
from .eager import Tensor
from .engine import Glue, Operation
from .promotion import cast


def _items(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _in_numpy(x: Tensor, index: Any) -> tuple[Any, ...]:
    """The index without Tensors or lists, once NumPy has found it in range: XLA would clamp it."""
    if x.is_sparse():
        raise TypeError("a sparse tensor cannot be indexed; call to_dense() or values() first")

    def plain(item: Any) -> Any:
        if isinstance(item, slice):
            return slice(
                *(None if n is None else int(n) for n in (item.start, item.stop, item.step))
            )
        if isinstance(item, list) and not item:
            return np.zeros(0, int)
        return np.array(item) if isinstance(item, Tensor | list | np.ndarray) else item

    items = tuple(map(plain, _items(index)))
    np.broadcast_to(False, x.shape)[items]
    return items


def _read(x: Array, index: Any) -> Array:
    return jnp.asarray(x)[index]


def _written(x: Array, value: Array, index: Any) -> Array:
    return jnp.asarray(x).at[index].set(value)


def get_item(x: Tensor, index: Any) -> Operand:
    """The chosen elements. With a Variable in the index, the tensor is a constant of its graph."""
    if any(isinstance(item, Variable) for item in _items(index)):
        return operand(x, block_for(*_items(index)))[index]
    return Operation(Glue(_read, (_in_numpy(x, index),)), compiles=False)([x])[0]


def set_item(x: Tensor, index: Any, value: Any) -> None:
    """Assign to the chosen elements. Tensors computed earlier keep the old value."""
    if isinstance(value, Variable):
        raise TypeError("a Variable cannot be written to an eager Tensor; start from layers.zeros")
    is_tensor = isinstance(value, Tensor)
    value = cast(value, x.dtype) if is_tensor else Tensor(np.array(value, x._value.dtype))
    write = Operation(Glue(_written, (_in_numpy(x, index),)), compiles=False)
    deliver(write([x, value])[0], x)
