"""COO and CSR tensors, eager or in a graph."""

from .._missing import lazy_attributes
from .creation import data, from_scipy, sparse_coo_tensor, sparse_csr_tensor
from .functions import (
    astype,
    coalesce,
    cols,
    crows,
    indices,
    is_same_shape,
    mask_as,
    nnz,
    to_dense,
    to_scipy,
    to_sparse_coo,
    to_sparse_csr,
    values,
)

__getattr__ = lazy_attributes(__name__)
