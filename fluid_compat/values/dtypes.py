"""Paddle's type codes, and their NumPy dtypes."""

from __future__ import annotations

import enum
from typing import Any

import jax.numpy as jnp
import numpy as np


class VarType(enum.IntEnum):
    """Element types and kinds of variable. The numbers are those of the file format."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    LOD_RANK_TABLE = 12
    LOD_TENSOR_ARRAY = 13
    PLACE_LIST = 14
    READER = 15
    RAW = 17
    TUPLE = 18
    SIZE_T = 19
    UINT8 = 20
    INT8 = 21
    BF16 = 22
    COMPLEX64 = 23
    COMPLEX128 = 24

    def __repr__(self) -> str:
        return f"VarType.{self.name}"

    __str__ = __repr__

    def __bool__(self) -> bool:
        return True  # legacy code writes `if dtype:`, and BOOL is 0


_DTYPES: dict[int, np.dtype] = {
    VarType.BOOL: np.dtype("bool"),
    VarType.INT8: np.dtype("int8"),
    VarType.UINT8: np.dtype("uint8"),
    VarType.INT16: np.dtype("int16"),
    VarType.INT32: np.dtype("int32"),
    VarType.INT64: np.dtype("int64"),
    VarType.FP16: np.dtype("float16"),
    VarType.BF16: np.dtype(jnp.bfloat16),
    VarType.FP32: np.dtype("float32"),
    VarType.FP64: np.dtype("float64"),
    VarType.COMPLEX64: np.dtype("complex64"),
    VarType.COMPLEX128: np.dtype("complex128"),
}
_CODES = {dtype: VarType(code) for code, dtype in _DTYPES.items()}


def numpy_dtype(dtype: Any) -> np.dtype:
    """The NumPy dtype for a VarType, its number, a name or a NumPy type."""
    try:
        found = _DTYPES[dtype] if isinstance(dtype, int) else np.dtype(dtype)
        if found in _CODES and dtype is not None:
            return found
    except (KeyError, TypeError):
        pass
    raise TypeError(f"{dtype!r} is not a Paddle dtype; use one of {', '.join(map(str, _CODES))}")


def var_type(dtype: Any) -> VarType:
    """The VarType for anything that `numpy_dtype` takes."""
    return dtype if isinstance(dtype, VarType) else _CODES[numpy_dtype(dtype)]


def is_floating(dtype: Any) -> bool:
    """Whether values of this NumPy dtype can carry a gradient."""
    return bool(jnp.issubdtype(dtype, jnp.inexact))
