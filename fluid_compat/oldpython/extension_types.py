"""Setting a method on a class that is written in C, such as `numpy.ndarray`.

`"%f" % loss` asks the array's class and nothing else, so no subclass or wrapper can restore it.
A bound on NumPy cannot either: the last release that allowed it has no build for Python 3.15.
"""

from __future__ import annotations

import ctypes
from typing import Any

_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
# In PyTypeObject, `tp_flags` follows the object's header and 19 fields of a pointer's size.
_FLAGS_OFFSET = object.__basicsize__ + 19 * ctypes.sizeof(ctypes.c_void_p)


def set_attribute(owner: type, name: str, value: Any) -> None:
    """As `setattr`, which also updates the C slots of the class and of its subclasses."""
    if not owner.__flags__ & _IMMUTABLE:
        setattr(owner, name, value)
        return
    flags = ctypes.c_ulong.from_address(id(owner) + _FLAGS_OFFSET)
    if flags.value != owner.__flags__:
        raise RuntimeError(f"cannot restore {owner.__name__}.{name} on this Python; pass --strict")
    flags.value &= ~_IMMUTABLE
    try:
        setattr(owner, name, value)
    finally:
        flags.value |= _IMMUTABLE
