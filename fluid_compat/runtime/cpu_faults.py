"""Faults of Paddle's CPU kernels, which give wrong gradients.

On a CPUPlace we repeat them, and say so, because that is what makes old results repeat.
"""

from __future__ import annotations

import os
from contextvars import ContextVar
from typing import Any

from ..errors import warn_once
from ..graph import Operator
from ..values import VarType
from .places import CUDAPlace, Place

ADVICE = "On CPUPlace this does too. For the right gradient, set FLUID_COMPAT_CPU_FAULTS=0."
# Whether the program that is being lowered repeats them.
repeated: ContextVar[bool] = ContextVar("cpu_faults", default=False)


def wanted_on(place: Place) -> bool:
    return not isinstance(place, CUDAPlace) and os.environ.get("FLUID_COMPAT_CPU_FAULTS") != "0"


def _fault_in(op: Operator) -> str | None:
    find = op.block._var_recursive
    if (
        op.type in ("momentum", "rmsprop")
        and find(op.input("Grad")[0]).type == VarType.SELECTED_ROWS
    ):
        return f"Paddle's CPU {op.type} misses rows of a sparse gradient when no id repeats."
    if op.type in ("lstm", "lstmp") and not op.attrs.get("cell_clip"):
        weight, top = find(op.input("Weight")[0]), op.block.program.global_block()
        trains = any(other.type.endswith("_grad") for other in top.ops)
        if trains and weight.dtype == VarType.FP32 and weight.shape[1] % 32 == 0:
            return "Paddle's CPU LSTM trains only its output gate when its size divides by 8."
    return None


def attrs_for(op: Operator) -> dict[str, Any]:
    """The attribute that turns an op's fault on, if it has one here."""
    fault = _fault_in(op) if repeated.get() else None
    if fault is None:
        return {}
    warn_once(f"{fault} {ADVICE}")
    return {"cpu_fault": True}
