"""The bugs of Paddle's that each recording holds, from recorded_bugs.tsv."""

import csv
import os
from pathlib import Path
from unittest import mock

from fluid_compat.bugs import VARIABLE

with Path(__file__).with_suffix(".tsv").open(encoding="utf-8", newline="") as file:
    _rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    RECORDED_BUGS = {(row["family"], row["case"]): row["bugs"] for row in _rows}


def with_its_bugs(family, name):
    """A context in which just the bugs of that recording are on, in child processes too."""
    return mock.patch.dict(os.environ, {VARIABLE: RECORDED_BUGS.get((family, name), "")})
