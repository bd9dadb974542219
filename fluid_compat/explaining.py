"""The lines that `fluid-compat run --explain` prints."""

from __future__ import annotations

import os
import sys


def is_on() -> bool:
    return os.environ.get("FLUID_COMPAT_EXPLAIN", "0") not in ("", "0")


def say(text: str) -> None:
    print(f"fluid-compat: {text}", file=sys.stderr, flush=True)
