"""The predictor: a loaded model with a Scope of its own."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fluid_compat.errors import FeedError, located, user_origin
from fluid_compat.graph.dataflow import writes
from fluid_compat.paddle.fluid.predictor.config import AnalysisConfig, NativeConfig
from fluid_compat.paddle.fluid.predictor.tensors import PaddleTensor, ZeroCopyTensor
from fluid_compat.runtime import CPUPlace, CUDAPlace, LoDTensor, Scope, run_program
from fluid_compat.runtime.cuda import reserve
from fluid_compat.runtime.places import device_of, is_forked


def _load(settings: NativeConfig, buffers: tuple[bytes, bytes] | None, scope: Scope) -> list[Any]:
    from fluid_compat.paddle.fluid.io.inference_models import load_model

    if buffers:
        return load_model(*buffers, scope)
    params = Path(settings.param_file) if settings.param_file else None
    if settings.model_dir:
        folder = Path(settings.model_dir)
        return load_model(folder / "__model__", params, scope, folder)
    if settings.prog_file:
        model = Path(settings.prog_file)
        return load_model(model, params, scope, model.parent)
    raise ValueError(located("the config names no model; call its set_model", user_origin()))


class AnalysisPredictor:
    """Runs a saved model. Use one predictor in one thread at a time, and a clone in each other."""

    def __init__(self, config: AnalysisConfig | NativeConfig) -> None:
        native = isinstance(config, NativeConfig)
        settings: Any = config if native else config.to_native_config()  # type: ignore[union-attr]
        self._place = CUDAPlace(settings.device) if settings.use_gpu else CPUPlace()
        if settings.use_gpu and isinstance(config, AnalysisConfig) and not is_forked():
            reserve(device_of(self._place), config._values["memory_pool_init_size_mb"])
        self._by_name = settings.specify_input_name
        self._weights = Scope()
        loaded, self._feeds, fetches = _load(
            settings, getattr(config, "_buffers", None), self._weights
        )
        self._fetches = [variable.name for variable in fetches]
        self._program = loaded._inference_optimize()
        for variable in self._program.list_vars():
            variable.need_check_feed = False  # Paddle's predictor takes inputs of any shape.
        self._own_state()

    def _own_state(self) -> None:
        """Clones share what is only read. A step gives away the memory of what it writes."""
        self._scope = self._weights.new_scope()
        for name in {name for op in self._program.global_block().ops for name in writes(op)}:
            if shared := self._weights.find_var(name):
                own = self._scope.var(name).get_tensor()
                own.set(shared.get_tensor())
                own.set_lod(shared.get_tensor().lod())
        self._inputs = {name: ZeroCopyTensor(name) for name in self._feeds}
        self._outputs = {name: ZeroCopyTensor(name) for name in self._fetches}

    def clone(self) -> "AnalysisPredictor":
        """A predictor for another thread, which shares the weights and the compiled code."""
        twin = copy.copy(self)
        twin._own_state()
        return twin

    def _results(self, feed: Mapping[str, LoDTensor]) -> dict[str, LoDTensor]:
        names = list(self._outputs)
        results = run_program(self._program, self._scope, self._place, feed, names, False)
        return dict(zip(names, results))

    def _run(self, feed: Mapping[str, LoDTensor]) -> None:
        for name, result in self._results(feed).items():
            tensor = self._outputs[name]
            tensor.copy_from_cpu(np.asarray(result.value))
            tensor.set_lod(result.lod())

    def run(self, inputs: Sequence[PaddleTensor]) -> list[PaddleTensor]:
        """Run on tensors given in the model's order, or by name if the config says so."""
        given = [tensor.name for tensor in inputs]
        names = given if self._by_name and any(given) else self._feeds
        if len(inputs) != len(self._feeds) or set(names) != set(self._feeds):
            message = f"the model takes the inputs {self._feeds}, but was given {given}"
            raise FeedError(located(message, user_origin()))
        self._run({name: tensor._as_feed() for name, tensor in zip(names, inputs)})
        outputs = [self._outputs[name] for name in self._fetches]
        return [PaddleTensor(out._values(), out.name(), out.lod(), copy=False) for out in outputs]

    def zero_copy_run(self) -> bool:
        """Run on the input tensors' data, and fill the output tensors."""
        self._run({name: tensor._as_feed() for name, tensor in self._inputs.items()})
        return True

    def get_input_names(self) -> list[str]:
        """The inputs' names, in order."""
        return list(self._feeds)

    def get_output_names(self) -> list[str]:
        """The outputs' names, in order."""
        return list(self._fetches)

    def get_input_tensor(self, name: str) -> ZeroCopyTensor:
        """The input of this name."""
        return _named(self._inputs, name, "input")

    def get_output_tensor(self, name: str) -> ZeroCopyTensor:
        """The output of this name. Any other variable is filled by the runs from now on."""
        if name not in self._outputs and self._program.global_block().has_var(name):
            self._outputs[name] = ZeroCopyTensor(name)
        return _named(self._outputs, name, "output")

    def get_input_tensor_shape(self) -> dict[str, list[int]]:
        """Each input's declared shape."""
        return {name: list(self._program.global_block().var(name).shape) for name in self._feeds}

    def get_serialized_program(self) -> bytes:
        """The program, as a `__model__` file holds it."""
        return self._program.desc.serialize_to_string()

    def program(self) -> Any:
        """The program's desc."""
        return self._program.desc

    def scope(self) -> Scope:
        """The Scope in which this predictor finds its weights."""
        return self._scope


def _named(tensors: Mapping[str, ZeroCopyTensor], name: str, kind: str) -> ZeroCopyTensor:
    if name not in tensors:
        message = f"the model has no {kind} {name!r}; it has {list(tensors)}"
        raise FeedError(located(message, user_origin()))
    return tensors[name]


def create_paddle_predictor(config: AnalysisConfig | NativeConfig) -> AnalysisPredictor:
    """Load the model that a config names."""
    return AnalysisPredictor(config)
