"""The FLUID_COMPAT_* environment variables that change how programs run. docs/guide.md lists them.

Each is read when it is needed, so a script or a test may set it after the import.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

TIERS = ("auto", "op", "whole")


def _choice(name: str, choices: tuple[str, ...]) -> str:
    """The first is the default."""
    chosen = os.environ.get(f"FLUID_COMPAT_{name}") or choices[0]
    if chosen not in choices:
        allowed = " or ".join([", ".join(choices[:-1]), choices[-1]])
        raise ValueError(f"FLUID_COMPAT_{name} must be {allowed}, not {chosen!r}")
    return chosen


def _is_on(name: str) -> bool:
    return os.environ.get(f"FLUID_COMPAT_{name}", "0") not in ("", "0")


def tier() -> str:
    return _choice("TIER", TIERS)


def tf32() -> bool:
    return _choice("TF32", ("0", "1")) == "1"


def explains() -> bool:
    return _is_on("EXPLAIN")


def full_tracebacks() -> bool:
    return _is_on("TRACEBACK")


def cpu_as_gpu() -> bool:
    return os.environ.get("FLUID_COMPAT_CPU_AS_GPU") == "1"


def kernels() -> str:
    return os.environ.get("FLUID_COMPAT_KERNELS") or "auto"


def amp_dtype() -> str:
    return os.environ.get("FLUID_COMPAT_AMP_DTYPE") or "float16"


def paddle_bugs() -> str:
    return os.environ.get("FLUID_COMPAT_PADDLE_BUGS", "")


def reference() -> str | None:
    return os.environ.get("FLUID_COMPAT_REFERENCE")


def cache_folder() -> Path | None:
    """Where the compile cache lives, or None if it is turned off."""
    chosen = os.environ.get("FLUID_COMPAT_CACHE")
    if chosen is not None:
        return None if chosen in ("", "0", "off") else Path(chosen).expanduser()
    homes = {"darwin": "~/Library/Caches", "win32": os.environ.get("LOCALAPPDATA")}
    home = homes.get(sys.platform) or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(home), "fluid-compat")
