"""What 2.x changed for all optimizers: the arguments' names, and rates that Python schedules."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ...graph import Variable, default_main_program
from ...runtime import Scope, tensor_in
from ...values import numpy_dtype
from .._refusing import DYGRAPH, refuse, refused_function
from ..fluid import global_scope, optimizer
from ..fluid.regularizer import L2Decay
from .lr import LRScheduler


def _put(name: str, dtype: np.dtype, rate: Any, scope: Scope) -> None:
    value = rate() if isinstance(rate, LRScheduler) else rate
    tensor_in(scope, name).set(np.array([value], dtype))


def refuse_if(**options: Any) -> None:
    """Refuse each of these arguments that is switched on."""
    for name in filter(options.get, options):
        refuse(f"the optimizer's {name}", "leave it at its default")


class Optimizer(optimizer.base.Optimizer):
    """The base class of 2.x's optimizers. A number as `weight_decay` is an L2 penalty."""

    def __init__(
        self,
        learning_rate: Any,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        parameters = None if parameters is None else list(parameters)
        if any(not isinstance(each, Variable | str) for each in parameters or ()):
            refuse("Optimizing eager tensors or groups of parameters", DYGRAPH)
        if isinstance(weight_decay, int | float):
            weight_decay = L2Decay(weight_decay)
        self._schedule = learning_rate if isinstance(learning_rate, LRScheduler) else None
        rate = self._schedule() if self._schedule else learning_rate
        # Not super(): a subclass also derives from the Fluid optimizer, for its ops alone.
        optimizer.base.Optimizer.__init__(self, rate, parameters, weight_decay, grad_clip, name)
        self._learning_rate = learning_rate if self._schedule else rate

    def _create_global_learning_rate(self) -> None:
        if self._schedule is None:
            return super()._create_global_learning_rate()
        self._learning_rate = self._schedule()
        super()._create_global_learning_rate()
        self._learning_rate = self._schedule  # type: ignore[assignment]
        rate, extras = self._global_learning_rate(), default_main_program().extras
        update = functools.partial(_put, rate.name, numpy_dtype(rate.dtype), self._schedule)
        extras["before_run"] = {**extras.get("before_run", {}), rate.name: update}

    def get_lr(self) -> Any:
        """The learning rate of the next step."""
        return self._schedule() if self._schedule else self._learning_rate

    def set_lr(self, value: float) -> None:
        """Change a learning rate that is a plain number, in the current Scope too."""
        if not isinstance(self._learning_rate, int | float):
            raise RuntimeError("this optimizer's learning rate is scheduled, and cannot be set")
        self._learning_rate = float(value)
        for rate in self._learning_rate_map.values():
            _put(rate.name, numpy_dtype(rate.dtype), value, global_scope())

    def backward(  # type: ignore[override]
        self,
        loss: Variable,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
        callbacks: Any = None,
        *,
        parameter_list: Any = None,  # as Fluid's wrappers of an optimizer name it
    ) -> Any:
        """The first half of `minimize`: append the gradients, and return them by parameter."""
        chosen = parameters or parameter_list
        return super().backward(loss, startup_program, chosen, no_grad_set, callbacks)

    def minimize(  # type: ignore[override]
        self,
        loss: Variable,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
        *,
        parameter_list: Any = None,
    ) -> Any:
        """Append the ops that train on this loss. Returns them, and the gradients by parameter."""
        return super().minimize(loss, startup_program, parameters or parameter_list, no_grad_set)

    step = refused_function("optimizer.step", DYGRAPH)
    clear_grad = refused_function("optimizer.clear_grad", DYGRAPH)
