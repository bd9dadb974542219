"""FLAGS_check_nan_inf: stop at the first op whose result is not finite."""

from __future__ import annotations

from collections.abc import Callable

import jax
import numpy as np

from ..graph.inference import op_error
from ..ir import Instruction
from ..values import Ragged, SelectedRows, Value, is_floating
from .evaluation import Env, plain
from .runner import observers


def _real(value: Value) -> Value:
    """The value without its padding, which may hold anything."""
    value = plain(value)
    return np.asarray(value.data)[: int(value.rows)] if isinstance(value, Ragged) else value


def _fault(value: Value) -> str | None:
    """How many of a value's numbers are not finite, in words, or None if all are."""
    if isinstance(value, SelectedRows):
        value = np.asarray(value.values)[np.asarray(value.rows) < value.height]
    if not isinstance(value, np.ndarray | jax.Array) or not is_floating(value.dtype):
        return None
    array = np.asarray(value)
    if np.isfinite(array).all():
        return None
    return f"{np.isnan(array).sum()} NaN and {np.isinf(array).sum()} Inf among {array.size} numbers"


def _observe(instruction: Instruction, env: Env, run: Callable[..., None]) -> None:
    run()
    fault = next(filter(None, (_fault(_real(env[v])) for v in instruction.outputs)), None)
    if fault is None:
        return
    if instruction.computation.has_body and not instruction.host:
        run(driven=True)  # so that the body's own ops are checked
    inputs = [(n, _real(env[v])) for n, v in zip(instruction.input_names, instruction.inputs)]
    tainted = [name for name, value in inputs if _fault(value)]
    source = f"; its input {tainted[0]!r} was not finite either" if tainted else ""
    reason = f"FLAGS_check_nan_inf found {fault} in its output{source}"
    raise op_error(instruction.op_type, instruction.origin, inputs, reason)


def check_nan_inf(wanted: bool) -> None:
    """Turn the check on or off. While it is on, programs run op by op."""
    if wanted and _observe not in observers:
        observers.append(_observe)
    elif not wanted and _observe in observers:
        observers.remove(_observe)
