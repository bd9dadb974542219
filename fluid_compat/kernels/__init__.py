"""Plain JAX functions, each with a Pallas kernel for GPUs and a reference for other devices.

They work under `jit`, `grad` and `vmap`. Pallas is imported only when a kernel is chosen.
"""

from .gumbel import gumbel_softmax
from .mask import mask_as_coo, mask_as_csr

__all__ = ["gumbel_softmax", "mask_as_coo", "mask_as_csr"]
