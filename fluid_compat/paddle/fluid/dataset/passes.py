"""One pass of a program over a data set."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ....errors import warn_once
from ....graph import Program, Variable
from ....runtime import Scope
from ....runtime.parallel.gradients import trains
from ....runtime.parallel.job import finish_pass
from ..layers._arguments import invalid
from .base import DatasetBase

_DEBUG_PERIOD = 100


class FetchHandler:
    """A subclass's `handler` gets the variables of `var_dict` every `period_secs` of a pass."""

    def __init__(
        self, var_dict: Mapping[str, Variable] | None = None, period_secs: float = 60
    ) -> None:
        if var_dict is None:
            raise invalid("a FetchHandler needs a dict of persistable variables")
        self.var_dict, self.period_secs = var_dict, period_secs

    def handler(self, res_dict: dict[str, Any]) -> None:
        """Prints the first row of each."""
        for key, value in res_dict.items():
            if value is not None:
                print(f"{key}[0]: {value[0]}")


def _held(scope: Scope, var: Variable | None) -> np.ndarray | None:
    found = None if var is None else scope.find_var(var.name)
    return np.array(found.get_tensor()) if found and found.is_initialized() else None


def run_pass(
    step: Callable[[dict[str, Any]], list[Any]],
    program: Program,
    dataset: Any,
    scope: Scope,
    thread: int,
    debug: bool,
    labels: Sequence[str],
    print_period: int,
    fetch_handler: FetchHandler | None,
) -> None:
    """Call `step` with each batch, and print what it returns under `labels` now and then."""
    if not isinstance(dataset, DatasetBase):
        message = f"dataset takes what fluid.DatasetFactory makes, not {dataset!r:.60}"
        raise invalid(message, RuntimeError)
    if print_period < 1:
        raise invalid(f"print_period must be at least 1, not {print_period}")
    has_var, in_steps = program.global_block().has_var, 0.0
    start = handled = time.monotonic()
    count = 0
    batches: Any = dataset._batches(thread if thread > 0 else dataset.thread_num)
    with contextlib.closing(batches):
        for count, feed in enumerate(batches, 1):
            before = time.monotonic()
            results = step({name: tensor for name, tensor in feed.items() if has_var(name)})
            now = time.monotonic()
            in_steps += now - before
            if labels and count % print_period == 0:
                shown = (f"{label} {np.array(result)}" for label, result in zip(labels, results))
                print(f"batch {count}:", *shown, sep="  ", flush=True)
            if debug and count % _DEBUG_PERIOD == 0:
                reading = now - start - in_steps
                print(f"batch {count}: {in_steps:.2f} s in steps, {reading:.2f} s waiting for data")
            if fetch_handler is not None and now - handled >= fetch_handler.period_secs:
                handled, chosen = now, fetch_handler.var_dict
                fetch_handler.handler({key: _held(scope, var) for key, var in chosen.items()})
    if trains(program):
        finish_pass()
    if not count:
        warn_once("the data set has no lines, so this pass ran no step; see its files.")
