"""Keeping JAX's own records out of a script's log."""

from __future__ import annotations

import functools
import warnings
from types import ModuleType

from .import_hooks import AfterImport


def _quiet(name: str, jax: ModuleType) -> None:
    import logging  # not above: every child of `run` imports this module

    # Without a level they inherit the root's, which scripts set to INFO or DEBUG for themselves.
    # JAX_LOGGING_LEVEL gives them one.
    for logger in map(logging.getLogger, ("jax", "jaxlib")):
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.WARNING)
    # A forked child runs its programs in a helper process, and so cannot deadlock in XLA.
    warnings.filterwarnings("ignore", r"os\.fork\(\) was called.*JAX is multithreaded")


@functools.cache
def quiet_jax() -> None:
    AfterImport(["jax"], _quiet).install()
