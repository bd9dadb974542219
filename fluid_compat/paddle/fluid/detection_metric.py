"""The one metric of `fluid.metrics` that adds up inside the program."""

from __future__ import annotations

from typing import Any

from ...graph import Program, Variable, names, program_guard
from . import layers
from .initializer import Constant
from .layer_helper import LayerHelper
from .layers._arguments import unpassed


class DetectionMAP:
    """The mean average precision of each batch, and of all batches since `reset`."""

    def __init__(
        self,
        input: Variable,
        gt_label: Variable,
        gt_box: Variable,
        gt_difficult: Variable | None = None,
        class_num: int | None = None,
        background_label: int = unpassed(0),
        overlap_threshold: float = 0.5,
        evaluate_difficult: bool = True,
        ap_version: str = "integral",
    ) -> None:
        self.helper = LayerHelper("map_eval")
        marks = [gt_label] if gt_difficult is None else [gt_label, gt_difficult]
        truth = layers.concat([*(layers.cast(mark, gt_box.dtype) for mark in marks), gt_box], 1)
        given = input, truth, class_num, background_label, overlap_threshold, evaluate_difficult
        self.cur_map = layers.detection_map(*given, ap_version=ap_version)
        totals = [
            self._create_state("accum_pos_count", "int32", [class_num, 1]),
            self._create_state("accum_true_pos", "float32", [-1, 2]),
            self._create_state("accum_false_pos", "float32", [-1, 2]),
        ]
        self.has_state = self._create_flag()
        self.helper.set_variable_initializer(self.has_state, Constant(0))
        self.accum_map = layers.detection_map(*given, self.has_state, totals, totals, ap_version)
        layers.fill_constant([1], "int32", 1, out=self.has_state)

    def _create_state(self, suffix: str, dtype: Any, shape: Any) -> Variable:
        name = f"{names.generate(self.helper.name)}_{suffix}"
        return self.helper.create_variable(name=name, persistable=True, dtype=dtype, shape=shape)

    def _create_flag(self) -> Variable:
        return self._create_state("has_state", "int32", [1])

    def get_map_var(self) -> tuple[Variable, Variable]:
        """The variables to fetch: this batch's value, and the running one."""
        return self.cur_map, self.accum_map

    def reset(self, executor: Any, reset_program: Program | None = None) -> None:
        """Forget the batches so far."""
        program = reset_program or Program()
        with program_guard(program):
            flag = program.current_block()._clone_variable(self.has_state)
            layers.fill_constant([1], "int32", 0, out=flag)
        executor.run(program)
