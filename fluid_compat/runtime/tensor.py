"""The tensors that users hold: in a Scope, in a feed, or fetched."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..errors import FeedError, located, user_origin, warn_once
from ..values import Ragged, SelectedRows, Value, VarType, numpy_dtype, var_type
from .places import CPUPlace, CUDAPlace, Place, is_forked, refusal_after_fork
from .sharing import NO_SCOPE, Loan

Levels = Sequence[Sequence[int]]
_C_TYPES = {
    "bool": "bool",
    "int32": "int",
    "float16": "::paddle::platform::float16",
    "float32": "float",
    "float64": "double",
}


class Epoch:
    """Counts the changes that can outdate what a step remembers of a Scope."""

    count = 0


def offsets_of(lengths: Levels) -> list[list[int]]:
    return [[0, *itertools.accumulate(map(int, level))] for level in lengths]


def lod_fault(lod: Levels, rows: int | None) -> str | None:
    """Why these offsets cannot describe `rows` rows, and what they look like, or None."""
    for depth, level in enumerate(lod):
        innermost = depth == len(lod) - 1
        total = rows if innermost else len(lod[depth + 1]) - 1
        unit = "rows" if innermost else f"sequences at level {depth + 1}"
        if len(level) < 2 or level[0] != 0 or any(np.diff(level) < 0):
            hint = "offsets start at 0 and never fall"
            if sum(level) == total:
                hint = "these look like lengths; pass them to set_recursive_sequence_lengths"
            return f"level {depth} of the LoD is {list(level)!s:.100}: {hint}"
        if total is not None and level[-1] != total:
            lengths = np.diff(level).tolist()
            fault = f"the lengths at level {depth} add up to {level[-1]}, for {total} {unit}"
            if lengths[0] == 0 and lengths[-1] == total:
                return f"{fault}: {lengths!s:.100} look like offsets; pass those to set_lod"
            return fault
    return None


def _levels(given: Any) -> list[list[int]]:
    try:
        return [[int(number) for number in level] for level in given]
    except TypeError:
        message = f"a LoD is a list of lists, one per level, such as [[2, 3]]; not {given!r:.100}"
        raise TypeError(located(message, user_origin())) from None


def readable(value: Any) -> np.ndarray:
    """The value on the host, with no copy if it is there already."""
    if (
        is_forked()
        and isinstance(value, jax.Array)
        and next(iter(value.devices())).platform != "cpu"
    ):
        raise refusal_after_fork("the parent's GPU memory cannot be read")
    return np.asarray(value)


class LoDTensor:
    """An array, and offsets that group its rows into sequences.

    `value` may be donated to the next step, so whatever leaves for the user is a copy.
    """

    __slots__ = ("value", "_lod", "watched", "guard")

    def __init__(self, recursive_sequence_lengths: Levels = ()) -> None:
        self.value: Any = None
        lengths = recursive_sequence_lengths
        self._lod = offsets_of(_levels(lengths)) if len(lengths) else []
        self.watched = False  # whether a step remembers this tensor's layout
        self.guard = NO_SCOPE

    @classmethod
    def holding(cls, value: Value) -> LoDTensor:
        tensor = cls()
        if type(value) is np.ndarray:
            tensor.value = value
        else:
            tensor.store(value)
        return tensor

    def twin(self) -> LoDTensor:
        """A tensor of no Scope, with this very array. Only a `Loan` keeps that array valid."""
        twin = LoDTensor()
        twin.value, twin._lod = self.value, self._lod
        return twin

    def _changed(self) -> None:
        Epoch.count += self.watched

    def store(self, value: Value) -> None:
        """Take over a value of the runtime's, without a copy."""
        lod: list[list[int]] = []
        if isinstance(value, Ragged):
            value, lod = value.trimmed().data, value.lod()
        elif isinstance(value, SelectedRows):
            value = value.to_dense()
        old, self.value = self.value, value
        on_device = isinstance(old, jax.Array) and isinstance(value, jax.Array)
        alike = on_device and (old.shape, old.dtype) == (value.shape, value.dtype)
        if lod or self._lod or not alike or old.sharding != value.sharding:
            self._lod = lod
            self._changed()

    def runtime_value(self) -> Value:
        """The value as ops take it."""
        if not self._lod:
            return self.value
        self._require_valid(self._lod)
        return Ragged.from_lod(self.value, self._lod)

    def set(self, array: Any, place: Place | None = None, zero_copy: bool = False) -> None:
        """Copy an array in. It moves to a device when a program first needs it there."""
        array = np.array(array, order="C", ndmin=1)
        array = array.astype(numpy_dtype(array.dtype.newbyteorder("=")), copy=False)
        with self.guard.turn, self.guard.swap:
            self.value = array
            self._changed()

    def _share_data_with(self, other: LoDTensor) -> LoDTensor:
        self.set(other)
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.value is None:
            # Libraries copy every variable of a Scope this way, whether it has a value or not.
            warn_once("this tensor has no value yet, so it reads as empty, as in Paddle")
            return np.array([], dtype)
        if not isinstance(self.value, jax.Array):
            return np.array(self.value, dtype)
        with Loan(self.guard) as loan:
            return np.array(readable(*loan.take([self])), dtype)

    def __getitem__(self, index: Any) -> LoDTensor:
        with Loan(self.guard) as loan:
            return LoDTensor.holding(np.array(readable(*loan.take([self]))[index], ndmin=1))

    def _rows(self) -> int | None:
        return None if self.value is None else self.value.shape[0]

    def _require_valid(self, lod: Levels) -> None:
        fault = lod_fault(lod, self._rows())
        if fault:
            raise FeedError(located(fault, user_origin()))

    def set_lod(self, lod: Levels) -> None:
        """Set the sequences by offsets: `[[0, 2, 5]]`."""
        lod = _levels(lod)
        self._require_valid(lod)
        self._lod = lod
        self._changed()

    def set_recursive_sequence_lengths(self, recursive_sequence_lengths: Levels) -> None:
        """Set the sequences by lengths: `[[2, 3]]`."""
        self.set_lod(offsets_of(_levels(recursive_sequence_lengths)))

    def lod(self) -> list[list[int]]:
        return [list(level) for level in self._lod]

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return [np.diff(level).tolist() for level in self._lod]

    def has_valid_recursive_sequence_lengths(self) -> bool:
        return lod_fault(self._lod, self._rows()) is None

    def shape(self) -> list[int]:
        return [0] if self.value is None else list(self.value.shape)

    _get_dims = shape

    def _get_float_element(self, offset: int) -> float:
        return float(np.array(self).flat[offset])

    def _set_float_element(self, offset: int, value: float) -> None:
        array = np.array(self)
        array.flat[offset] = value
        self.set(array)

    _get_double_element, _set_double_element = _get_float_element, _set_float_element

    def _dtype(self) -> VarType:
        return var_type(self.value.dtype)

    def _place(self) -> Place:
        device = self.value.device if isinstance(self.value, jax.Array) else None
        on_gpu = getattr(device, "platform", None) == "gpu"
        return CUDAPlace(device.local_hardware_id) if on_gpu else CPUPlace()  # type: ignore[union-attr]

    def _is_initialized(self) -> bool:
        return self.value is not None

    def _clear(self) -> None:
        self.store(None)

    def __reduce__(self) -> tuple[Any, ...]:
        return LoDTensor.holding, (Ragged.from_lod(np.array(self), self._lod),)

    def __repr__(self) -> str:
        data = None if self.value is None else np.array(self)
        return f"LoDTensor(lod={self._lod}, shape={self.shape()}, data=\n{data})"

    def __str__(self) -> str:
        """Paddle's layout, with every element on one line."""
        if self.value is None:
            return repr(self)
        data = np.array(self)
        levels = "".join("{" + ", ".join(map(str, level)) + "}" for level in self._lod)
        spelled = "{:d}" if data.dtype.kind in "biu" else "{:g}"
        fields = {
            "lod": "{" + levels + "}",
            "dim": ", ".join(map(str, data.shape)),
            "layout": "NCHW",
            "dtype": _C_TYPES.get(data.dtype.name, f"{data.dtype}_t"),
            "data": "[" + " ".join(map(spelled.format, data.ravel().tolist())) + "]",
        }
        return "".join(f"\t{name}: {text}\n" for name, text in fields.items())


class LoDTensorArray(list):
    """A list of LoDTensors."""
