"""Paths inside a model's folder, and saves that replace all of their files or none.

A save writes its files into a hidden folder, renames that folder to mark it complete, and only
then moves them into place. If it is killed before the rename, the earlier files are untouched; if
after, the next load or save of the folder finishes the moves.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from fluid_compat.formats.diagnosis import BadFileError

_WRITING, _COMPLETE = ".fluid-writing-", ".fluid-complete-"

Writer = Callable[[BinaryIO], object]


def inside(folder: Path, name: str) -> Path:
    """The file of the variable `name`, which must not lead out of `folder`."""
    path = PureWindowsPath(name)  # It splits at both kinds of slash.
    rooted = path.root or (path.drive and sys.platform == "win32")
    if rooted or not path.parts or ".." in path.parts or "\0" in name:
        raise BadFileError(f"The name {name!r} would lead outside '{folder}', so it is refused.")
    return folder / name


def _copy(source: Path, target: BinaryIO) -> None:
    with source.open("rb") as file:
        shutil.copyfileobj(file, target)


def save_copies(folder: Path, files: Iterable[Path]) -> None:
    """As `save`, with a copy of each file under its own name."""
    save(folder, {path.name: partial(_copy, path) for path in files})


def is_unfinished_save(path: Path) -> bool:
    return path.name.startswith((_WRITING, _COMPLETE))


def save(folder: Path, writers: Mapping[str, Writer]) -> None:
    """Write each named file of `folder`, all together or not at all. Other files stay."""
    _check_targets(folder, [inside(folder, name) for name in writers])
    target = folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        finish_saves(folder)
        _remove_abandoned(folder)
        staging = Path(tempfile.mkdtemp(prefix=_WRITING, dir=folder))
        try:
            with _locked(staging):
                for name, writer in writers.items():
                    target = folder / name
                    _write(staging / name, writer)
                staging.rename(folder / staging.name.replace(_WRITING, _COMPLETE))
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        if error.errno is None:
            raise
        reason = f"{error.strerror}; nothing was saved, and earlier files are unchanged"
        raise OSError(error.errno, reason, str(target)) from None
    try:
        finish_saves(folder)
    except KeyboardInterrupt:
        finish_saves(folder)
        raise


def _check_targets(folder: Path, targets: list[Path]) -> None:
    files = set(targets)
    if len(files) < len(targets):
        raise BadFileError(f"Two of the names to be saved in '{folder}' mean the same file.")
    for target in targets:
        if os.path.isdir(target):
            raise BadFileError(f"'{target}' cannot be saved: a folder has that name.")
    for parent in {parent for target in targets for parent in target.parents}:
        if parent in files or os.path.isfile(parent):
            raise BadFileError(f"'{parent}' cannot be the folder of a save: a file has that name.")


def _write(path: Path, writer: Writer) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        writer(file)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Hold a folder's lock, which ends with its process. Gives False if it cannot be had."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    handle, held = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        yield held
    finally:
        os.close(handle)


def _remove_abandoned(folder: Path) -> None:
    for staging in folder.glob(_WRITING + "*"):
        # An empty one may belong to a save that is about to lock it.
        with suppress(OSError):
            if any(staging.iterdir()):
                with _locked(staging) as held:
                    if held:
                        shutil.rmtree(staging)


def finish_saves(folder: Path) -> None:
    """Move the files of completely written saves into place."""
    for complete in folder.glob(_COMPLETE + "*") if os.path.isdir(folder) else ():
        if complete.is_symlink():
            continue
        for parent, _, names in os.walk(complete):
            destination = folder / Path(parent).relative_to(complete)
            if not destination.resolve().is_relative_to(folder.resolve()):
                raise BadFileError(f"'{destination}' is a link out of '{folder}'; not saved there.")
            try:
                destination.mkdir(exist_ok=True)
                for name in names:
                    with suppress(FileNotFoundError):  # Another process has just moved it.
                        os.replace(Path(parent, name), destination / name)
            except OSError as error:
                raise BadFileError(
                    f"A save into '{folder}' cannot be finished ({error.strerror}). "
                    f"Move the files of '{complete}' up into it."
                ) from None
        shutil.rmtree(complete, ignore_errors=True)
