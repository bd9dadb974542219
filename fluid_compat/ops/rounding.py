"""Quotients and square roots that are rounded as IEEE 754 asks, on every device.

XLA divides by a constant by multiplying with its reciprocal, and a GPU's float32 division and
square root are off by up to two units in the last place. Then `floor(41 / 41)` is 0.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array


def _refined(estimate: Array, total: Array, factor: Array, slope: Array) -> Array:
    """One step of Newton's method on `estimate * factor = total`, with an exact residual."""
    kind = jnp.finfo(total.dtype)
    # Halves of the digits multiply without rounding (Dekker's product).
    half = (kind.nmant - 1) // 2
    a, b = (jax.lax.reduce_precision(each, kind.nexp, half) for each in (estimate, factor))
    a_low, b_low = estimate - a, factor - b
    step = (total - a * b - a * b_low - a_low * b - a_low * b_low) / slope
    # Near the smallest numbers the low halves underflow, and adding 0 would lose the sign of -0.
    smallest = jnp.minimum(abs(total), jnp.minimum(abs(estimate), abs(factor)))
    is_usable = jnp.isfinite(step) & (smallest > kind.tiny / kind.eps**2)
    return jnp.where(is_usable, estimate + jax.lax.stop_gradient(step), estimate)


def quotient(x: Any, y: Any) -> Array:
    """`x / y`, for a result that may be rounded to a whole number or compared."""
    dtype = jnp.result_type(x, y, 1.0)
    wide = jnp.promote_types(dtype, np.float32)
    x, y = jnp.asarray(x, wide), jnp.asarray(y, wide)
    return _refined(x / y, x, y, y).astype(dtype)


def rounded(x: Any) -> Any:
    """`x`, in a form that XLA can neither fuse into a later sum nor regroup with it."""
    is_traced_float = isinstance(x, jax.core.Tracer) and jnp.issubdtype(x.dtype, jnp.floating)
    return jnp.where(x == x, x, np.nan) if is_traced_float else x


def square_root(x: Array) -> Array:
    root = jnp.sqrt(x)
    return _refined(root, x, root, 2 * root) if x.dtype == np.float32 else root
