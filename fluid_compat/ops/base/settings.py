"""The JAX settings that ops assume. They are scoped, since users mix this with their own JAX."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import jax

from ... import settings


def product_precision() -> str:
    """Float32 products are float32 on a GPU too, unless the user asks for TF32."""
    return "tensorfloat32" if settings.tf32() else "highest"


@contextlib.contextmanager
def paddle_numerics() -> Iterator[None]:
    """Real 64-bit types, NumPy's broadcasting, and the precision of products."""
    with (
        jax.enable_x64(True),
        jax.default_matmul_precision(product_precision()),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
