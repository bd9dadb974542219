"""`port` and `export` of a script: the command runs again, in a private view of the files."""

from __future__ import annotations

import argparse
import os
import pickle
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

from ..errors import FluidError
from ..sandbox import View

# Writes a command's files into a folder, and returns what to tell the user.
Write = Callable[[argparse.Namespace, Path], str]


def in_private_view(write: Write, arguments: argparse.Namespace, target: Path) -> str:
    """Call `write` in a process that can change no file, and move what it wrote to `target`."""
    from ..formats import folders

    with tempfile.TemporaryDirectory(prefix="fluid-script-", ignore_cleanup_errors=True) as name:
        workspace = Path(name).resolve()
        view = View(workspace / "view", workspace, Path.cwd(), arguments.unprotected)
        arguments.view, arguments.real_output = view, arguments.output.resolve()
        (workspace / "job").write_bytes(pickle.dumps((write, arguments)))
        status = view.run([sys.executable, "-m", __name__, str(workspace)], os.environ)
        if (workspace / "error").exists():
            raise FluidError(view.explained(_read(workspace / "error")))
        if not (workspace / "message").exists():
            raise FluidError(f"'{arguments.model}' ended its process, with status {status}.")
        folders.save_copies(target, (workspace / "output").iterdir())
        return _read(workspace / "message")


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes())


def _serve(workspace: Path) -> None:
    write, arguments = pickle.loads((workspace / "job").read_bytes())
    try:
        (workspace / "message").write_bytes(os.fsencode(write(arguments, workspace / "output")))
    except FluidError as error:
        (workspace / "error").write_bytes(os.fsencode(str(error)))


if __name__ == "__main__":
    from ..conform.recorder.launch import leave

    try:
        _serve(Path(sys.argv[1]))
    except BaseException:  # shown here, since the script's threads would hold up a normal exit
        traceback.print_exc()
    leave()
