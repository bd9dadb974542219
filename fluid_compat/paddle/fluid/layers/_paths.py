"""Paddle's module paths, for layers that live in modules of other names here."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ..._missing import lazy_attributes


def every_layer(module: str) -> Callable[[str], Any]:
    """A module `__getattr__` that offers all layers, to `from module import *` too."""
    find = lazy_attributes(module, fallback=__package__)
    return lambda name: sys.modules[__package__].__all__ if name == "__all__" else find(name)
