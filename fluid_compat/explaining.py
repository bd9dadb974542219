"""The lines that `fluid-compat run --explain` prints."""

from __future__ import annotations

import sys


def say(text: str) -> None:
    print(f"fluid-compat: {text}", file=sys.stderr, flush=True)
