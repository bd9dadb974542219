"""What `check` reports."""

from __future__ import annotations

import dataclasses
import enum
from collections import Counter
from typing import Any


class Severity(enum.StrEnum):
    BLOCKS = "blocks"  # a run gets here, and stops
    WARNING = "warning"  # it may: this is on a branch, has a fallback, or needs a newer release
    UNREACHED = "unreached"  # no entry point imports the file
    RESTORED = "restored"  # `fluid-compat run` puts it back


@dataclasses.dataclass(frozen=True)
class Finding:
    """One place. `kind` is name, argument, op, library, syntax, import or file."""

    file: str
    line: int | None
    severity: Severity
    kind: str
    name: str
    message: str
    cell: int | None = None  # in a notebook, where `line` counts within the cell

    @property
    def place(self) -> str:
        parts = [self.file, self.cell and f"cell {self.cell}", self.line]
        return ":".join(str(part) for part in parts if part)


@dataclasses.dataclass(frozen=True)
class Report:
    path: str
    files: int
    models: int
    findings: list[Finding]
    entries: dict[str, bool] = dataclasses.field(default_factory=dict)  # and whether each runs

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(finding.severity for finding in self.findings)
        return {severity.value: found[severity] for severity in Severity}

    @property
    def runs(self) -> bool:
        """Whether nothing was found that blocks a run."""
        return not self.counts[Severity.BLOCKS]

    def as_json(self) -> dict[str, Any]:
        return {"version": 1, "runs": self.runs, "counts": self.counts, **dataclasses.asdict(self)}
