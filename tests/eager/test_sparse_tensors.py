import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fluid_compat import fluid, paddle

S = paddle.sparse
coo, csr = S.sparse_coo_tensor, S.sparse_csr_tensor
DENSE = np.arange(1, 121, dtype="float32").reshape(10, 12)


def pattern(count):
    chosen = np.zeros(DENSE.size, "float32")
    chosen[np.random.default_rng(count).permutation(DENSE.size)[:count]] = 1
    return chosen.reshape(DENSE.shape)


def sparse(array, layout):
    tensor = paddle.to_tensor(array)
    return tensor.to_sparse_coo(2) if layout == "coo" else tensor.to_sparse_csr()


@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", "float16", "bfloat16", "complex128"])
def test_dtypes(dtype):
    x = paddle.to_tensor(DENSE % 7, dtype)
    found = S.mask_as(x, sparse(pattern(9), "csr"))
    assert_array_equal(found.values().numpy(), x.numpy()[pattern(9) > 0], strict=True)
    assert_array_equal(found.to_dense().numpy() != 0, DENSE % 7 * pattern(9) != 0)


def test_an_empty_coo_mask():
    x = paddle.to_tensor(DENSE, stop_gradient=False)
    found = S.mask_as(x, coo([[], []], [], DENSE.shape))
    found.backward()
    assert found.nnz() == 0 and found.indices().shape == [2, 0]
    assert_array_equal(x.grad, 0 * DENSE)


@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_gradients_of_two_uses_add_up(layout):
    x = paddle.to_tensor(DENSE, stop_gradient=False)
    found = S.mask_as(x, sparse(pattern(9), layout))
    ((found.values() ** 2).sum() + found.to_dense().sum()).backward()
    assert_allclose(x.grad, (2 * DENSE + 1) * pattern(9), rtol=1e-6)


def test_a_given_gradient_is_read_at_the_mask():
    x = paddle.to_tensor(DENSE, stop_gradient=False)
    S.mask_as(x, sparse(pattern(9), "csr")).backward(sparse(DENSE * pattern(60), "coo"))
    assert_array_equal(x.grad, DENSE * pattern(60) * pattern(9))


def test_gradients_pass_through_construction_and_conversions():
    values = paddle.to_tensor([1.0, 2.0, 4.0], stop_gradient=False)
    made = coo([[1, 0, 1], [2, 1, 2]], values, [2, 3], stop_gradient=False)
    dense = made.coalesce().to_sparse_csr().to_sparse_coo(2).to_dense()
    (dense * DENSE[:2, :3]).sum().backward()
    assert dense.tolist() == [[0, 2, 0], [0, 0, 5]] and values.grad.tolist() == [15, 2, 15]


def test_unsorted_coo_keeps_its_dense_value_as_csr():
    made = coo([[1, 0, 1], [2, 1, 0]], [1, 2, 3], [2, 3])
    assert made.to_sparse_csr().to_dense().tolist() == [[0, 2, 0], [3, 0, 1]]


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_scipy_round_trip(layout):
    matrix = scipy.sparse.coo_array(([1.0, 2.0, 4.0], ([1, 0, 1], [2, 1, 2])), (3, 4))
    tensor = S.from_scipy(matrix.asformat(layout))
    assert tensor.is_sparse_csr() == (layout == "csr") and matrix.nnz == 3
    assert_array_equal(tensor.to_dense().numpy(), matrix.toarray(), strict=True)
    assert_array_equal(tensor.to_scipy().toarray(), matrix.toarray())


@pytest.mark.parametrize("source", ["coo", "csr", "indices"])
def test_a_new_count_compiles_nothing_in_a_graph(source, compilations):
    x = fluid.data("x", DENSE.shape)
    x.stop_gradient = False
    if source == "indices":
        parts = fluid.data("indices", [2, None], "int64"), fluid.data("values", [None])
        mask = coo(*parts, DENSE.shape)
    else:
        mask = S.data("mask", DENSE.shape)
    found = S.mask_as(x, mask)
    loss = fluid.layers.reduce_mean(found.values() * 2) + fluid.layers.reduce_sum(found.to_dense())
    fetches = [found, loss, *fluid.gradients(loss, x)]
    executor = fluid.Executor(fluid.CPUPlace())
    for count in (70, 65, 81, 96):
        chosen = pattern(count)
        if source == "indices":
            feed = {"indices": np.stack(chosen.nonzero()), "values": np.ones(count, "f")}
        else:
            feed = {"mask": S.from_scipy(scipy.sparse.coo_array(chosen).asformat(source))}
        compilations.clear()
        result, total, gradient = executor.run(feed={"x": DENSE, **feed}, fetch_list=fetches)
        assert count == 70 or not compilations
        assert_array_equal(result.values(), DENSE[chosen > 0])
        assert_allclose(total, (DENSE * chosen).sum() * (1 + 2 / count), rtol=1e-6)
        assert_allclose(gradient, chosen * (1 + 2 / count), rtol=1e-6)


def test_a_sum_of_different_patterns_is_refused():
    x = fluid.data("x", DENSE.shape)
    total = fluid.layers.sums([x.to_sparse_csr(), (1 - x).to_sparse_csr()])
    with pytest.raises(ValueError, match="pattern"):
        fluid.Executor(fluid.CPUPlace()).run(feed={"x": pattern(60)}, fetch_list=[total])


def test_an_eager_mask_is_a_constant_in_a_graph():
    found = S.mask_as(fluid.data("x", [None, 12]), sparse(pattern(9), "csr"))
    fetches = [found.values(), found.cols(), found.nnz()]
    executor = fluid.Executor(fluid.CPUPlace())
    values, cols, count = executor.run(feed={"x": DENSE}, fetch_list=fetches)
    assert_array_equal(values, DENSE[pattern(9) > 0])
    assert_array_equal(cols, pattern(9).nonzero()[1])
    assert count.tolist() == [9]
    with pytest.raises(ValueError, match=r"\[9, 12\], but the mask has \[10, 12\]"):
        executor.run(feed={"x": DENSE[1:]}, fetch_list=fetches)


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: coo([[1, 3]], [1, 2], [3]), ValueError, "index 3 is out of range"),
        (lambda: coo([[1, -1]], [1, 2], [3]), ValueError, "index -1 is out of range"),
        (lambda: coo([[1, 0]], [1, 2, 3], [3]), ValueError, "values must have shape"),
        (lambda: coo([[1.0]], [1], [3]), TypeError, "integers"),
        (lambda: csr([0, 1, 1], [7], [1], [2, 3]), ValueError, "index 7 is out of range"),
        (lambda: csr([0, 2, 1], [0], [1], [2, 3]), ValueError, "must rise"),
        (lambda: csr([0, 1], [0], [1], [2, 3]), ValueError, "needs 3 crows"),
        (lambda: paddle.ones([3]).to_sparse_csr(), ValueError, "rank 2 or 3"),
        (lambda: S.mask_as(paddle.ones([4]), coo([[1]], [1], [3])), ValueError, "the mask has"),
        (lambda: S.mask_as(paddle.ones([3]), paddle.ones([3])), TypeError, "must be a sparse"),
        (lambda: coo([[1]], [1], [3]).crows(), TypeError, "has no crows"),
        (lambda: coo([[1]], [1], [3]).numpy(), TypeError, "to_dense"),
        (lambda: coo([[1]], [1], [3]) + 1, TypeError, "to_dense"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
