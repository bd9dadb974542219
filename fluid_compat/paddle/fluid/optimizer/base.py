"""What all optimizers do: backward, clipping, decay, learning rates and accumulators."""

from __future__ import annotations

import collections
from typing import Any

from ....graph import Block, Operator, Program, Variable, default_main_program, program_guard
from ....graph.names import generate, name_scope
from ....values import VarType
from ..backward import append_backward
from ..clip import GradientClipBase, append_gradient_clip_ops, error_clip_callback
from ..initializer import Constant
from ..layer_helper import LayerHelper
from ..layers.variables import create_global_var
from ..regularizer import append_regularization_ops

__all__ = ["Optimizer"]
Pairs = list[tuple[Any, Any]]


class Optimizer:
    """The base class. A subclass gives `_create_accumulators` and `_append_optimize_op`."""

    def __init__(
        self,
        learning_rate: float | Variable,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(learning_rate, Variable) and not hasattr(learning_rate, "__float__"):
            raise TypeError(f"learning_rate is a number or a Variable, not {learning_rate!r}")
        if grad_clip is not None and not isinstance(grad_clip, GradientClipBase):
            raise TypeError(f"grad_clip takes a clip from fluid.clip, not {grad_clip!r}")
        self._learning_rate, self._parameter_list = learning_rate, parameter_list
        self.regularization, self._grad_clip, self._name = regularization, grad_clip, name
        self._dtype: VarType | None = None
        self._learning_rate_map: dict[Program, Variable] = {}
        if isinstance(learning_rate, Variable):
            self._learning_rate_map[default_main_program()] = learning_rate
        self._accumulators: dict[str, dict[str, Variable]] = collections.defaultdict(dict)
        self._opti_name_list: list[str] = []
        self.helper: Any = None

    def get_opti_var_name_list(self) -> list[str]:
        return self._opti_name_list

    def _global_learning_rate(self, program: Program | None = None) -> Any:
        return self._learning_rate_map.get(program or default_main_program())

    def _create_global_learning_rate(self) -> None:
        if self._global_learning_rate() is not None:
            return
        rate, program = self._learning_rate, default_main_program()
        if not isinstance(rate, Variable):
            dtype = VarType.FP64 if self._dtype == VarType.FP64 else VarType.FP32
            rate = create_global_var([1], rate, dtype, True, name=generate("learning_rate"))
        elif not program.global_block().has_var(rate.name):
            raise ValueError("the learning rate belongs to another Program; make it in this one")
        self._learning_rate_map[program] = rate

    def _create_param_lr(self, param_and_grad: Any) -> Variable:
        factor = param_and_grad[0].optimize_attr["learning_rate"]
        if isinstance(factor, Variable):
            return factor
        if factor == 1.0:
            return self._global_learning_rate()
        guard = default_main_program()._lr_schedule_guard(is_with_opt=True)
        with guard, name_scope("scale_with_param_lr"):
            return self._global_learning_rate() * factor

    def _accumulator_key(self, name: str) -> str:
        return f"{self._name}_{name}" if self._name is not None else name

    def _add_accumulator(
        self,
        name: str,
        param: Variable,
        dtype: Any = None,
        fill_value: float = 0.0,
        shape: Any = None,
        type: VarType | None = None,
        device: str | None = None,
    ) -> Variable:
        key = self._accumulator_key(name)
        if param.name in self._accumulators[key]:
            raise ValueError(f"this optimizer already trains {param.name!r}; make another one")
        var = self.helper.create_global_variable(
            name=generate(f"{param.name}_{key}"),
            persistable=True,
            dtype=dtype or param.dtype,
            shape=shape or param.shape,
            belong_to_optimizer=True,
        )
        self.helper.set_variable_initializer(var, Constant(float(fill_value)))
        self._opti_name_list.append(var.name)
        self._accumulators[key][param.name] = var
        return var

    def _get_accumulator(self, name: str, param: Variable) -> Variable:
        return self._accumulators[self._accumulator_key(name)][param.name]

    def _create_accumulators(self, block: Block, parameters: list[Variable]) -> None:
        """Add the state that is kept for each parameter. Plain SGD has none."""

    def _append_optimize_op(self, block: Block, param_and_grad: Any) -> Operator:
        raise NotImplementedError

    def _finish_update(self, block: Block, parameters_and_grads: Pairs) -> None:
        """Append what must run after all the updates. Most optimizers have nothing."""

    def _create_optimization_pass(self, parameters_and_grads: Pairs) -> list[Operator]:
        program = default_main_program()
        block, self.helper = program.current_block(), LayerHelper(type(self).__name__)
        start = len(block.ops)
        trained = [(p, grad) for p, grad in parameters_and_grads if p.trainable]
        self._create_accumulators(block, [parameter for parameter, _ in trained])
        self._create_global_learning_rate()
        for pair in trained:
            if pair[1] is not None:
                with program._optimized_guard(pair), name_scope("optimizer"):
                    self._append_optimize_op(block, pair)
        self._finish_update(block, parameters_and_grads)
        return block.ops[start:]

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
        callbacks: Any = None,
    ) -> Pairs:
        """The first half of `minimize`: append the gradients, and return them by parameter."""
        if not isinstance(loss, Variable):
            raise TypeError(f"the loss must be a Variable, not {loss!r:.60}")
        self._dtype = loss.dtype
        chosen = parameter_list or self._parameter_list
        with program_guard(loss.block.program, startup_program):
            return append_backward(loss, chosen, no_grad_set, callbacks or [error_clip_callback])

    def apply_gradients(self, params_grads: Pairs) -> list[Operator]:
        """The second half of `minimize`: clip, add weight decay, and append the updates."""
        pairs = sorted(params_grads, key=lambda pair: pair[0].name)
        pairs = (self._grad_clip or append_gradient_clip_ops)(pairs)
        return self._create_optimization_pass(append_regularization_ops(pairs, self.regularization))

    def apply_optimize(
        self, loss: Variable, startup_program: Program | None, params_grads: Pairs
    ) -> list[Operator]:
        """`apply_gradients`, in the loss's program."""
        with program_guard(loss.block.program, startup_program):
            return self.apply_gradients(params_grads)

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
    ) -> tuple[list[Operator], Pairs]:
        """Append the ops that train on this loss. Returns them, and the gradients by parameter."""
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs
