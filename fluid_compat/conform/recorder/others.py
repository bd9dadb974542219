"""What Paddle does past its Executor: predictors, data sets and pickled checkpoints."""

from __future__ import annotations

import itertools
import os
import sys
import time
from typing import Any, Callable

import numpy as np
from paddle import fluid

from .runs import Known, Recorder
from .store import Stored


def _close(array: np.ndarray, tensor: Any) -> bool:
    other = np.array(tensor)
    limit = 1e-3 * np.abs(other).max(initial=0) * (other.dtype.kind == "f")
    return array.shape == other.shape and np.allclose(array, other, 0, limit, equal_nan=True)


class Predictor:
    """Paddle's predictor gives the results. Its ops are traced apart, on the model as saved."""

    def __init__(self, real: Any, recorder: Recorder, config: Any, model: Any) -> None:
        self._real, self._recorder, self._config, self._model = real, recorder, config, model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def clone(self) -> Predictor:
        return Predictor(self._real.clone(), self._recorder, self._config, self._model)

    def _recorded(self, feed: dict[str, Stored], call: Any, read: Callable[[Any], Any]) -> Any:
        program, _, fetch_names, scope = self._model
        recorder = self._recorder
        with recorder.turn() as wanted:
            if not wanted:
                return call()
            known = recorder.know(program)
            run = recorder.begin(known, scope, fetch_names)
            start = time.perf_counter()
            results = call()
            run.update(seconds=time.perf_counter() - start, fetches=read(results))
            tensors = {name: recorder.tensor(stored) for name, stored in feed.items()}
            traced = recorder.trace(known, run, tensors, scope)
            if not all(map(_close, map(recorder.store.load, run["fetches"]), traced)):
                recorder.note(
                    "Paddle's predictor does not give what Paddle's own Executor gives for this "
                    "model. We follow the Executor; try switch_ir_optim(False)."
                )
            recorder.end(known, run, scope)
            return results

    def run(self, inputs: Any) -> Any:
        def stored(tensors: Any) -> list[Stored]:
            return [self._recorder.store.plain(each.as_ndarray(), each.lod) for each in tensors]

        names = (
            [each.name for each in inputs] if self._config.specify_input_name else self._model[1]
        )
        return self._recorded(
            dict(zip(names, stored(inputs))), lambda: self._real.run(inputs), stored
        )

    def zero_copy_run(self) -> Any:
        def stored(find: Any, names: list[str]) -> list[Stored]:
            return [self._recorder.store.plain(t.copy_to_cpu(), t.lod()) for t in map(find, names)]

        _, feeds, fetches, _ = self._model
        feed = dict(zip(feeds, stored(self._real.get_input_tensor, feeds)))
        return self._recorded(
            feed, self._real.zero_copy_run, lambda _: stored(self._real.get_output_tensor, fetches)
        )


def _model(recorder: Recorder, config: Any) -> Any:
    """The program, its feeds' and fetches' names, and a Scope with its weights."""
    folder, files = config.model_dir, (None, None)
    if not folder:
        folder, name = os.path.split(os.path.abspath(config.prog_file))
        files = name, os.path.relpath(config.param_file, folder) if config.param_file else None  # type: ignore
    scope = fluid.Scope()
    with fluid.scope_guard(scope), recorder.turn():
        executor = fluid.Executor(fluid.CPUPlace())
        program, feeds, fetches = _load_model(folder, executor, *files)
    for var in program.list_vars():
        var.desc.set_need_check_feed(False)  # as in the predictor
    return program, feeds, [var.name for var in fetches], scope


def _load_model(folder: str, executor: Any, model: str | None, params: str | None) -> Any:
    with open(os.path.join(folder, model or "__model__"), "rb") as file:
        program = fluid.Program.parse_from_string(file.read())
    fluid.io.load_persistables(executor, folder, program, params)
    block = program.global_block()
    ends = sorted((op.attr("col"), op.idx) for op in block.ops if op.type in ("feed", "fetch"))
    ops = [block.ops[index] for _, index in ends]
    feeds = [op.output("Out")[0] for op in ops if op.type == "feed"]
    return program, feeds, [block.var(op.input("X")[0]) for op in ops if op.type == "fetch"]


def _install_predictors(recorder: Recorder) -> None:
    create = fluid.core.create_paddle_predictor

    def create_predictor(config: Any) -> Any:
        if isinstance(config, fluid.core.NativeConfig):
            config.use_gpu, native = False, config
        elif config.model_from_memory():
            recorder.stop(failure="a predictor that is built from memory cannot be recorded")
        else:
            config.disable_gpu()
            native = config.to_native_config()
        return Predictor(create(config), recorder, native, _model(recorder, native))

    fluid.core.create_paddle_predictor = create_predictor


def _install_datasets(recorder: Recorder) -> None:
    calls = itertools.count()

    def run_batches(
        executor: Any,
        program: Any = None,
        dataset: Any = None,
        scope: Any = None,
        *_: Any,
        **__: Any,
    ) -> None:
        recorder.note("A data set's batches ran one after another, in one thread, both times.")
        dataset.set_thread(1)
        recorder.extras = {"dataset": next(calls)}
        try:
            for feed in fluid.io.DataLoader.from_dataset(dataset, [fluid.CPUPlace()], False):
                executor.run(program, feed, scope=scope)
        finally:
            recorder.extras = {}

    fluid.Executor.train_from_dataset = fluid.Executor.infer_from_dataset = run_batches


def _install_checkpoints(recorder: Recorder) -> None:
    load, load_state = fluid.io.load, fluid.io.load_program_state

    def noting_load(program: Any, *args: Any, **options: Any) -> None:
        load(program, *args, **options)
        recorder.loaded.update(recorder.state(Known(program, -1), fluid.global_scope()))

    def noting_load_state(*args: Any, **options: Any) -> Any:
        state = load_state(*args, **options)
        arrays = (pair for pair in state.items() if isinstance(pair[1], np.ndarray))
        recorder.loaded.update({name: recorder.store.plain(array) for name, array in arrays})
        return state

    fluid.load = fluid.io.load = noting_load
    fluid.load_program_state = fluid.io.load_program_state = noting_load_state


def _install_cpu_for_gpu(recorder: Recorder) -> None:
    """The CPU's kernels are the reference, and most builds of Paddle abort on a CUDAPlace."""

    class CUDAPlace(fluid.CPUPlace):
        def __init__(self, id: int = 0) -> None:
            recorder.note("Paddle ran on its CPU where the script asked for a GPU.")
            super().__init__()

    def cuda_places(device_ids: Any = None) -> list[Any]:
        return [CUDAPlace()]

    def parallel_on_cpu(self: Any, use_cuda: bool, *args: Any, **options: Any) -> None:
        parallel(self, False, *args, **options)

    parallel, fluid.ParallelExecutor.__init__ = fluid.ParallelExecutor.__init__, parallel_on_cpu
    fluid.CUDAPlace = CUDAPlace
    fluid.cuda_places = fluid.framework.cuda_places = cuda_places
    fluid.core.get_cuda_device_count = lambda: 1
    if os.environ.get("FLUID_COMPAT_CPU_AS_GPU") == "1":
        built_with_cuda = fluid.core.is_compiled_with_cuda

        def is_compiled_with_cuda() -> bool:
            """Paddle's own modules choose their kernels by it, and get the truth."""
            asker = sys._getframe(1).f_globals.get("__name__", "")
            return built_with_cuda() if asker.startswith("paddle.") else True

        fluid.is_compiled_with_cuda = fluid.core.is_compiled_with_cuda = is_compiled_with_cuda
        fluid.framework.is_compiled_with_cuda = is_compiled_with_cuda


def install(recorder: Recorder) -> None:
    _install_predictors(recorder)
    _install_datasets(recorder)
    _install_checkpoints(recorder)
    _install_cpu_for_gpu(recorder)
