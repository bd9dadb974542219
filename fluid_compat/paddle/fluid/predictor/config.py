"""A predictor's settings. Most choose among Paddle's engines, and XLA replaces them all."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from fluid_compat.errors import UnsupportedError, located, user_origin
from fluid_compat.graph.enums import CoreEnum

# Each getter's first value, and the method that sets it (with no argument, to True).
_SETTINGS = {
    "cpu_math_library_num_threads": (1, "set_cpu_math_library_num_threads"),
    "glog_info_disabled": (False, "disable_glog_info"),
    "ir_optim": (True, "switch_ir_optim"),
    "mkldnn_enabled": (False, "enable_mkldnn"),
    "specify_input_name": (False, "switch_specify_input_names"),
    "use_feed_fetch_ops_enabled": (True, "switch_use_feed_fetch_ops"),
    "model_dir": ("", None),
    "prog_file": ("", "set_prog_file"),
    "params_file": ("", "set_params_file"),
    "use_gpu": (False, None),
    "gpu_device_id": (0, None),
    "memory_pool_init_size_mb": (100, None),
    "fraction_of_gpu_memory_for_pool": (0.0, None),
    "tensorrt_engine_enabled": (False, None),
    "lite_engine_enabled": (False, None),
}
_WITHOUT_EFFECT = """disable_mkldnn enable_glog_info enable_memory_optim
    enable_new_executor enable_profile set_mkldnn_cache_capacity set_mkldnn_op set_optim_cache_dir
    set_trt_dynamic_shape_info switch_ir_debug"""
_REFUSED = """enable_lite_engine enable_mkldnn_bfloat16 enable_mkldnn_int8 enable_quantizer
    enable_xpu quantizer_config"""


def _refuse(what: str) -> None:
    message = f"{what} is not supported: the predictor computes in the model's own precision"
    raise UnsupportedError(located(message, user_origin()))


class Precision(CoreEnum):
    """The precisions that an engine can be asked for."""

    Float32 = 0
    Int8 = 1
    Half = 2


class PassBuilder:
    """The names of graph passes, none at first. XLA optimises the model, so none of them runs."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def all_passes(self) -> list[str]:
        return list(self._names)

    def set_passes(self, names: Iterable[str]) -> None:
        self._names = list(names)

    def append_pass(self, name: str) -> None:
        self._names.append(name)

    def insert_pass(self, index: int, name: str) -> None:
        self._names.insert(index, name)

    def delete_pass(self, name: str) -> None:
        self._names = [other for other in self._names if other != name]

    def turn_on_debug(self) -> None:
        """Paddle drew the graph after each pass. There is nothing to draw."""


class AnalysisConfig:
    """Where a model is and where it runs: give a folder, two files, or another config."""

    Precision = Precision
    Float32, Int8, Half = Precision.Float32, Precision.Int8, Precision.Half

    def __init__(self, *model: Any) -> None:
        self._values: dict[str, Any] = {name: first for name, (first, _) in _SETTINGS.items()}
        self._buffers: tuple[bytes, bytes] | None = None
        self._passes = PassBuilder()
        if model and isinstance(model[0], AnalysisConfig):
            self._values, self._buffers = dict(model[0]._values), model[0]._buffers
        elif model:
            self.set_model(*model)

    def set_model(self, model: Any, params: Any = None) -> None:
        """Name the model's folder, or its program file and its combined weights."""
        if params is None:
            self._values.update(model_dir=os.fspath(model))
        else:
            self._values.update(prog_file=os.fspath(model), params_file=os.fspath(params))

    def set_model_buffer(self, model: bytes, model_size: int, params: bytes, size: int) -> None:
        """Give the contents of the two files instead of their paths."""
        self._buffers = bytes(model[:model_size]), bytes(params[:size])

    def model_from_memory(self) -> bool:
        """Whether `set_model_buffer` gave the model."""
        return self._buffers is not None

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int, device_id: int = 0, precision_mode: int = 0
    ) -> None:
        """Run on a GPU."""
        self._require_float32(precision_mode)
        self._values.update(use_gpu=True, gpu_device_id=device_id)
        self._values.update(memory_pool_init_size_mb=memory_pool_init_size_mb)

    def disable_gpu(self) -> None:
        """Run on the CPU."""
        self._values.update(use_gpu=False)

    def enable_tensorrt_engine(
        self,
        workspace_size: int = 1 << 20,
        max_batch_size: int = 1,
        min_subgraph_size: int = 3,
        precision_mode: int = 0,
        use_static: bool = False,
        use_calib_mode: bool = True,
    ) -> None:
        """Accepted for float32, and XLA runs the model as always. A CPU config ignores it."""
        if self._values["use_gpu"]:
            self._require_float32(precision_mode)

    def _require_float32(self, precision_mode: int) -> None:
        if precision_mode != Precision.Float32:
            _refuse(f"precision_mode={Precision(precision_mode).name}")

    def pass_builder(self) -> PassBuilder:
        """The list of graph passes."""
        return self._passes

    def delete_pass(self, name: str) -> None:
        """Take a pass off that list."""
        self._passes.delete_pass(name)

    def to_native_config(self) -> "NativeConfig":
        """The same settings as a NativeConfig."""
        names = "model_dir prog_file params_file use_gpu gpu_device_id specify_input_name"
        return NativeConfig(*(self._values[name] for name in names.split()))


def _add_accessors(name: str, setter: str | None) -> None:
    setattr(AnalysisConfig, name, lambda self: self._values[name])
    if setter:
        setattr(AnalysisConfig, setter, lambda self, x=True: self._values.update({name: x}))


for _name, (_, _setter) in _SETTINGS.items():
    _add_accessors(_name, _setter)
for _name in _WITHOUT_EFFECT.split():
    setattr(AnalysisConfig, _name, lambda self, *args, **options: None)
for _name in _REFUSED.split():
    setattr(AnalysisConfig, _name, lambda self, *args, _what=_name, **options: _refuse(_what))


@dataclass
class NativeConfig:
    """The older form of a predictor's settings."""

    model_dir: str = ""
    prog_file: str = ""
    param_file: str = ""
    use_gpu: bool = False
    device: int = 0
    specify_input_name: bool = False
    fraction_of_gpu_memory: float = -1.0
    _threads: int = 1

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        """Remembered only: XLA chooses its own threads."""
        self._threads = count

    def cpu_math_library_num_threads(self) -> int:
        """The number that was set."""
        return self._threads
