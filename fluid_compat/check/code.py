"""Checking a project's Python modules."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Collection

from ..oldpython import Change
from . import api, libraries
from .findings import Severity
from .project import Meaning, Module, Project, full_name
from .scanning import Import, Use


@functools.cache
def _is_installed(package: str) -> bool:
    return package in sys.modules or importlib.util.find_spec(package) is not None


class CodeCheck:
    """Adds findings to each module's source. `own_names` are the project's files and folders."""

    def __init__(
        self, project: Project, modules: list[Module], own_names: Collection[str], strict: bool
    ) -> None:
        self.project, self.strict = project, strict
        self.known_packages = {"paddle", *sys.stdlib_module_names, *own_names}
        self.functions = set().union(*(module.scan.functions for module in modules))
        # What the project supplies itself, as in `np.int = int`.
        self.patched = {
            meaning.name
            for module in modules
            for use in module.scan.patches
            if (meaning := project.meaning(module, use))
        }
        self.own_ops = {
            use.call.argument(0, "op_type")
            for module in modules
            for use in module.scan.uses
            if use.call and use.parts[-1] == "register_op"
        }

    def check(self, module: Module) -> None:
        for found in module.scan.imports:
            self._check_import(module, found)
        for use in module.scan.uses:
            meaning = self.project.meaning(module, use)
            if meaning and meaning.name not in self.patched:
                self._check_use(module, use, meaning)
            if use.call:
                self._check_call(module, use, meaning)
        for use in module.scan.method_calls:
            self._check_call(module, use, None)

    def _lacks(self, module: Module, line: int, guarded: bool, lack: api.Lack | None) -> None:
        if lack:
            module.source.report(line, Severity.WARNING if guarded else Severity.BLOCKS, *lack)

    def _meets(self, module: Module, line: int, meaning: Meaning, change: Change) -> None:
        if verdict := libraries.judge(change, meaning, self.strict):
            name = change.name.removeprefix("builtins.")
            message = verdict[1].removeprefix("builtins.")
            module.source.report(line, verdict[0], "library", name, message + ".")

    def _check_import(self, module: Module, found: Import) -> None:
        package, name = found.module.partition(".")[0], full_name(found)
        if name in self.patched or self.project.holds(module, found.module):
            return
        if package == "paddle":
            lack = api.lack_in_import(found.module, found.member)
            self._lacks(module, found.line, found.guarded, lack)
        elif change := libraries.change_in_import(name):
            # A package may supply what the standard library lost, as setuptools does distutils.
            is_lost = change.is_module and change.gone.startswith("Python")
            guarded = found.guarded or (is_lost and _is_installed(package))
            self._meets(module, found.line, Meaning(name, guarded), change)
        elif not (found.guarded or package in self.known_packages or _is_installed(package)):
            message = f"{package} is not installed in this environment."
            module.source.report(found.line, Severity.WARNING, "import", package, message)

    def _check_use(self, module: Module, use: Use, meaning: Meaning) -> None:
        if meaning.name.partition(".")[0] == "paddle":
            self._lacks(module, use.line, meaning.guarded, api.lack_in_use(meaning.name, use.call))
        else:
            for change in libraries.changes_in_use(meaning.name, use.call):
                self._meets(module, use.line, meaning, change)

    def _check_call(self, module: Module, use: Use, meaning: Meaning | None) -> None:
        """By the last name alone, since the type of what it is called on is unknown."""
        assert use.call is not None
        last = use.parts[-1]
        if last in api.OP_MAKERS:
            op_type = use.call.argument(*api.OP_MAKERS[last])
            if isinstance(op_type, str) and op_type not in self.own_ops:
                self._lacks(module, use.line, use.guarded, api.lack_of_op(op_type))
        elif last in libraries.METHODS and use.parts[1:] and meaning is None:
            change = libraries.METHODS[last]
            # lxml's elements still have the methods that the standard library's lost.
            uses_lxml = any(each.module.startswith("lxml") for each in module.scan.imports)
            if last not in self.functions and not (uses_lxml and change.name.startswith("xml")):
                self._meets(module, use.line, Meaning(change.name, use.guarded), change)
