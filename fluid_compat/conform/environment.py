"""Building an environment with real Paddle 1.8.5, and finding it again."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .. import settings
from ..errors import FluidError

# uv no longer downloads Python 3.7, so it helps only where one is installed.
TOOLS = ("micromamba", "conda", "pyenv", "uv")
# OpenCV would otherwise be built from source, and Paddle's messages predate protobuf 3.21.
PADDLE = ("--only-binary", "opencv-python", "paddlepaddle==1.8.5", "protobuf<3.21")
PROBE = "import paddle.fluid, paddle; print(paddle.__version__)"
Say = Callable[[str], None]


def _home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "fluid-compat"


def default_folder() -> Path:
    return _home() / "paddle-1.8.5"


def _python_in(folder: Path) -> Path:
    return folder / "bin" / "python"


def remembered() -> Path | None:
    """The Python that `fluid-compat reference` last built, if it is still there."""
    link = _home() / "reference"
    return _python_in(link.resolve()) if _python_in(link).exists() else None


def find(given: str | None) -> str:
    """The reference's Python: the one named, else the setting's, else the one built."""
    given = given or settings.reference()
    if not given:
        if python := remembered():
            return str(python)
        raise FluidError(
            "there is no real Paddle to compare with. Run `fluid-compat reference` once, "
            "or pass --reference ENV/bin/python or --against RECORDING"
        )
    found = shutil.which(_python_in(Path(given)) if os.path.isdir(given) else given)
    if found is None:
        raise FluidError(f"the reference {given!r} is not a Python that can be run")
    return os.path.abspath(found)  # not resolved: a venv's Python is a link out of it


def _call(command: Sequence[str | Path], say: Say) -> str:
    say("$ " + " ".join(map(str, command)))
    variables = {
        name: v for name, v in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")
    }
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=variables)
    if done.returncode:
        last = (done.stderr or done.stdout).strip().splitlines()[-8:]
        raise FluidError("\n".join([f"{Path(command[0]).name} failed:", *last]))
    return done.stdout.strip()


def _create(tool: str, program: str, folder: Path, say: Say) -> None:
    if tool == "uv":
        _call([program, "venv", "--no-project", "--python", "3.7", folder], say)
        _call([_python_in(folder), "-m", "ensurepip"], say)
    elif tool == "pyenv":
        installed = [
            v for v in _call([program, "versions", "--bare"], say).split() if v[:4] == "3.7."
        ]
        version = installed[0] if installed else "3.7.17"
        if not installed:
            _call([program, "install", version], say)
        base = Path(_call([program, "prefix", version], say))
        _call([_python_in(base), "-m", "venv", folder], say)
    else:
        channel = ["--override-channels", "-c", "conda-forge"]
        _call([program, "create", "-y", "-p", folder, *channel, "python=3.7", "pip"], say)


def _tools(chosen: str | None) -> Iterator[tuple[str, str]]:
    path = os.pathsep.join([os.environ.get("PATH", ""), os.path.dirname(sys.executable)])
    for tool in [chosen] if chosen else TOOLS:
        if program := shutil.which(tool, path=path):
            yield tool, program


def _create_with_any(folder: Path, chosen: str | None, say: Say) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FluidError(f"'{folder}' has other files in it; name a new folder")
    failures = []
    for tool, program in _tools(chosen):
        shutil.rmtree(folder, ignore_errors=True)  # empty, or what the last tool left
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            return _create(tool, program, folder, say)
        except FluidError as error:
            failures.append(str(error))
            say(f"{tool} could not make a Python 3.7")
    shutil.rmtree(folder, ignore_errors=True)
    wanted = chosen or f"one of {', '.join(TOOLS)}"
    raise FluidError("\n".join(failures) or f"getting Python 3.7 needs {wanted} on PATH")


def build(folder: Path | None, tool: str | None, requirements: Sequence[str], say: Say) -> Path:
    """Make the environment unless it is there, add the requirements, and remember it."""
    known = remembered()
    folder = (folder or (known.parents[1] if known else default_folder())).resolve()
    python = _python_in(folder)
    if not python.exists():
        _create_with_any(folder, tool, say)
    elif (version := _call([python, "-V"], say)).split(".")[:2] != ["Python 3", "7"]:
        raise FluidError(
            f"'{folder}' has {version}, and the reference needs 3.7; name a new folder"
        )
    _call([python, "-m", "pip", "install", "--upgrade", "pip"], say)
    _call([python, "-m", "pip", "install", *PADDLE, *requirements], say)
    _call([python, "-c", PROBE], say)
    link = _home() / "reference"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(folder)
    return python
