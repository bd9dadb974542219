"""Values on their way between files and a Scope."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fluid_compat.errors import FeedError, located, user_origin
from fluid_compat.formats import folders, tensors
from fluid_compat.formats.diagnosis import some
from fluid_compat.formats.stored import Stored, Tensor
from fluid_compat.graph import Variable
from fluid_compat.runtime import LoDTensor, Scope, tensor_in
from fluid_compat.runtime.parallel.tables import Table
from fluid_compat.runtime.parallel.workers import is_sharded, saved_once
from fluid_compat.runtime.sharing import Snapshot
from fluid_compat.runtime.tensor import readable
from fluid_compat.values import Ragged, VarType


def current_scope() -> Scope:
    """The Scope that `scope_guard` has chosen."""
    from fluid_compat.paddle.fluid.executor import global_scope

    return global_scope()


def path_of(given: Any, what: str) -> Path:
    """An argument as a path."""
    if not isinstance(given, str | bytes | os.PathLike):
        message = (
            f"{what} must be a path, not a {type(given).__name__}; are the arguments in order?"
        )
        raise TypeError(located(message, user_origin()))
    return Path(os.fsdecode(given))


def held(variables: Sequence[Variable]) -> dict[str, LoDTensor]:
    """The variables' tensors in the current Scope, as they all are now. All must have a value."""
    found = {variable.name: current_scope().find_var(variable.name) for variable in variables}
    if absent := [name for name, slot in found.items() if not slot or not slot.is_initialized()]:
        message = (
            f"Nothing was saved: this Scope has no value for {some(absent)}. First run the "
            "start-up program, or enter the scope_guard in which the program ran."
        )
        raise FeedError(located(message, user_origin()))
    tensors = {name: slot.get_tensor() for name, slot in found.items() if slot}
    return Snapshot(current_scope().guard, tensors)


def writer(
    variables: Sequence[Variable], snapshot: dict[str, LoDTensor] | None = None
) -> folders.Writer:
    """What writes these variables' values, one at a time, as a combined file in name order."""
    values = snapshot or held(variables)

    def write(file: BinaryIO) -> None:
        for variable in sorted(variables, key=lambda variable: variable.name):
            value, lod = values[variable.name].value, values[variable.name].lod()
            if isinstance(value, Table):
                tensors.write_in_pieces(file, value.shape, value.dtype, value.pieces())
                continue
            array = readable(value)
            if variable.type == VarType.SELECTED_ROWS:
                tensors.write(file, Tensor(array, rows=np.arange(len(array)), height=len(array)))
            else:
                tensors.write(file, Tensor(array, lod))

    return write


def writers(variables: Sequence[Variable], filename: str | None) -> dict[str, folders.Writer]:
    """The files for these variables: one each, or the one of this name."""
    values = held(variables)
    if filename is not None and variables:
        return {filename: writer(variables, values)}
    return {variable.name: writer([variable], values) for variable in variables}


def save(folder: Path, files: Mapping[str, folders.Writer]) -> None:
    """Write the files, all or none. What all the workers of a job save is written once."""
    saved_once((str(folder.absolute()), sorted(files)), lambda: folders.save(folder, files))


def put(weights: Mapping[str, Stored], scope: Scope | None = None) -> None:
    """Read all the weights, and only then let them replace the Scope's values."""
    scope, values = scope or current_scope(), {}
    for name, stored in weights.items():
        tensor = Tensor(stored.mapped()) if stored.mapped and is_sharded(name) else stored.read()
        array = np.atleast_1d(tensor.dense())
        values[name] = Ragged.from_lod(array, tensor.lod) if tensor.lod else array
    scope.guard.store([(tensor_in(scope, name), value) for name, value in values.items()])
