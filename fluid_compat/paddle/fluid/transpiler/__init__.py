"""Transpilers mark a program as part of a job. The Executor then exchanges its gradients."""

from ..memory_optimization import memory_optimize, release_memory
from . import collective, details, distribute_transpiler, geo_sgd_transpiler, ps_dispatcher
from .distribute_transpiler import DistributeTranspiler, DistributeTranspilerConfig
from .ps_dispatcher import HashName, RoundRobin

__all__ = [
    "DistributeTranspiler",
    "DistributeTranspilerConfig",
    "HashName",
    "RoundRobin",
    "memory_optimize",
    "release_memory",
]
