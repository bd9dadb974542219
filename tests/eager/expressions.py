"""Expressions whose results Paddle 3.3.1 has given. To record them again, with that Paddle:

python tests/eager/expressions.py
"""

import json
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_name("expressions.json")
_random = np.random.RandomState(0)
INPUTS = {
    "x": _random.uniform(-2, 2, (2, 3)).astype("float32"),
    "y": _random.uniform(0.5, 2, (2, 3)).astype("float32"),
    "v": _random.uniform(-2, 2, 3).astype("float32"),
    "cube": _random.uniform(-2, 2, (2, 3, 2)),
    "i": np.array([[-7, 7, 2], [0, 3, -4]], "int32"),
    "at": np.array([1, 0, 1]),
    "odd": np.array([0.5, 1.5, -2.5, np.inf, np.nan], "float32"),
}

# These run eagerly and in a graph. Where one uses `x`, the gradient is recorded too.
DENSE = """
x + v; 2 - x; x * y / 3; 1 / y; y ** x; 2 ** v; -x; abs(x); v % 0.7; x @ v; v @ v
i + 1; i ** 2; P.equal(odd, odd); P.not_equal(v * 1e-9, v * 0); P.maximum(x, P.clip(x, 0.3))
P.minimum(odd, odd * 0 + 1); P.bitwise_xor(i, i + 1); P.log2(y); P.expm1(v); P.cosh(v)
P.scale(i, 2.5, 1.5); x[0, 0] * x[1, 1]; P.nonzero(i * 0)
P.add(x, v); P.subtract(v, y); P.multiply(y, y); P.divide(i, i + 8); P.pow(y, 3); P.neg(v)
P.maximum(x, v); P.minimum(y, v); P.floor_divide(i, i * 0 - 2); P.remainder(i, i * 0 + 3)
P.exp(i); P.log(y); P.log1p(y); P.sqrt(y); P.rsqrt(y); P.square(x); P.reciprocal(y); P.erf(v)
P.sin(v); P.cos(v); P.tan(x); P.tanh(v); P.asin(v / 2); P.acos(v / 2); P.atan(v); P.sign(i)
P.floor(v); P.ceil(v); P.round(odd); P.isnan(odd); P.isinf(odd); P.isfinite(odd)
P.clip(x, -0.5, 0.5); P.clip(i, max=2); P.scale(x, 2.0, 1.0, False); P.add_n([x, y, x])
P.cast(v, 'int64'); v.astype(P.float64); P.clone(x); P.assign(v); P.assign(np.array([0.1]))
y > v; P.less_equal(y, y); P.equal(i, i * i); P.not_equal(at, at); (y > 1) & ~(v > 0)
P.logical_and(y > 1, v > 0); P.logical_or(y > 1, y < 0.9); P.logical_xor(i, i + 7); P.logical_not(i)
P.isclose(odd, odd); P.isclose(odd, odd, equal_nan=True); P.allclose(y, y + 1e-7); P.equal_all(y, v)
x.sum(); P.sum(i, 1); P.sum(y > 1); P.sum(cube, [0, 2], keepdim=True); x.mean(0); P.max(x, 1)
P.min(y, keepdim=True); P.prod(x, -1); P.all(i, 0); P.any(i > 5); P.var(x, 1); P.std(cube)
P.var(y, unbiased=False); P.logsumexp(x * 50, 1); P.norm(x); P.norm(y, 1, 1); P.norm(v, np.inf)
P.cumsum(x, 1); P.cumsum(i); P.matmul(x, y, transpose_y=True); P.matmul(v, y.T); P.dot(y, y)
P.bmm(cube, cube.transpose([0, 2, 1])); P.mm(y.t(), y)
P.reshape(x, [-1]); cube.reshape([0, -1]); P.flatten(cube, 1); P.flatten(cube, 0, 1); P.numel(y)
P.unsqueeze(v, [0, -1]); P.squeeze(cube[:, :1], [1, 2]); P.concat([x, y], 1); P.stack([x, y], -1)
P.split(x, [1, -1], 1); P.chunk(cube, 2, -1); P.unstack(y, 1); P.tile(x, [2, 1, 2]); P.shape(cube)
P.expand(v, [2, -1]); P.expand_as(v, y); P.flip(x, 1); P.slice(cube, [1, 2], [1, 0], [9, -1])
P.gather(x, at); P.index_select(cube, at, 2); P.gather_nd(x, P.stack([at, at], 1)); P.tril(x)
P.triu(y, 1); x[1]; x[:, ::-2]; x[1, 2]; cube[..., None, 1]; x[at]; x[y > 1]
P.argmax(y); P.argmax(cube, 1); P.argmin(y, -1, True, 'int32'); P.argmax(v, 0); P.sort(x, 0)
P.argsort(y, descending=True); P.topk(x, 2); P.topk(y, 1, 0, largest=False); P.nonzero(i)
P.where(y > 1, x, v); P.where(v > 0, 1.0, v); P.where(i > 0); P.masked_select(x, y > 1)
P.zeros([2]); P.ones([2, 1], 'int32'); P.full([2], 0.1, 'float64'); P.full([1], True); P.eye(2, 3)
P.full(P.shape(y), 2**40 + 1, 'int64'); P.ones_like(i); P.full_like(cube, 0.1)
P.zeros_like(y, 'bool')
P.arange(4); P.arange(0, 1, 0.25); P.arange(at[1], at[0] + 3); P.linspace(0, 1, 3)
P.to_tensor([1, 2.5]); P.to_tensor(3); P.to_tensor([True], 'int8')
F.softmax(x, 0); F.log_softmax(x); F.relu(x); F.sigmoid(v); F.one_hot(at, 3)
"""

# On Variables, these keep Fluid's meaning: its operators, and no rank 0.
EAGER_ONLY = """
i / 2; i * 1.5; i // 2; i % -3; v // 0.7; (i > 0) + 0; cube * 0.1; cube[:, :, 0] + x
~i & i * i; P.stack([x[0, 0], x[1, 1]])
"""

SPARSE = """
S.mask_as(x, coo([[1, 0, 1], [2, 1, 0]], [1.0, 0.0, 3.0], [2, 3]))
S.mask_as(x, coo([[1, 0, 1], [2, 1, 2]], [1.0, 2.0, 3.0], [2, 3]))
S.mask_as(x, coo([[1, 0, 1], [2, 1, 2]], [1.0, 2.0, 3.0], [2, 3])).values()
S.mask_as(x, coo([[1, 0, 1], [2, 1, 2]], [1.0, 2.0, 3.0], [2, 3])).to_dense()
S.mask_as(x, coo([[1]], [[1.0, 0.0, 0.0]], [2, 3]))
S.mask_as(x, csr([0, 0, 3], [2, 0, 2], [1.0, 2.0, 3.0], [2, 3]))
S.mask_as(x, csr([0, 0, 0], np.zeros(0, 'int64'), np.zeros(0, 'float32'), [2, 3]))
S.mask_as(cube, csr([0, 0, 0, 0, 0, 1, 1, 3], [1, 0, 1], np.ones(3), [2, 3, 2]))
S.mask_as(i, i.to_sparse_csr()); S.mask_as(cube, F.relu(cube).to_sparse_coo(2))
F.relu(x).to_sparse_coo(2).values(); F.relu(cube).to_sparse_csr(); i.to_sparse_coo(1)
i.to_sparse_csr().to_sparse_coo(2); i.to_sparse_coo(2).to_sparse_csr(); i.to_sparse_csr().to_dense()
coo([[1, 0, 1], [2, 1, 2]], v, [2, 3]).coalesce(); coo([[1, 0, 1], [2, 1, 2]], v, [2, 3]).to_dense()
coo([[1, 0]], [[1, 2], [3, 4]]); coo([[1, 0]], [1, 2], [3], 'float64')
"""


def cases(table):
    return [case for line in table.strip().splitlines() for case in line.split("; ")]


CASES = cases(DENSE) + cases(EAGER_ONLY) + cases(SPARSE)


def evaluate(paddle, expression, tensors):
    sparse = paddle.sparse
    names = {"P": paddle, "F": paddle.nn.functional, "S": sparse, "np": np, **tensors}
    result = eval(
        expression, dict(names, coo=sparse.sparse_coo_tensor, csr=sparse.sparse_csr_tensor)
    )
    return list(result) if isinstance(result, (list, tuple)) else [result]


def parts(tensor):
    if not tensor.is_sparse():
        return [tensor]
    pattern = [tensor.indices()] if tensor.is_sparse_coo() else [tensor.crows(), tensor.cols()]
    return [*pattern, tensor.values()]


def weights_for(shape):
    return np.arange(1, np.prod(shape) + 1, dtype="float32").reshape(shape)


def run_eagerly(paddle, expression):
    """The results, then the gradient of `x` under `weights_for` or None, as arrays."""
    tensors = {name: paddle.to_tensor(array) for name, array in INPUTS.items()}
    tensors["x"].stop_gradient = False
    results = evaluate(paddle, expression, tensors)
    arrays = [part.numpy() for result in results for part in parts(result)]
    first = results[0]
    if first.is_sparse():
        first.backward()
    elif not first.stop_gradient:
        first.backward(paddle.to_tensor(weights_for(first.shape), first.dtype))
    gradient = tensors["x"].grad
    return arrays, None if gradient is None else gradient.numpy()


def recorded():
    """Each expression's results and gradient."""

    def array(entry):
        return entry and np.array(entry[2], entry[0]).reshape(entry[1])

    entries = json.loads(RECORDING.read_text())["cases"]
    return {case: ([*map(array, out)], array(grad)) for case, (out, grad) in entries.items()}


if __name__ == "__main__":
    import paddle

    def entry(array):
        return None if array is None else [array.dtype.name, array.shape, array.ravel().tolist()]

    lines = []
    for case in CASES:
        results, gradient = run_eagerly(paddle, case)
        lines.append(f"{json.dumps(case)}: {json.dumps([[*map(entry, results)], entry(gradient)])}")
    body = ",\n".join(lines)
    RECORDING.write_text(f'{{"paddle": "{paddle.__version__}", "cases": {{\n{body}\n}}}}\n')
