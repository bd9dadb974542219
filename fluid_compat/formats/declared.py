"""Match what a program declares with what its files hold, before any value is read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fluid_compat.formats import diagnosis, folders, tensors
from fluid_compat.formats.diagnosis import BadFileError, some
from fluid_compat.formats.stored import Stored


@dataclass(frozen=True)
class Declared:
    """A variable to be loaded. An empty shape, a size of -1 and no dtype each accept anything."""

    name: str
    shape: tuple[int, ...] = ()
    dtype: np.dtype | None = None

    def mismatch(self, shape: Sequence[int], dtype: np.dtype, is_rows: bool = False) -> str:
        """How a value differs from the declaration, or "" if it fits."""
        wanted = (-1, *self.shape[1:]) if is_rows and self.shape else self.shape
        given = tuple(shape) or (1,)
        fits = len(given) == len(wanted) and all(w in (g, -1) for g, w in zip(given, wanted))
        if wanted and not fits:
            return f"the shape {list(shape)}, but the program declares {list(self.shape)}"
        if self.dtype is not None and dtype != self.dtype:
            return f"the dtype {dtype}, but the program declares {self.dtype}"
        return ""

    def check(self, stored: Stored) -> Stored:
        """`stored`, if it fits the declaration."""
        if mismatch := self.mismatch(stored.shape, stored.dtype, stored.is_rows):
            raise BadFileError(
                f"'{stored.source}' holds '{self.name}' with {mismatch}. Is it from another model?"
            )
        return stored


def results_of(ops: Iterable[tuple[Sequence[str], Sequence[str]]]) -> set[str]:
    """The names that ops, given as (inputs, outputs), compute afresh on every run.

    Scripts make these persistable only to fetch them. Fluid often declares them wrongly, and
    their saved values are never read, so those are not held to the declaration.
    """
    read: set[str] = set()
    results: set[str] = set()
    for inputs, outputs in ops:
        read.update(inputs)
        if inputs:  # An op with none is an initializer.
            results.update(name for name in outputs if name not in read)
    return results


def in_separate_files(folder: Path, variables: Sequence[Declared]) -> dict[str, Stored]:
    """Each variable's header, from the file of its name."""
    folders.finish_saves(folder)
    paths = [folders.inside(folder, variable.name) for variable in variables]
    if absent := [path for path in paths if not os.path.exists(path)]:
        others = some(path.relative_to(folder) for path in absent[1:])
        hint = f"Also missing: {others}." if others and folder.is_dir() else ""
        if len(absent) == len(paths) and folder.is_dir():
            hint = (
                f"None of the {len(paths)} variables has a file in this folder, which holds "
                f"{some(sorted(path.name for path in folder.iterdir())) or 'nothing'}. "
                "A combined file must be named in `filename` or `params_filename`."
            )
        raise diagnosis.missing(absent[0], hint)
    return {v.name: v.check(tensors.scan_one(path)) for v, path in zip(variables, paths)}


def in_combined_file(source: tensors.Source, variables: Sequence[Declared]) -> dict[str, Stored]:
    """Each variable's header, from a file that holds exactly these in the order of their names."""
    if isinstance(source, Path):
        folders.finish_saves(source.parent)
    found = tensors.scan(source)
    if len(found) != len(variables):
        cause = "cut short" if len(found) < len(variables) else "too long"
        raise BadFileError(
            f"'{tensors.label_of(source)}' holds {len(found)} tensors, but {len(variables)} "
            f"variables are to be loaded from it. It is {cause}, from another model, or was saved "
            "with other variables: a combined file has no names and can only be loaded whole."
        )
    ordered = sorted(variables, key=lambda variable: variable.name)
    return {variable.name: variable.check(stored) for variable, stored in zip(ordered, found)}


def among(
    stored: Mapping[str, Stored], variables: Sequence[Declared], source: object
) -> dict[str, Stored]:
    """Each variable's header, from those that `source` holds by name."""
    if absent := [variable.name for variable in variables if variable.name not in stored]:
        raise BadFileError(
            f"'{source}' lacks {some(absent)}. Is it from another model? "
            f"It holds {some(stored) or 'no weights'}."
        )
    return {variable.name: variable.check(stored[variable.name]) for variable in variables}
