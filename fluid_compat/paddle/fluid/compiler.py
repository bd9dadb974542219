"""CompiledProgram and its options. Every program is compiled here, so it mostly names devices."""

from __future__ import annotations

import enum
from typing import Any

from ...errors import FeedError, UnsupportedError, located, user_origin
from ...graph import Program
from ...runtime import CUDAPlace, Scope
from ...runtime.places import Place
from .framework import cpu_places, cuda_places

__all__ = ["BuildStrategy", "CompiledProgram", "ExecutionStrategy"]


class ExecutionStrategy:
    """How Paddle's executor used threads and memory. None of it changes a result."""

    def __init__(self) -> None:
        self.num_threads = 0
        self.use_cuda = True
        self.allow_op_delay = False
        self.num_iteration_per_drop_scope = 100
        self.num_iteration_per_run = 1
        self.use_experimental_executor = False
        self.use_thread_barrier = False


class BuildStrategy:
    """Graph passes, which XLA chooses for itself, and how devices combine their gradients."""

    class ReduceStrategy(enum.Enum):
        AllReduce = 0
        Reduce = 1

    class GradientScaleStrategy(enum.Enum):
        CoeffNumDevice = 0
        One = 1
        Customized = 2

    def __init__(self) -> None:
        self.reduce_strategy = self.ReduceStrategy.AllReduce
        self.gradient_scale_strategy = self.GradientScaleStrategy.CoeffNumDevice
        self.sync_batch_norm = False
        self.num_trainers, self.trainer_id, self.nccl_comm_num = 1, 0, 1
        self.trainers_endpoints: list[str] = []
        self.debug_graphviz_path = ""
        self.enable_inplace = self.remove_unnecessary_lock = True
        self.enable_backward_optimizer_op_deps = True
        self.enable_sequential_execution = self.enable_auto_fusion = False
        self.fuse_elewise_add_act_ops = self.fuse_bn_act_ops = False
        self.fuse_relu_depthwise_conv = self.fuse_broadcast_ops = False
        self.fuse_all_optimizer_ops = self.cache_runtime_context = False
        self.is_distribution = self.async_mode = self.use_hierarchical_allreduce = False
        self.hierarchical_allreduce_inter_nranks = 0
        self.memory_optimize: bool | None = None
        self.fuse_all_reduce_ops: bool | None = None


class CompiledProgram:
    """A program with its devices and strategies."""

    def __init__(self, program_or_graph: Program, build_strategy: Any = None) -> None:
        if not isinstance(program_or_graph, Program):
            raise TypeError(f"CompiledProgram takes a Program, not {program_or_graph!r:.60}")
        self._program = program_or_graph
        self._build_strategy = build_strategy or BuildStrategy()
        self._exec_strategy = ExecutionStrategy()
        self._is_data_parallel = False
        self._loss_name: str | None = None
        self._share_vars_from: CompiledProgram | None = None
        self._places: list[Place] | None = None
        self._scope: Scope | None = None

    def with_data_parallel(
        self,
        loss_name: str | None = None,
        build_strategy: BuildStrategy | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        share_vars_from: CompiledProgram | None = None,
        places: Any = None,
    ) -> CompiledProgram:
        """Run on each of `places`, by default those of `cpu_places` or `cuda_places`."""
        if self._is_data_parallel:
            raise ValueError("with_data_parallel was already called on this CompiledProgram")
        self._is_data_parallel, self._loss_name = True, loss_name
        self._build_strategy = build_strategy or self._build_strategy
        self._exec_strategy = exec_strategy or self._exec_strategy
        self._share_vars_from = share_vars_from
        if places is not None:
            self._places = list(places) if isinstance(places, list | tuple) else [places]
        return self

    def _refuse_what_one_device_cannot_do(self, places: list[Place]) -> None:
        strategy = self._build_strategy
        refused = {
            f"{len(places)} places (set CPU_NUM=1, or pass one place)": len(places) > 1,
            f"num_trainers={strategy.num_trainers}": strategy.num_trainers > 1,
            "num_iteration_per_run above 1": self._exec_strategy.num_iteration_per_run > 1,
        }
        for what, asked in refused.items():
            if asked:
                message = f"data parallelism runs on one device, but this program has {what}"
                raise UnsupportedError(located(message, user_origin()))

    def _with_fed_loss_gradient(self) -> Program:
        """The program of GradientScaleStrategy.Customized, where the user feeds `loss@GRAD`."""
        if "fed loss gradient" not in self._program.derived:
            twin = self._program.derived["fed loss gradient"] = self._program.clone()
            block = twin.global_block()
            seed = block.var(f"{self._loss_name}@GRAD")
            block._remove_op(block.ops.index(seed.op))  # type: ignore[arg-type]
            seed.op = None
        return self._program.derived["fed loss gradient"]

    def _on_one_device(self, feed: Any, scope: Scope, place: Place) -> tuple[Any, ...]:
        """The program, feed, Scope and place of one run."""
        if not self._is_data_parallel:
            return self._program, feed, scope, place
        if self._places is None:
            self._places = list(cuda_places() if isinstance(place, CUDAPlace) else cpu_places())
        self._refuse_what_one_device_cannot_do(self._places)
        if isinstance(feed, list | tuple):
            if len(feed) != 1:
                message = f"a list of feeds has one per place: 1 here, not {len(feed)}"
                raise FeedError(located(message, user_origin()))
            (feed,) = feed
        self._scope = (self._share_vars_from and self._share_vars_from._scope) or scope
        scaling = self._build_strategy.gradient_scale_strategy
        customized = self._loss_name and scaling == BuildStrategy.GradientScaleStrategy.Customized
        program = self._with_fed_loss_gradient() if customized else self._program
        return program, feed, self._scope, self._places[0]
