"""Keeping JAX's own records out of a script's log."""

import logging
import warnings


def quiet_jax() -> None:
    # Without a level they inherit the root's, which scripts set to INFO or DEBUG for themselves.
    for logger in map(logging.getLogger, ("jax", "jaxlib")):
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.WARNING)
    # Both are about XLA's threads. A forked child runs its programs in a helper process.
    warnings.filterwarnings("ignore", r"os\.fork\(\) was called.*JAX is multithreaded")
    warnings.filterwarnings("ignore", r"This process .* is multi-threaded, use of fork\(\)")
