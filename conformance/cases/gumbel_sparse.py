"""Ops that Paddle 1.8.5 lacks, against NumPy. tests/eager holds Paddle 3.3.1's recordings."""

import numpy as np

from ..table import L, case, floats, given, ints

SHAPE = [3, 4]
INDICES = given([[2, 0, 2, 1], [3, 1, 0, 1]], "int64", fixed=True)
CROWS, COLS = given([0, 2, 2, 3], "int64"), given([3, 1, 0], "int64")


def sparse():
    import paddle.sparse  # not at the top: the recorder imports this file on Paddle 1.8.5

    return paddle.sparse


def scattered(indices, values):
    dense = np.zeros(SHAPE, values.dtype)
    np.add.at(dense, tuple(indices), values)
    return dense


def coo_mask(x, indices):
    found = sparse().mask_as(x, sparse().sparse_coo_tensor(indices, np.ones(4), SHAPE))
    return [found.values(), found.to_dense(), found.indices()]


def csr_mask(x, crows, cols):
    found = sparse().mask_as(x, sparse().sparse_csr_tensor(crows, cols, np.ones(3), SHAPE))
    return [found.values(), found.crows()]


def converted(indices, values):
    merged = sparse().sparse_coo_tensor(indices, values, SHAPE).coalesce()
    return merged.to_sparse_csr().to_sparse_coo(2).to_dense()


# Noise is below 23, so it cannot close gaps of 100.
case(
    "gumbel_softmax",
    lambda x: [L.gumbel_softmax(x, 0.5), L.gumbel_softmax(x, hard=True, axis=0)],
    given([[0, 300, 100], [200, -np.inf, 0]], grad=False),
    expect=lambda x: [x.dtype.type(x == x.max(axis, keepdims=True)) for axis in (1, 0)],
    grad=False,
)
case(
    "mask_as coo",
    coo_mask,
    floats(*SHAPE),
    INDICES,
    expect=lambda x, at: [x[tuple(at)], scattered(at, x[tuple(at)]), at],
)
case(
    "mask_as csr",
    csr_mask,
    floats(*SHAPE, dtype="float64"),
    CROWS,
    COLS,
    expect=lambda x, crows, cols: [x[[0, 0, 2], cols], crows],
    tolerance=1e-4,
)
case("conversions", converted, ints(3, 2, 12, fixed=True), floats(12), expect=scattered)
case(
    "from dense",
    lambda x: [x.to_sparse_coo(2).values(), x.to_sparse_csr().to_dense()],
    floats(*SHAPE),
    expect=lambda x: [x.ravel(), x],
)
