"""What goes into a predictor and comes out of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fluid_compat.errors import FeedError, located, user_origin
from fluid_compat.graph.enums import CoreEnum
from fluid_compat.runtime import LoDTensor


class PaddleDType(CoreEnum):
    """A predictor tensor's dtype. Paddle 1.8 has the first three."""

    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7


def _numpy_dtype(dtype: PaddleDType) -> np.dtype:
    return np.dtype(PaddleDType(dtype).name.lower())


def _paddle_dtype(array: np.ndarray) -> PaddleDType:
    if array.dtype.name.upper() not in PaddleDType.__members__:
        raise TypeError(located(f"a predictor cannot take {array.dtype} data", user_origin()))
    return PaddleDType[array.dtype.name.upper()]


def paddle_dtype_size(dtype: PaddleDType) -> int:
    """The bytes in one element."""
    return _numpy_dtype(dtype).itemsize


def _lod_tensor(array: np.ndarray, lod: Sequence[Sequence[int]]) -> LoDTensor:
    tensor = LoDTensor.holding(np.atleast_1d(array))
    tensor.set_lod(lod)
    return tensor


class PaddleBuf:
    """Bytes with no type: a size, an array's memory, or a list of numbers as float32."""

    def __init__(self, data: Any = 0) -> None:
        self.reset(data)

    def reset(self, data: Any) -> None:
        """Replace the contents."""
        if isinstance(data, int):
            data = np.zeros(data, np.uint8)
        elif not isinstance(data, np.ndarray) or data.dtype == np.float64:
            data = np.asarray(data, np.float32)
        self._bytes = np.array(data, order="C").reshape(-1).view(np.uint8)

    def resize(self, length: int) -> None:
        """Make room for at least `length` bytes."""
        self._bytes = np.pad(self._bytes, (0, max(length - self.length(), 0)))

    def length(self) -> int:
        """The size in bytes."""
        return len(self._bytes)

    def empty(self) -> bool:
        """Whether there are no bytes."""
        return not self.length()

    def tolist(self, dtype: str) -> list[Any]:
        """The bytes read as numbers of this dtype."""
        return self._bytes.view(dtype).tolist()

    def float_data(self) -> list[float]:
        """The bytes read as float32."""
        return self.tolist("float32")

    def int32_data(self) -> list[int]:
        """The bytes read as int32."""
        return self.tolist("int32")

    def int64_data(self) -> list[int]:
        """The bytes read as int64."""
        return self.tolist("int64")


class PaddleTensor:
    """An input or output of `run`. Its `name`, `shape`, `dtype`, `lod` and `data` can be set."""

    def __init__(
        self, data: Any = None, name: str = "", lod: Sequence[Sequence[int]] = (), copy: bool = True
    ) -> None:
        self.name, self.lod = name, [list(level) for level in lod]
        self.shape: list[int] = []
        self.dtype, self.data = PaddleDType.FLOAT32, PaddleBuf()
        if data is not None:
            array = np.array(data, order="C", copy=copy or None)
            self.shape, self.dtype = list(array.shape), _paddle_dtype(array)
            self.data._bytes = array.reshape(-1).view(np.uint8)

    def as_ndarray(self) -> np.ndarray:
        """A copy of the data, in its shape and dtype."""
        dtype = _numpy_dtype(self.dtype)
        needed = math.prod(self.shape) * dtype.itemsize
        if needed != self.data.length():
            message = (
                f"the PaddleTensor {self.name!r} is {dtype}{list(self.shape)}, which takes "
                f"{needed} bytes, but its data has {self.data.length()}"
            )
            raise FeedError(located(message, user_origin()))
        return self.data._bytes.view(dtype).reshape(self.shape).copy()

    def _as_feed(self) -> LoDTensor:
        return _lod_tensor(self.as_ndarray(), self.lod)


class ZeroCopyTensor:
    """A predictor's named input or output. It stays valid from one run to the next."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._array: np.ndarray | None = None
        self._shape: list[int] = []
        self._lod: list[list[int]] = []

    def _values(self) -> np.ndarray:
        if self._array is None:
            message = (
                f"{self._name!r} has no data yet: an input needs copy_from_cpu, an output a run"
            )
            raise FeedError(located(message, user_origin()))
        return self._array

    def _as_feed(self) -> LoDTensor:
        return _lod_tensor(self._values().reshape(self._shape), self._lod)

    def name(self) -> str:
        """The variable's name."""
        return self._name

    def copy_from_cpu(self, data: Any) -> None:
        """Set the data, and with it the shape."""
        array = np.array(data, order="C")
        _paddle_dtype(array)
        self._array, self._shape = array, list(array.shape)

    def copy_to_cpu(self) -> np.ndarray:
        """A copy of the data."""
        return self._values().reshape(self._shape).copy()

    def reshape(self, shape: Sequence[int]) -> None:
        """Set the shape."""
        self._shape = list(shape)

    def shape(self) -> list[int]:
        """The shape."""
        return list(self._shape)

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        """Set the sequences, by offsets."""
        self._lod = [list(level) for level in lod]

    def lod(self) -> list[list[int]]:
        """The sequences' offsets."""
        return [list(level) for level in self._lod]

    def type(self) -> PaddleDType:
        """The dtype; float32 until there is data."""
        return PaddleDType.FLOAT32 if self._array is None else _paddle_dtype(self._array)
