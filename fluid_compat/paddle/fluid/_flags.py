"""Paddle's FLAGS_ settings. Most tune its allocator and libraries, and are only kept."""

from __future__ import annotations

import os
from typing import Any

from ...errors import located, suggestion, user_origin
from ...runtime import cuda
from ...runtime.nan_check import check_nan_inf

_DEFAULTS = {
    "allocator_strategy": "auto_growth",
    "benchmark": False,
    "check_nan_inf": False,
    "conv_workspace_size_limit": 512,
    "cpu_deterministic": False,
    "cudnn_batchnorm_spatial_persistent": False,
    "cudnn_deterministic": False,
    "cudnn_exhaustive_search": False,
    "eager_delete_tensor_gb": 0.0,
    "enable_cublas_tensor_op_math": False,
    "enable_parallel_graph": False,
    "enable_rpc_profiler": False,
    "fast_eager_deletion_mode": True,
    "fraction_of_cpu_memory_to_use": 1.0,
    "fraction_of_cuda_pinned_memory_to_use": 0.5,
    "fraction_of_gpu_memory_to_use": 0.92,
    "fuse_parameter_groups_size": 1,
    "fuse_parameter_memory_size": -1.0,
    "gpu_memory_limit_mb": 0,
    "init_allocated_mem": False,
    "initial_cpu_memory_in_mb": 500,
    "initial_gpu_memory_in_mb": 0,
    "inner_op_parallelism": 0,
    "memory_fraction_of_eager_deletion": 1.0,
    "multiple_of_cupti_buffer_size": 1,
    "paddle_num_threads": 1,
    "pe_profile_fname": "",
    "print_sub_graph_dir": "",
    "reader_queue_speed_test_mode": False,
    "reallocate_gpu_memory_in_mb": 0,
    "selected_gpus": "",
    "sync_nccl_allreduce": True,
    "tracer_profile_fname": "xxgperf",
    "use_mkldnn": False,
    "use_pinned_memory": True,
    "use_system_allocator": False,
}
_STRATEGY, _FRACTION = "FLAGS_allocator_strategy", "FLAGS_fraction_of_gpu_memory_to_use"
_STRATEGIES = ("auto_growth", "naive_best_fit", "thread_local", "legacy")
_HONOURED = (
    "FLAGS_check_nan_inf",
    "FLAGS_cpu_deterministic",
    "FLAGS_cudnn_deterministic",
    _STRATEGY,
    _FRACTION,
)
_TRUTH = dict.fromkeys(["1", "t", "true", "y", "yes"], True)
_TRUTH |= dict.fromkeys(["0", "f", "false", "n", "no"], False)


class Flags:
    """The settings by name, as `core.globals()` gives them. The environment sets them first."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {f"FLAGS_{n}": value for n, value in _DEFAULTS.items()}
        for name in filter(os.environ.get, self._values):
            try:
                self[name] = os.environ[name]
            except ValueError:  # a setting with no effect must not stop the import
                if name in _HONOURED:
                    raise
        self._apply_to_cuda()

    def _apply_to_cuda(self) -> None:
        cuda.is_deterministic = self["FLAGS_cudnn_deterministic"] or self["FLAGS_cpu_deterministic"]
        cuda.allocate_as(self[_STRATEGY], self[_FRACTION])

    def keys(self) -> list[str]:
        return list(self._values)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    is_public = __contains__

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            message = f"there is no flag {name!r}.{suggestion(str(name), self._values)}"
            raise ValueError(located(message, user_origin()))
        return self._values[name]

    def __setitem__(self, name: str, value: Any) -> None:
        kind = type(self[name])
        try:
            value = _TRUTH[str(value).lower()] if kind is bool else kind(value)
        except (KeyError, TypeError, ValueError):
            message = f"{name} takes a value of type {kind.__name__}, not {value!r}"
            raise ValueError(located(message, user_origin())) from None
        if name == _STRATEGY and value not in _STRATEGIES:
            message = f"{name} must be one of {', '.join(_STRATEGIES)}, not {value!r}"
            raise ValueError(located(message, user_origin()))
        if name == _FRACTION and not 0 <= value <= 1:
            raise ValueError(located(f"{name} must be from 0 to 1, not {value}", user_origin()))
        self._values[name] = value
        if name == "FLAGS_check_nan_inf":
            check_nan_inf(value)
        elif name in _HONOURED:
            self._apply_to_cuda()


settings = Flags()


def set_flags(flags: dict[str, Any]) -> None:
    """Change FLAGS_ settings. Those for GPU memory count only until the GPU is first used."""
    if not isinstance(flags, dict):
        raise TypeError(located(f"set_flags takes a dict, not {flags!r:.60}", user_origin()))
    for name, value in flags.items():
        settings[name] = value


def get_flags(flags: Any) -> dict[str, Any]:
    """The values of one FLAGS_ setting or a list of them, by name."""
    if not isinstance(flags, str | list | tuple):
        message = f"get_flags takes a name or a list of names, not {flags!r:.60}"
        raise TypeError(located(message, user_origin()))
    return {name: settings[name] for name in ([flags] if isinstance(flags, str) else flags)}
