"""Paddle 1.8.5's static-graph API."""

from .._missing import lazy_attributes
from . import backward, core, framework, initializer, layers, unique_name
from .backward import gradients
from .compiler import BuildStrategy, CompiledProgram, ExecutionStrategy
from .core import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    LoDTensor,
    LoDTensorArray,
    Scope,
    XPUPlace,
    _Scope,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from .data_feed_desc import DataFeedDesc
from .data_feeder import DataFeeder
from .dataset import DatasetFactory, InMemoryDataset, QueueDataset
from .dygraph.base import disable_dygraph, disable_imperative, enable_dygraph, enable_imperative
from .dygraph.checkpoint import load_dygraph, save_dygraph
from .dygraph.layers import Layer
from .dygraph.nn import *
from .executor import Executor, global_scope, scope_guard
from .framework import (
    ComplexVariable,
    Program,
    Variable,
    cpu_places,
    cuda_pinned_places,
    cuda_places,
    default_main_program,
    default_startup_program,
    device_guard,
    get_flags,
    in_dygraph_mode,
    is_compiled_with_cuda,
    load_op_library,
    name_scope,
    program_guard,
    require_version,
    set_flags,
)
from .incubate import data_generator, fleet
from .input import data, embedding, one_hot
from .io import load, load_program_state, save, set_program_state
from .lod_tensor import create_lod_tensor, create_random_int_lodtensor
from .memory_optimization import memory_optimize, release_memory
from .parallel_executor import ParallelExecutor
from .param_attr import ParamAttr, WeightNormParamAttr
from .transpiler import DistributeTranspiler, DistributeTranspilerConfig

Tensor = LoDTensor
__getattr__ = lazy_attributes(__name__)
