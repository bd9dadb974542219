"""A call as the source shows it, and the ways of calling that newer releases broke."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

UNKNOWN = object()  # an argument that is no literal


class Call(NamedTuple):
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    is_whole: bool  # it has no `*` or `**`, which may hold anything

    def argument(self, position: int, keyword: str) -> Any:
        """What is passed there, or None."""
        if position < len(self.arguments):
            return self.arguments[position]
        return self.keywords.get(keyword, None if self.is_whole else UNKNOWN)


def has_no_loader(call: Call) -> bool:
    return call.argument(1, "Loader") is None


def has_no_separator(call: Call) -> bool:
    return not call.argument(3, "sep")


def passing(keyword: str) -> Callable[[Call], bool]:
    return lambda call: keyword in call.keywords


def has_mode_u(call: Call) -> bool:
    mode = call.argument(1, "mode")
    return isinstance(mode, str) and "U" in mode
