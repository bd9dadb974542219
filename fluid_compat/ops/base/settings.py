"""The JAX settings that ops assume. They are scoped, since users mix this with their own JAX."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def paddle_numerics() -> Iterator[None]:
    """Real 64-bit types, NumPy's broadcasting, and float32 products that are float32 on a GPU."""
    with (
        jax.enable_x64(True),
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
