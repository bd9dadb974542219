"""Where a graph object asks for its file form, so that protobuf loads only when it is needed."""

from __future__ import annotations

import importlib
from typing import Any

DESC_MODULE = "fluid_compat.formats.desc"
TEXT_MODULE = "fluid_compat.formats.text"


def describe(target: Any) -> Any:
    """The `desc` of a Program, Block, Operator or Variable."""
    return importlib.import_module(DESC_MODULE).describe(target)


def parse_program(data: bytes) -> Any:
    return importlib.import_module(DESC_MODULE).parse_program(data)


def text_of(target: Any, with_details: bool = False) -> str:
    return importlib.import_module(TEXT_MODULE).text_of(target, with_details)
