"""`paddle.compat`: the helpers that let Fluid code run on Python 2 and 3."""

import math
from collections.abc import Callable
from typing import Any

__all__ = ["floor_division", "get_exception_message", "long_type", "round", "to_bytes", "to_text"]

int_type = long_type = int


def _each(convert: Callable[[Any], Any], obj: Any, inplace: bool) -> Any:
    if not isinstance(obj, list | set):
        return convert(obj)
    items = [convert(item) for item in obj]
    if not inplace:
        return items if isinstance(obj, list) else set(items)
    obj.clear()
    (obj.extend if isinstance(obj, list) else obj.update)(items)
    return obj


def to_text(obj: Any, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Decode bytes, or the bytes in a list or set."""
    return _each(lambda x: x.decode(encoding) if isinstance(x, bytes) else x, obj, inplace)


def to_bytes(obj: Any, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Encode text, or the text in a list or set."""
    return _each(lambda x: x.encode(encoding) if isinstance(x, str) else x, obj, inplace)


def round(x: float, d: int = 0) -> float:
    """Round to `d` decimals, with halves going away from zero as in Python 2."""
    return math.copysign(math.floor(abs(x) * 10**d + 0.5), x) / 10**d


def floor_division(x: Any, y: Any) -> Any:
    """`x // y`."""
    return x // y


def get_exception_message(exc: BaseException) -> str:
    """An exception's text."""
    return str(exc)
