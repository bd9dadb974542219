"""Paddle 2.x's names for building and running programs. Most are Fluid's own objects."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

from ...graph import (
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
)
from .._missing import missing_name
from ..tensor.mode import dtype_or_default

# Each name is looked up on first use, so that the file formats load only when they are needed.
_HOMES = {
    "..fluid": (
        *("BuildStrategy", "CompiledProgram", "ExecutionStrategy", "Executor", "ParallelExecutor"),
        *("WeightNormParamAttr", "cpu_places", "cuda_places", "device_guard", "global_scope"),
        *("gradients", "name_scope", "scope_guard"),
    ),
    "..fluid.backward": ("append_backward",),
    "..fluid.optimizer": ("ExponentialMovingAverage",),
    "..fluid.layers": (
        *("Print", "accuracy", "auc", "create_global_var", "create_parameter", "py_func"),
    ),
}


def data(name: str, shape: Sequence[int | None], dtype: Any = None, lod_level: int = 0) -> Variable:
    """An input of the program. None or -1 stands for a size that may vary."""
    declare = importlib.import_module("..fluid", __name__).data
    return declare(name, list(shape) or [1], dtype_or_default(dtype).name, lod_level)


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        home = next((module for module, held in _HOMES.items() if name in held), ".io")
        module = importlib.import_module(home, __name__)
        if name == "io" or home != ".io" or name in getattr(module, "__all__", dir(module)):
            return module if name == "io" else getattr(module, name)
    raise missing_name(__name__, name)
