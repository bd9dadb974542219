"""Turning what users feed into values, and values into what they fetch."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from ..errors import FeedError, located, user_origin
from ..graph import Variable
from ..ops.base.computation import Known
from ..values import Ragged, SelectedRows, Value, numpy_dtype
from .sharing import NO_SCOPE, Loan
from .tensor import LoDTensor


def _refuse(var: Variable, reason: str) -> FeedError:
    message = located(f"feed {var.name!r} {reason}", user_origin())
    return FeedError(f"{message}\n  It is declared at {var.origin}" if var.origin else message)


def mismatch(var: Variable, value: Value) -> str | None:
    """How a fed value differs from its declaration, or None."""
    dtype, shape = numpy_dtype(var.dtype), value.shape
    if value.dtype != dtype:
        return f"is {value.dtype}, but the program takes {dtype}; use .astype({dtype.name!r})"
    if isinstance(value, Ragged):
        shape = (int(value.rows), *shape[1:])
    wanted = var.shape if var.op is None else var.declared_shape or var.shape
    if len(shape) != len(wanted) or any(0 <= m != n for m, n in zip(wanted, shape)):
        return f"has shape {list(shape)}, but the program takes {list(wanted)}"
    return None


class Feeder:
    """Converts what is fed to one variable."""

    def __init__(self, var: Variable, device: Any) -> None:
        self.var, self.device = var, device
        self._accepted: Any = None

    def __call__(self, given: Any, device: Any = None) -> Value:
        is_plain = type(given) is np.ndarray and given.ndim
        value = given if is_plain else self._converted(given, device or self.device)
        if (value.shape, value.dtype) != self._accepted:
            self._check(value)
        return value

    def _converted(self, given: Any, device: Any = None) -> Value:
        if isinstance(given, LoDTensor):
            if given.value is None:
                raise _refuse(self.var, "is an empty LoDTensor; call its set() first")
            if given.guard is not NO_SCOPE:  # this step, or another thread's, may donate it
                with Loan(given.guard) as loan:
                    (given,) = loan.take([given], LoDTensor.twin)
                    given.value = np.array(given) if given._lod else given.value.copy()
            given = given.runtime_value()
        if isinstance(given, jax.Array):
            given = given if given.ndim else given.reshape(1)
            return given if given.devices() == {device} else jax.device_put(given, device)
        if isinstance(given, Ragged) or hasattr(given, "as_value"):
            return given if isinstance(given, Ragged) else given.as_value()
        # As in Paddle, numbers and lists take the variable's dtype, and arrays keep theirs.
        is_array = hasattr(given, "__array__") and not isinstance(given, np.generic)
        try:
            if given is None or isinstance(given, str | bytes | dict):
                raise TypeError(f"it is a {type(given).__name__}")
            return np.array(given, None if is_array else numpy_dtype(self.var.dtype), ndmin=1)
        except (TypeError, ValueError) as error:
            raise _refuse(self.var, f"must be an array or a LoDTensor: {error}") from None

    def _check(self, value: Value) -> None:
        try:
            numpy_dtype(value.dtype)
        except TypeError:
            raise _refuse(self.var, f"has dtype {value.dtype}, which no tensor can have") from None
        # `layers.data` does not hold a feed to its declaration; `fluid.data` does.
        reason = self.var.need_check_feed and mismatch(self.var, value)
        if reason:
            raise _refuse(self.var, reason)
        self._accepted = value.shape, value.dtype


def with_rows_marked(feeds: list[Value]) -> list[Value]:
    """A plain array that has a row for each row of a LoD feed, such as the labels of words, becomes
    a Ragged too. The two are then padded alike."""
    ragged = [value for value in feeds if isinstance(value, Ragged) and value.offsets]
    batches = {len(value.offsets[0]) - 1 for value in ragged}
    rows = {int(value.rows) for value in ragged} - batches - {1}
    return [
        Ragged.from_lod(v, []) if type(v) is np.ndarray and len(v) in rows else v for v in feeds
    ]


def fetched(name: str, value: Value, as_numpy: bool) -> Any:
    """The user's own copy of a value."""
    if not isinstance(value, (np.ndarray, jax.Array)):
        if value is None:
            raise FeedError(located(f"{name!r} has no value to fetch", user_origin()))
        if hasattr(value, "fetched"):
            return value.fetched(lambda item: fetched(name, item, as_numpy))
        if isinstance(value, Ragged) and value.offsets:
            if as_numpy:
                message = f"{name!r} has a LoD, which NumPy cannot hold; pass return_numpy=False"
                raise FeedError(located(message, user_origin()))
            exact = value.trimmed()
            return LoDTensor.holding(exact.with_data(np.array(exact.data)))
        if isinstance(value, Ragged):
            value = value.trimmed().data
        elif isinstance(value, SelectedRows):
            value = value.to_dense()
        elif isinstance(value, Known):
            value = value.array
    return np.array(value) if as_numpy else LoDTensor.holding(np.array(value))
