"""Telling whether a project, a script or a saved model will run, without running it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import FluidError
from . import models
from .code import CodeCheck
from .findings import Finding, Report, Severity
from .project import Module, Project
from .reach import Reach, likely_entries
from .sources import absolute_line

_SOURCES = (".py", ".pyw", ".ipynb")
_NOT_THE_PROJECTS = ("__pycache__", "__MACOSX", "node_modules", "site-packages")


def _files_under(root: Path) -> Iterator[Path]:
    """Leaving out hidden files and environments."""
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and name not in _NOT_THE_PROJECTS
            if not any(os.path.exists(f"{folder}/{name}/{f}") for f in ("pyvenv.cfg", "conda-meta"))
        )
        yield from (Path(folder, name) for name in sorted(files) if not name.startswith("."))


def _is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix.lower() in _SOURCES:
        return True
    try:
        with path.open("rb") as file:
            first = file.readline(200)
    except OSError:
        return False
    return first.startswith(b"#!") and b"python" in first


def _root_of(script: Path) -> Path:
    """Where its imports are looked for: up to the working folder, if it lies in that."""
    if not Path(os.path.abspath(script)).is_relative_to(Path.cwd()):
        return script.parent
    return Path.cwd() if script.is_absolute() else Path()


def _entry(folder: Path, name: str | os.PathLike[str]) -> Path:
    for path in (folder / name, Path(name)):
        if _is_script(path):
            return path
    raise FluidError(f"the entry point '{name}' is no script or notebook in '{folder}'")


def _findings(code: CodeCheck, reach: Reach, modules: list[Module]) -> list[Finding]:
    findings = []
    for module in modules:
        code.check(module)
        found = sorted(
            dict.fromkeys(module.source.findings), key=lambda f: (absolute_line(f), f.name)
        )
        findings += [reach.graded(module, each) for each in found]
    # A package that is not installed is named once, where it is reached if it is.
    missing = sorted(
        (each for each in findings if each.kind == "import"),
        key=lambda each: each.severity is Severity.UNREACHED,
    )
    first = {each.name: each for each in reversed(missing)}
    return [each for each in findings if each.kind != "import" or first[each.name] is each]


def _stops(project: Project, entry: Module) -> bool:
    reach = Reach(project, [entry])
    return any(
        reach.graded(module, finding).severity is Severity.BLOCKS
        for module in project.with_imports([entry])
        for finding in module.source.findings
    )


def check(
    path: str | os.PathLike[str],
    strict: bool = False,
    entries: Sequence[str | os.PathLike[str]] = (),
) -> Report:
    """Check a folder, a model, or a script with the project's modules that it imports.

    In a folder, only what the `entries` reach can block. They default to the scripts nearest to
    its top that use Paddle. With `strict`, what `run` would restore blocks too.
    """
    given = Path(path).expanduser()
    programs: list[Path] = []
    if entries and not given.is_dir():
        raise FluidError(f"entry points are named in a folder, and '{given}' is none")
    if _is_script(given):
        project = Project(_root_of(given))
        starts = [project.module_at(given)]
        modules = project.with_imports(starts)
        beside = [*given.parent.iterdir(), *project.root.iterdir()]
        names = {each.name.partition(".")[0] for each in beside}
    else:
        project, files = Project(given), list(_files_under(given))
        modules = [
            project.module_at(f) for f in files if f.suffix.lower() in _SOURCES and f.is_file()
        ]
        starts = [project.module_at(_entry(given, name)) for name in entries]
        modules = list(dict.fromkeys([*modules, *starts]))
        starts = starts or likely_entries(project, modules)
        programs = [file for file in files if models.is_program(file)]
        names = {part.partition(".")[0] for file in files for part in file.absolute().parts}
    if not modules and not programs:
        try:
            return Report(str(path), 0, 1, models.check_model(given))
        except FluidError as error:
            raise FluidError(f"found no Python file or notebook, and: {error}") from error
    code = CodeCheck(project, modules, names, strict)
    findings = _findings(code, Reach(project, starts), modules)
    # Only a run can tell whether a script loads a model that lies beside it.
    severity = Severity.WARNING if modules else Severity.BLOCKS
    for program in programs:
        found = models.check_program_file(program)
        findings += [dataclasses.replace(each, severity=severity) for each in found]
    is_blocked = any(each.severity is Severity.BLOCKS for each in findings)
    shown = {str(each.source.path): not (is_blocked and _stops(project, each)) for each in starts}
    return Report(str(path), len(modules), len(programs), findings, shown)
