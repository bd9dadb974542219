"""`fluid.save` and `fluid.load`, and a program's state as a dict of arrays."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fluid_compat.errors import FeedError, FluidWarning, located, user_origin
from fluid_compat.formats import declared, diagnosis, folders, layouts, pickles, tensors
from fluid_compat.formats.declared import Declared
from fluid_compat.formats.diagnosis import BadFileError, Kind, some
from fluid_compat.formats.stored import Stored, Tensor, native
from fluid_compat.formats.weights import read_arrays
from fluid_compat.graph import Variable
from fluid_compat.paddle.fluid import io
from fluid_compat.paddle.fluid.io import state
from fluid_compat.paddle.fluid.io.selection import declarations, distinct, program_of
from fluid_compat.runtime import LoDTensor
from fluid_compat.runtime.tensor import readable


def _parts() -> dict[str, Callable[[Variable], bool]]:
    """Each file of a checkpoint, and the test for its variables."""
    return {".pdparams": io.is_parameter, ".pdopt": io.is_belong_to_optimizer}


def _warn(message: str) -> None:
    warnings.warn(message, FluidWarning, stacklevel=3)


def _pickle(values: Mapping[str, LoDTensor], names: Sequence[str], file: BinaryIO) -> None:
    pickles.write(file, ((name, readable(values[name].value)) for name in names))


def save(program: Any, model_path: Any) -> None:
    """Write `model_path` + `.pdparams`, `.pdopt` and `.pdmodel`."""
    program, prefix = program_of(program), state.path_of(model_path, "model_path")
    if not os.path.basename(model_path):
        message = f"model_path is a folder and a prefix, such as '{prefix / 'model'}'"
        raise BadFileError(located(f"{message}, not only a folder.", user_origin()))
    writers: dict[str, folders.Writer] = {}
    parts = {
        end: distinct(filter(belongs, program.list_vars())) for end, belongs in _parts().items()
    }
    values = state.held([variable for part in parts.values() for variable in part])
    for suffix, part in parts.items():
        writers[prefix.name + suffix] = partial(_pickle, values, [each.name for each in part])
    writers[prefix.name + ".pdmodel"] = lambda file: file.write(program.desc.serialize_to_string())
    state.save(prefix.parent, writers)


def _pickled_prefix(path: Path) -> Path | None:
    """The prefix of the `fluid.save` checkpoint that `path` means, if it means one."""
    folders.finish_saves(path.parent)
    prefix = layouts.prefix_of(path)
    params = Path(f"{prefix}.pdparams")
    return prefix if params.is_file() and diagnosis.kind_of(params) is not Kind.TENSORS else None


def _find(path: Path, wanted: Sequence[Declared], by_position: bool) -> dict[str, Stored]:
    """The wanted weights. `by_position` lets them name a combined file's tensors."""
    if path.is_file() and diagnosis.kind_of(path) is Kind.TENSORS:
        if by_position and len(tensors.scan(path)) == len(wanted):
            return declared.in_combined_file(path, wanted)
    elif path.is_dir() and any(folders.inside(path, one.name).is_file() for one in wanted):
        return declared.in_separate_files(path, wanted)
    try:
        return declared.among(layouts.find(path).weights, wanted, path)
    except layouts.UnnamedTensorsError as error:
        return declared.in_combined_file(error.path, wanted)


def load(
    program: Any, model_path: Any, executor: Any = None, var_list: Iterable[Variable] | None = None
) -> None:
    """Load a `fluid.save` checkpoint, or whatever of the program another layout holds."""
    program, path = program_of(program), state.path_of(model_path, "model_path")
    variables, weights = distinct(program.list_vars()), {}
    if prefix := _pickled_prefix(path):
        for suffix, belongs in _parts().items():
            if wanted := declarations(filter(belongs, variables)):
                file = Path(f"{prefix}{suffix}")
                if not file.exists():
                    hint = "To load weights alone, pass the program's clone(for_test=True)."
                    raise diagnosis.missing(file, f"It holds the optimizer's state. {hint}")
                weights.update(declared.among(_both(prefix, file), wanted, file))
    elif var_list is not None and not path.is_dir():
        weights = _find(path, declarations(var_list), by_position=True)
    else:
        folders.finish_saves(path)
        present = [v for v in variables if path.is_dir() and os.path.lexists(path / v.name)]
        if present:
            weights = declared.in_separate_files(path, declarations(present))
        else:
            stored = layouts.find(path).weights
            lasting = list(filter(io.is_persistable, variables))
            present = [variable for variable in lasting if variable.name in stored]
            weights = declared.among(stored, declarations(present or lasting), path)
        if left := [v.name for v in variables if io.is_parameter(v) and v.name not in weights]:
            _warn(f"'{path}' lacks the parameters {some(left)}, which keep their values.")
    state.put(weights)


def _both(prefix: Path, file: Path) -> dict[str, Stored]:
    """A part's arrays. A parsed program has no Parameters, so its weights count as optimizer's."""
    params = Path(f"{prefix}.pdparams")
    return {**({} if file == params else pickles.scan(params)), **pickles.scan(file)}


def load_program_state(
    model_path: Any, var_list: Iterable[Variable | str] | None = None
) -> dict[str, np.ndarray]:
    """Read any saved layout into a dict of arrays; `var_list` holds Variables or names."""
    path, given = state.path_of(model_path, "model_path"), list(var_list or ())
    names = [item for item in given if isinstance(item, str)]
    # As in Paddle, a list of Variables does not narrow a pickled checkpoint.
    if var_list is None or (not names and _pickled_prefix(path)):
        return read_arrays(layouts.find(path).weights)
    variables = [item for item in given if not isinstance(item, str)]
    wanted = [*map(Declared, dict.fromkeys(names)), *declarations(variables)]
    return read_arrays(_find(path, wanted, by_position=not names))


def set_program_state(program: Any, state_dict: Mapping[str, Any]) -> None:
    """Give the program's persistable variables the values that the dict has for them."""
    weights = {}
    for wanted in declarations(filter(io.is_persistable, program_of(program).list_vars())):
        if wanted.name in state_dict:
            array = native(np.array(state_dict[wanted.name]))
            if mismatch := wanted.mismatch(array.shape, array.dtype):
                message = f"The state has '{wanted.name}' with {mismatch}. Nothing was set."
                raise FeedError(located(message, user_origin()))
            weights[wanted.name] = Stored("", array.shape, array.dtype, partial(Tensor, array))
    state.put(weights)
    if unused := [name for name in state_dict if name not in weights]:
        _warn(f"The program has no variable for {some(unused)}, so those were not set.")
