"""Functions of sparse tensors. Those that take one tensor are its methods too."""

from __future__ import annotations

from typing import Any

from ...errors import located, user_origin
from ...graph import Variable
from ...values import numpy_dtype
from ...values.sparse import Sparse
from ..tensor.dispatch import Operand, apply, eager_op
from ..tensor.eager import Tensor
from ..tensor.engine import glue
from ..tensor.manipulation import shape
from ..tensor.mode import in_dynamic_mode
from .creation import sparse_op


def _held(x: Operand) -> Sparse:
    if not isinstance(x, Tensor) or not x.is_sparse():
        raise TypeError(located("this takes an eager sparse tensor", user_origin()))
    return x._value


def _dense_rank(x: Operand) -> int:
    return x.extras.get("dense_rank", 0) if isinstance(x, Variable) else _held(x).data.ndim - 1


def mask_as(x: Operand, mask: Operand, name: str | None = None) -> Operand:
    """The values of `x` at the mask's stored positions, in the mask's layout."""
    if isinstance(mask, Tensor):
        if not mask.is_sparse():
            message = "the mask must be a sparse tensor; make one with to_sparse_coo"
            raise TypeError(located(message, user_origin()))
        mask = mask if mask.stop_gradient else mask.detach()
        if isinstance(x, Tensor) and in_dynamic_mode():  # a small gather is quicker than dispatch
            return eager_op("sparse_mask_as", (("X", 1), ("Mask", 1)), (("Out", 1),))(x, mask)[0]
    return sparse_op("sparse_mask_as", {"X": x, "Mask": mask}, _dense_rank(mask), name=name)


def to_dense(x: Operand) -> Operand:
    """The dense tensor. Of a repeated position, the last value counts."""
    return x if isinstance(x, Tensor) and x.is_dense() else apply("sparse_to_dense", {"X": x})


def to_sparse_coo(x: Operand, sparse_dim: int | None = None) -> Operand:
    """The tensor as COO. A dense one keeps its non-zero cells over the first `sparse_dim` axes."""
    sparse_dim = x.ndim if sparse_dim is None else int(sparse_dim)
    return sparse_op("sparse_to_coo", {"X": x}, x.ndim - sparse_dim, sparse_dim=sparse_dim)


def to_sparse_csr(x: Operand) -> Operand:
    """The tensor, of rank 2 or 3, as CSR."""
    return sparse_op("sparse_to_csr", {"X": x}, 0)


def coalesce(x: Operand, name: str | None = None) -> Operand:
    """A COO tensor sorted by position, with repeated entries added up."""
    return sparse_op("sparse_coalesce", {"X": x}, _dense_rank(x), name=name)


def values(x: Operand) -> Operand:
    """The stored values."""
    return apply("sparse_values", {"X": x}, dense_rank=_dense_rank(x))


def _part(x: Operand, part: str) -> Operand:
    if isinstance(x, Variable):
        return apply("sparse_pattern", {"X": x}, part=part)
    return Tensor(getattr(_held(x), part)())


def indices(x: Operand) -> Operand:
    """A COO tensor's indices: a row per sparse axis, and a column per stored value."""
    return _part(x, "indices")


def crows(x: Operand) -> Operand:
    """Where each row of a CSR tensor starts among its stored values."""
    return _part(x, "crows")


def cols(x: Operand) -> Operand:
    """The column of each value of a CSR tensor."""
    return _part(x, "cols")


def nnz(x: Operand) -> Any:
    """The number of stored values: an int, or in a graph a Variable."""
    return shape(values(x))[0] if isinstance(x, Variable) else _held(x).nnz()


def is_same_shape(x: Operand, y: Operand) -> bool:
    """Whether two tensors, sparse or dense, have one shape."""
    return list(x.shape) == list(y.shape)


def to_scipy(x: Tensor) -> Any:
    """An eager sparse tensor as a SciPy `coo_array` or `csr_array`."""
    return _held(x).to_scipy()


def _with_dtype(value: Sparse, dtype: Any) -> Sparse:
    return value.with_data(value.data.astype(dtype))


def astype(x: Tensor, dtype: Any) -> Tensor:
    """An eager sparse tensor with its values in another dtype."""
    return x if _held(x).dtype == numpy_dtype(dtype) else glue(_with_dtype, [x], numpy_dtype(dtype))
