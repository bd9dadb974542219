"""Quantization-aware training, as a Compressor's strategy."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from ...... import bugs
from ......graph import Program
from ......runtime import Scope
from ....executor import Executor, scope_guard
from ....ir_graph import Graph, IrGraph
from ..core.strategy import Strategy
from .quantization_pass import (
    ConvertToInt8Pass,
    QuantizationFreezePass,
    QuantizationTransformPass,
    TransformForMobilePass,
)

__all__ = ["QuantizationStrategy"]
_FREEZES_EARLY = "quantization_freezes_early"


class QuantizationStrategy(Strategy):
    """Simulates quantization from `start_epoch`, and freezes and saves after `end_epoch`."""

    def __init__(
        self,
        start_epoch: int = 0,
        end_epoch: int = 0,
        float_model_save_path: Any = None,
        mobile_model_save_path: Any = None,
        int8_model_save_path: Any = None,
        activation_bits: int = 8,
        weight_bits: int = 8,
        activation_quantize_type: str = "abs_max",
        weight_quantize_type: str = "abs_max",
        save_in_nodes: Any = None,
        save_out_nodes: Any = None,
    ) -> None:
        super().__init__(start_epoch, end_epoch)
        self._folders = float_model_save_path, int8_model_save_path, mobile_model_save_path
        self._bits, self._ends = (weight_bits, activation_bits), (save_in_nodes, save_out_nodes)
        self._kinds = activation_quantize_type, weight_quantize_type

    def _simulate(self, context: Any) -> None:
        transform = QuantizationTransformPass(context.scope, None, *self._bits, *self._kinds)
        for wrapper in filter(None, [context.optimize_graph, context.eval_graph]):
            graph = IrGraph(Graph(wrapper.program), for_test=wrapper is context.eval_graph)
            wrapper.program = transform.apply(graph).to_program()

    def restore_from_checkpoint(self, context: Any) -> None:
        if context.epoch_id > self.start_epoch:
            self._simulate(context)

    def on_epoch_begin(self, context: Any) -> None:
        if context.epoch_id == self.start_epoch:
            self._simulate(context)
        if context.epoch_id > self.end_epoch:
            bugs.met(_FREEZES_EARLY)

    def _freeze(self, context: Any, scope: Scope, folders: Sequence[Any]) -> Program:
        """Replace the weights in `scope` with their levels, and save in the given folders."""
        graph = IrGraph(Graph(context.eval_graph.program), for_test=True)
        freeze = QuantizationFreezePass(scope, None, *self._bits, self._kinds[1])
        passes: list[Any] = [freeze, ConvertToInt8Pass(scope, None), TransformForMobilePass()]
        programs = []
        for step, folder in zip(passes, folders):
            programs.append(step.apply(graph).to_program())
            if folder:
                wrapper = dataclasses.replace(context.eval_graph, program=programs[-1])
                with scope_guard(scope):
                    wrapper.save(
                        folder, Executor(context.place), "model", "weights", ends=self._ends
                    )
        return programs[0]

    def on_epoch_end(self, context: Any) -> None:
        if context.epoch_id != self.end_epoch:
            return
        if bugs.is_on(_FREEZES_EARLY):
            context.eval_graph.program = self._freeze(context, context.scope, self._folders)
            return
        copy = context.scope.new_scope()
        for var in context.eval_graph.program.list_vars():
            if var.persistable and (held := context.scope.find_var(var.name)):
                copy.var(var.name).get_tensor().set(held.get_tensor())
        self._freeze(context, copy, self._folders)

    def on_compression_end(self, context: Any) -> None:
        if context.epoch_id >= self.end_epoch and not bugs.is_on(_FREEZES_EARLY):
            context.eval_graph.program = self._freeze(context, context.scope, [None] * 3)
