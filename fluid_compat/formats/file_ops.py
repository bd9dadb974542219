"""The ops that read and write tensor files while a program runs."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from fluid_compat.formats import folders, tensors
from fluid_compat.formats.diagnosis import BadFileError
from fluid_compat.formats.stored import Stored, Tensor
from fluid_compat.ops.base import op
from fluid_compat.values import Ragged, Value


def _loaded(stored: Stored, as_fp16: bool) -> Value:
    tensor = stored.read()
    values = np.atleast_1d(tensor.dense())
    values = values.astype(np.float16) if as_fp16 else values
    return Ragged.from_lod(values, tensor.lod) if tensor.lod else values


def _save(values: list[Value], file_path: str, overwrite: bool, as_fp16: bool) -> None:
    def write(file: Any) -> None:
        for value in values:
            array, lod = (value.data, value.lod()) if isinstance(value, Ragged) else (value, ())
            tensors.write(file, Tensor(np.asarray(array, np.float16 if as_fp16 else None), lod))

    if not overwrite and os.path.exists(file_path):
        raise BadFileError(f"'{file_path}' already exists, and the op has overwrite=False.")
    folders.save(Path(file_path).parent, {Path(file_path).name: write})


@op("load", inputs="", host=True)
def load(*, file_path: str, load_as_fp16: bool = False) -> Value:
    """The tensor in a file."""
    return _loaded(tensors.scan_one(Path(file_path)), load_as_fp16)


@op("load_combine", inputs="", outputs="Out*", host=True)
def load_combine(*, file_path: str, load_as_fp16: bool = False) -> list[Value]:
    """All the tensors in a combined file."""
    return [_loaded(stored, load_as_fp16) for stored in tensors.scan(Path(file_path))]


@op("save", outputs="", ragged="X", host=True, effects=True)
def save(x: Value, *, file_path: str, overwrite: bool = True, save_as_fp16: bool = False) -> tuple:
    """Write a tensor to a file."""
    _save([x], file_path, overwrite, save_as_fp16)
    return ()


@op("save_combine", inputs="X*", outputs="", ragged="X", host=True, effects=True)
def save_combine(
    xs: list[Value], *, file_path: str, overwrite: bool = True, save_as_fp16: bool = False
) -> tuple:
    """Write tensors to one file, in the order given."""
    _save(xs, file_path, overwrite, save_as_fp16)
    return ()
