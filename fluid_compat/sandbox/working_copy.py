"""A copy of the working folder, for a script to write in where there are no overlays.

`base` stands for the root. Whatever is not copied is a link to the real thing.
"""

from __future__ import annotations

import collections
import os
import shutil
import sys
from pathlib import Path

from .confine import KERNEL_FOLDERS, can_be_copied

MOST_ENTRIES, MOST_BYTES = 20_000, 256 << 20
HAS_LINKS = sys.platform != "win32"  # there, a symbolic link takes a privilege


def _link_entries(folder: Path, twin: Path) -> list[str]:
    """Turn a link to a folder into a folder of links."""
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    twin.unlink(missing_ok=True)
    twin.mkdir()
    for name in names:
        (twin / name).symlink_to(folder / name)
    return names


def make(base: Path, cwd: Path, shared: list[str]) -> None:
    """Copy the folders and small files under `cwd`, nearest first, until a limit is reached."""
    if not HAS_LINKS:
        return _copy_whole(base, cwd, shared)
    for parent in reversed(cwd.parents):
        _link_entries(parent, base / parent.relative_to("/"))
    waiting, entries, room = collections.deque([cwd]), 0, MOST_BYTES
    while waiting and entries < MOST_ENTRIES:
        folder = waiting.popleft()
        twin = base / folder.relative_to("/")
        for name in _link_entries(folder, twin):
            path, entries = folder / name, entries + 1
            real = Path(os.path.realpath(path))
            if not os.path.exists(path) or any(
                map(real.is_relative_to, [*shared, *KERNEL_FOLDERS])
            ):
                continue
            if can_be_copied(path) and path.stat().st_size <= room:
                (twin / name).unlink()
                shutil.copy2(path, twin / name)
                room -= path.stat().st_size
            elif path.is_dir() and not (
                base.is_relative_to(real) or folder.is_relative_to(real) or _is_tooling(path)
            ):
                waiting.append(path)


def _copy_whole(base: Path, cwd: Path, shared: list[str]) -> None:
    def left_out(folder: str, names: list[str]) -> list[str]:
        paths = [Path(folder, name) for name in names]
        return [path.name for path in paths if _is_tooling(path) or str(path) in shared]

    twin = base / cwd.relative_to(cwd.anchor)
    shutil.copytree(cwd, twin, ignore=left_out, ignore_dangling_symlinks=True)


def _is_tooling(folder: Path) -> bool:
    return folder.name == ".git" or os.path.exists(folder / "pyvenv.cfg")
