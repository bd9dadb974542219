"""Calls of each kernel that between them take every path through it."""

import jax
import jax.numpy as jnp
import numpy as np

from fluid_compat.kernels import gumbel_softmax, mask_as_coo, mask_as_csr

KEY = jax.random.key(0)
INDICES = np.array([[4, 0, 4, 2], [1, 2, 1, 0]])
CROWS, COLS = np.array([0, 0, 2, 3, 0, 1, 1, 1]), np.array([4, 1, 0, 2])


def sampling(temperature, hard, axis=-1):
    return lambda x, **mode: gumbel_softmax(x, KEY, temperature, hard, axis, **mode)


CALLS = {
    "short rows": ((1031, 2), sampling(0.5, True)),
    "rows of a warp": ((67, 200), sampling(0.5, False)),
    "rows of four warps": ((5, 3001), sampling(1.0, True)),
    "long rows": ((3, 250_000), sampling(0.5, False)),
    "middle axis": ((3, 67, 33), sampling(2.0, True, 1)),
    "long columns": ((2001, 9), sampling(2.0, True, 0)),
    "coo": ((5, 3, 7), lambda x, **mode: mask_as_coo(x, INDICES, **mode)),
    "csr": ((2, 3, 5), lambda x, **mode: mask_as_csr(x, CROWS, COLS, **mode)),
}
TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-4, "float64": 1e-10}
CASES = [(name, dtype) for name in CALLS for dtype in TOLERANCE]
CASES += [("coo", dtype) for dtype in ("bool", "int8", "uint8", "int16", "int32", "int64")]


def with_gradient(name, **mode):
    def run(x):
        if not jnp.issubdtype(x.dtype, jnp.floating):
            return (CALLS[name][1](x, **mode),)
        out, pull = jax.vjp(lambda x: CALLS[name][1](x, **mode), x)
        return out, pull(out)[0]

    return jax.jit(run)


def kernel_count(name, dtype):
    """One each way, and two for rows that are cut into pieces."""
    return (2 if dtype in TOLERANCE else 1) * (2 if name.startswith("long") else 1)
