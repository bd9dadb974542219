"""A private view of the files, and running a command in it."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import settings
from ..errors import FluidError
from ..systems import ENDING_SIGNALS, end_group
from . import confine, working_copy
from .confine import LANDLOCK, OVERLAY

MEANS = (OVERLAY, LANDLOCK) if sys.platform == "linux" else ()


def add_option(parser: argparse.ArgumentParser) -> None:
    text = "run the script even if this system cannot keep it from changing your files"
    parser.add_argument("--unprotected", action="store_true", help=text)


def _caches(cwd: Path) -> Iterator[str]:
    """The folders that stay real, so that Paddle's data sets and compiled code are kept."""
    for path in filter(None, (Path("~/.cache/paddle"), settings.cache_folder())):
        real = os.path.realpath(os.path.expanduser(path))
        if not cwd.is_relative_to(real):
            with contextlib.suppress(OSError):  # a cache is optional
                os.makedirs(real, mode=0o700, exist_ok=True)
                yield real


@contextlib.contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """The command runs in a session of its own, so it ends with us only if we live to end it."""
    ending = [s for s in ENDING_SIGNALS if signal.getsignal(s) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        ending = []
    for each in ending:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in ending:
            signal.signal(each, signal.SIG_DFL)


class View:
    """A view for one run in `cwd`. It lives in `folder`, a new folder inside `workspace`.

    The workspace stays real, so the command can leave its results there. With overlays, every
    path means what it does outside. Otherwise the command runs in a copy of `cwd` under `base`,
    and Landlock refuses other writes.
    """

    def __init__(self, folder: Path, workspace: Path, cwd: Path, unprotected: bool = False) -> None:
        self.folder, self.cwd, self._shared = folder, cwd, [*_caches(cwd), str(workspace)]
        folder.mkdir()
        self.means = self._choose(unprotected)
        self.base = "" if self.means == OVERLAY else str(folder / "files")
        if self.base:
            working_copy.make(Path(self.base), cwd, self._shared)
            (folder / "tmp").mkdir()

    def _choose(self, unprotected: bool) -> str | None:
        reasons = []
        for means in MEANS:
            with tempfile.TemporaryDirectory(dir=self.folder) as trial:
                command = self._launcher(means, Path(trial), str(self.cwd))
                tried = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if not tried.returncode:
                return means
            reasons.append(f" ({means}: {tried.stderr.strip()})")
        if unprotected:
            return None
        raise FluidError(
            "the script was not run, since this system cannot keep it from changing your files. "
            f"That takes Linux, with mount namespaces or Landlock{''.join(reasons)}. "
            "With --unprotected it runs in a copy of the working folder, and can change the rest."
        )

    def _launcher(self, means: str, folder: Path, cwd: str) -> list[str]:
        spec = {"means": means, "folder": str(folder), "cwd": cwd, "shared": self._shared}
        (folder / "view.json").write_text(json.dumps(spec))
        return [sys.executable, "-I", "-S", confine.__file__, str(folder / "view.json")]

    def inside(self, path: str) -> str:
        """A path as the command should be given it."""
        if not os.path.isabs(path):
            return path
        if working_copy.HAS_LINKS or Path(path).is_relative_to(self.cwd):
            return self.base + os.path.splitdrive(path)[1]
        return path

    def run(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        timeout: float | None = None,
        **streams: Any,
    ) -> int:
        """The command's exit status. Any workers that it started end with it."""
        cwd = self.inside(str(self.cwd))
        env = {**env, "PYTHONDONTWRITEBYTECODE": "1", "PWD": cwd}
        if self.base:
            env["TMPDIR"] = str(self.folder / "tmp")
        if self.means:
            command = [*self._launcher(self.means, self.folder, cwd), *command]
        with _exiting_on_signals():
            process = subprocess.Popen(command, cwd=cwd, env=env, start_new_session=True, **streams)
            try:
                return process.wait(timeout)
            finally:
                end_group(process)
                process.wait()

    def explained(self, message: str) -> str:
        """A message about a failed run, with the paths that the user knows."""
        if self.means == LANDLOCK and "Permission denied" in message:
            message += (
                "\nThis system allows no mount namespace, so the script can write only in a copy "
                "of the working folder. Give it relative paths to write to."
            )
        return message.replace(self.base, "") if self.base else message

    def keep_written(self) -> None:
        """Leave plain files under `folder/files`: no links out, and none of an overlay's marks."""
        files = self.folder / "files"
        for upper in self.folder.glob("layers/*/upper"):
            place = files / (upper.parent / "place").readlink().relative_to("/")
            for path in [*upper.rglob("*")]:
                if not path.is_symlink() and path.is_file():
                    (kept := place / path.relative_to(upper)).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    path.rename(kept)
        for work in self.folder.glob("layers/*/work/work"):
            work.chmod(0o700)
        for name in ("layers", "root"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        for parent, folders, names in os.walk(files):
            for path in (Path(parent, name) for name in folders + names):
                if path.is_symlink():
                    path.unlink()
