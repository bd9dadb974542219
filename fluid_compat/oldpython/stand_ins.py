"""What `run` puts in place of names that the standard library, PyYAML and Pillow removed."""

from __future__ import annotations

import collections
import functools
import importlib
import inspect
import sys
import time
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

clock = time.perf_counter if sys.platform == "win32" else time.process_time
ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")


def getargspec(func: Function) -> ArgSpec:
    found = inspect.getfullargspec(func)
    if found.kwonlyargs:
        raise ValueError(f"getargspec cannot describe the keyword-only arguments of {func!r}")
    return ArgSpec(*found[:4])


def getchildren(self: Any) -> list[Any]:
    return list(self)


def textsize(self: Any, text: str, font: Any = None, *args: Any, **options: Any) -> Any:
    return self.textbbox((0, 0), text, font, None, *args, **options)[2:]


def getsize(self: Any, text: str, *args: Any, **options: Any) -> Any:
    return self.getbbox(text, "", *args, **options)[2:]


# Each wrapper gets today's function, and a function to call when the old usage is met.


def with_safe_loader(load: Function, announce: Function) -> Function:
    @functools.wraps(load)
    def wrapper(stream: Any, Loader: Any = None) -> Any:
        if Loader is None:
            announce()
        return load(stream, Loader or importlib.import_module("yaml").SafeLoader)

    return wrapper


def without_encoding(load: Function, announce: Function) -> Function:
    @functools.wraps(load)
    def wrapper(*args: Any, **options: Any) -> Any:
        if "encoding" in options:  # Python 3 never read it
            del options["encoding"]
            announce()
        return load(*args, **options)

    return wrapper


def _truncated(value: Any) -> Any:
    """NumPy's floats as integers, also in a colour. Python's own floats never passed for them."""
    if isinstance(value, tuple):
        return tuple(map(_truncated, value))
    return int(value) if type(value).__name__ in ("float16", "float32") else value


def with_float_colours(draw: Function, announce: Function) -> Function:
    @functools.wraps(draw)
    def wrapper(self: Any, xy: Any, *args: Any, **options: Any) -> Any:
        try:
            return draw(self, xy, *args, **options)
        except TypeError as error:
            if "cannot be interpreted as an integer" not in str(error):
                raise
        named = {name: _truncated(value) for name, value in options.items()}
        result = draw(self, xy, *map(_truncated, args), **named)
        announce()
        return result

    return wrapper
