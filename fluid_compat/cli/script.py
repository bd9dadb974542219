"""Running a user's script or module as `python` would."""

from __future__ import annotations

import builtins
import os
import pkgutil
import runpy
import sys
from collections.abc import Sequence
from types import ModuleType, TracebackType

from ..alias import install
from ..dispatch import call_inline
from ..errors import PACKAGE, FluidError
from ..oldpython import restore
from ..settings import full_tracebacks


def install_for_children(strict: bool = False) -> None:
    site = os.path.join(os.path.dirname(__file__), "site")
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([site, *paths]))
    os.environ["FLUID_COMPAT_PREFIX"] = sys.prefix
    os.environ["FLUID_COMPAT_STRICT"] = str(int(strict))


def _set_first_path(entry: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = entry


def _execute(target: str, is_module: bool) -> None:
    if is_module:
        _set_first_path(os.getcwd())
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    elif pkgutil.get_importer(target) is not None:  # a folder or a zip file
        runpy.run_path(target, run_name="__main__")
    else:
        # Not runpy: the script stays __main__ after its last line, for threads and exit handlers.
        path = os.path.abspath(target)
        _set_first_path(os.path.dirname(os.path.realpath(target)))
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__dict__.update(__file__=path, __builtins__=builtins, __cached__=None)
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        exec(code, main.__dict__)


def _users_frames(error: BaseException) -> TracebackType | None:
    """Without the frames that started the script; for an error of ours, without any of ours."""
    links, link = [], error.__traceback__
    while link is not None:
        links.append(link)
        link = link.tb_next
    ours = [each.tb_frame.f_code.co_filename.startswith((PACKAGE, "<frozen")) for each in links]
    first = ours.index(False) if False in ours else len(links)
    explained = isinstance(error, FluidError) or '\n  File "' in str(error)
    kept = None
    for index in reversed(range(first, len(links))):
        if not (explained and ours[index]):
            link = links[index]
            kept = TracebackType(kept, link.tb_frame, link.tb_lasti, link.tb_lineno)
    return kept


def run_script(
    target: str, arguments: Sequence[str], is_module: bool = False, strict: bool = False
) -> int:
    """Run it with `paddle` aliased, and return its exit status. SystemExit passes through.

    Unless it is `strict`, what newer Python and NumPy removed is restored.
    """
    if not is_module and not os.path.exists(target):
        print(f"fluid-compat: cannot open {target!r}: no such file", file=sys.stderr)
        return 2
    install()
    call_inline()
    install_for_children(strict)
    if not strict:
        restore()
    sys.argv = [target, *arguments]
    try:
        _execute(target, is_module)
    except Exception as error:
        if not full_tracebacks():
            error = error.with_traceback(_users_frames(error))
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0
