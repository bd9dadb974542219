"""The table of Paddle's bugs, which `table.tsv` holds. docs/bugs.md is written from it."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import NamedTuple

FIX, FORWARD, CONVENTION = "FIX", "FORWARD", "CONVENTION"


class Bug(NamedTuple):
    """One way in which Paddle is wrong or surprising.

    `kind` is FIX if we give the `right` result. It is FORWARD if Paddle's value defines the model
    that weights were trained as, and CONVENTION if it is no mistake; `right` then says why.

    `stage` is when the switch that brings it back is read: as the "graph" is built, as an "op" is
    lowered, or by Python code on the "host". It is empty if there is no switch.
    """

    name: str
    kind: str
    stage: str
    cpu_only: bool
    where: str
    paddle: str
    right: str


def _read() -> dict[str, Bug]:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return {row["name"]: Bug(**{**row, "cpu_only": bool(row["cpu_only"])}) for row in rows}  # type: ignore[arg-type]


BUGS = _read()
SWITCHABLE = frozenset(name for name, bug in BUGS.items() if bug.stage)
