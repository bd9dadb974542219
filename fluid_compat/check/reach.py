"""Which lines a project's entry points reach."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence

from .findings import Finding, Severity
from .project import Module, Project
from .scanning import Definition, Import
from .sources import absolute_line

# A module's top level (None), or one of its functions or methods.
Unit = tuple[Module, Definition | None]
# A base class calls these.
_CALLBACKS = ("forward", "run")


def _is_test(module: Module, project: Project) -> bool:
    *folders, name = module.source.path.relative_to(project.root).with_suffix("").parts
    in_tests = not {"test", "tests", "unittests"}.isdisjoint(folders)
    return in_tests or name == "setup" or any(i.module == "unittest" for i in module.scan.imports)


def likely_entries(project: Project, modules: Sequence[Module]) -> list[Module]:
    """Of a folder's scripts that use Paddle, those nearest to its top."""

    def uses_paddle(module: Module) -> bool:
        imports = (each for m in project.with_imports([module]) for each in m.scan.imports)
        return not module.is_readable or any(
            each.module.partition(".")[0] == "paddle" for each in imports
        )

    imported = {other for m in modules for other in project.imported_by(m) if other is not m}
    roots = [m for m in modules if m.scan.tests_main or m not in imported]
    scripts = [m for m in roots if m.is_script and not _is_test(m, project)]
    by_depth = defaultdict(list)
    for script in scripts:
        by_depth[len(script.source.path.parts)].append(script)
    for depth in sorted(by_depth):
        if found := list(filter(uses_paddle, by_depth[depth])):
            return found
    return scripts or roots or list(modules)


class Reach:
    """All of an entry point counts as reached, and so do the modules that reached code imports
    and the functions that it names. What other modules do under an `if` only may be."""

    def __init__(self, project: Project, entries: Sequence[Module]) -> None:
        self._project, self._entries = project, set(entries)
        self._imported = set(project.with_imports(entries))
        self._names: dict[Unit, set[str]] = defaultdict(set)
        self._imports: dict[Unit, list[Import]] = defaultdict(list)
        self._reached: set[Unit] = set()
        self._named = set(_CALLBACKS)
        for module in self._imported:
            self._index(module)
        units = [(m, each) for m in self._imported for each in m.scan.definitions]
        new: list[Unit] = [(entry, None) for entry in entries]
        while new:
            self._enter(new)
            new = [unit for unit in units if unit not in self._reached and self._is_called(*unit)]

    def _unit_at(self, module: Module, line: int) -> Unit | None:
        """None on a branch."""
        if module in self._entries:
            return module, None
        return None if line in module.branch_lines else (module, module.definition_at.get(line))

    def _index(self, module: Module) -> None:
        for use in [*module.scan.uses, *module.scan.method_calls]:
            if not use.guarded and (unit := self._unit_at(module, use.line)):
                self._names[unit].update(use.parts)
        for found in module.scan.imports:
            if not found.guarded and (unit := self._unit_at(module, found.line)):
                self._imports[unit].append(found)

    def _enter(self, units: Iterable[Unit]) -> None:
        waiting = list(units)
        while waiting:
            if (unit := waiting.pop()) not in self._reached:
                self._reached.add(unit)
                self._named |= self._names[unit]
                others = self._project.imported_by(unit[0], self._imports[unit])
                waiting += [(other, None) for other in others]
        renamed = (m.scan.renamed for m, definition in self._reached if definition is None)
        self._named |= {old for names in renamed for new, old in names if new in self._named}

    def _is_called(self, module: Module, function: Definition) -> bool:
        is_named = function.name in self._named or function.name.endswith("__")
        has_owner = function.owner is None or function.owner in self._named
        return is_named and has_owner and (module, None) in self._reached

    def graded(self, module: Module, finding: Finding) -> Finding:
        """The finding, made milder if a run may not get to it."""
        if finding.severity is Severity.RESTORED:
            return finding
        if module not in self._imported:
            return dataclasses.replace(finding, severity=Severity.UNREACHED)
        stops_import = finding.kind in ("syntax", "file")
        unit = (module, None) if stops_import else self._unit_at(module, absolute_line(finding))
        if unit in self._reached or finding.severity is Severity.WARNING:
            return finding
        return dataclasses.replace(finding, severity=Severity.WARNING)
