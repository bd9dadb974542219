"""The base of the enums that Paddle's C++ extension exposed."""

from __future__ import annotations

import enum


class CoreEnum(enum.IntEnum):
    """Prints as `Class.Member`, which tools parse. As in Paddle, the member 0 is true too."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    __str__ = __repr__

    def __bool__(self) -> bool:
        return True
