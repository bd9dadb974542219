"""CompiledProgram and its options. Every program is compiled here, so it mostly names devices."""

from __future__ import annotations

from typing import Any

from ...errors import located, user_origin
from ...graph import Program, as_list
from ...graph.enums import CoreEnum
from ...runtime import CUDAPlace, Scope
from ...runtime.parallel.gradients import Scaling, trains
from ...runtime.parallel.replicas import Replicas
from ...runtime.parallel.team import Mark, Team, mark_of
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

    class ReduceStrategy(CoreEnum):
        AllReduce = 0
        Reduce = 1

    class GradientScaleStrategy(CoreEnum):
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
        self.mkldnn_enabled_op_types: set[str] = set()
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
        self._replicas: Replicas | None = None
        self._copies: dict[str, Any] = {}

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
            self._places = as_list(places)
        return self

    def _join_trainers(self) -> None:
        """`num_trainers` asks for a job, even if the script has not transpiled the program."""
        strategy = self._build_strategy
        if strategy.num_trainers > 1 and mark_of(self._program) is None:
            endpoints = strategy.trainers_endpoints or Team.from_environment().endpoints
            if len(endpoints) != strategy.num_trainers:
                message = (
                    f"num_trainers is {strategy.num_trainers}, but {len(endpoints)} endpoints are "
                    "known. Set PADDLE_TRAINER_ENDPOINTS, or transpile the program in nccl2 mode."
                )
                raise ValueError(located(message, user_origin()))
            Mark(Team.of_workers(strategy.trainer_id, endpoints)).put_on(self._program)

    def _replicas_on(self, place: Place) -> Replicas:
        """Its places and strategy, which are fixed by its first run."""
        if self._replicas is None:
            strategy, shared = self._build_strategy, self._share_vars_from
            default = cuda_places if isinstance(place, CUDAPlace) else cpu_places
            places = self._places = self._places or list(default())
            if not places or not all(isinstance(each, Place) for each in places):
                message = f"data parallelism takes one place or more, not {places!r:.80}"
                raise ValueError(located(message, user_origin()))
            if self._loss_name is None and len(places) > 1 and trains(self._program):
                message = "a program with gradients needs a loss_name for data parallelism"
                raise ValueError(located(message, user_origin()))
            self._join_trainers()
            asked = Scaling(strategy.gradient_scale_strategy.value)
            scaling = asked if self._loss_name else Scaling.CoeffNumDevice
            copies = self._copies if shared is None else shared._copies
            self._replicas = Replicas(tuple(places), scaling, strategy.sync_batch_norm, copies)
        return self._replicas

    def _scope_for(self, given: Scope) -> Scope:
        self._scope = (self._share_vars_from and self._share_vars_from._scope) or given
        return self._scope
