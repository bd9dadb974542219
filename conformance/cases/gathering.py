"""Reading and writing by index, ranking, and ops on ids."""

from functools import partial

from ..table import L, bools, case, floats, given, ints, raw_op

TABLE, CUBE = floats(4, 2), floats(3, 2, 2)
REPEATED = given([3, 1, 3, 0], "int64")
case("gather", lambda x, i: [L.gather(x, i), L.gather(x, i, False)], TABLE, REPEATED)
case("gather column", L.gather, ints(9, 4), given([[2], [0]], "int32"))
PAIRS = given([[2, 1], [0, 0], [2, 1]], "int64")
case("gather_nd", L.gather_nd, CUBE, PAIRS)
case(
    "gather_nd elements",
    partial(L.gather_nd, name="own"),
    TABLE,
    given([[[2, 1], [0, 0]]], "int32"),
)
case(
    "gather_nd one index",
    L.gather_nd,
    CUBE,
    given([2, 1], "int64", fixed=True),
    expect=lambda x, _: x[2, 1],
)
case("gather_nd out of range", L.gather_nd, CUBE, given([[0, 2]], "int64"), raises=True)
case(
    "scatter",
    lambda *a: [L.scatter(*a), L.scatter(*a, "own", False)],
    TABLE,
    REPEATED,
    floats(4, 2),
)
case("scatter_nd_add", L.scatter_nd_add, CUBE, PAIRS, floats(3, 2))
case("scatter_nd", lambda i, u: L.scatter_nd(i, u, [3, 2]), PAIRS, floats(3))
case("scatter_nd_add misfit", L.scatter_nd_add, CUBE, PAIRS, floats(3, 3), raises=True)
case(
    "index_select",
    lambda x, i: [L.index_select(x, i), L.index_select(x, i, -1)],
    floats(4, 4),
    given([3, 1, 3], "int64"),
)
case("index_sample", L.index_sample, floats(2, 4), given([[3, 3, 0], [1, 2, 0]], "int32"))
case("index_sample out of range", L.index_sample, floats(1, 2), given([[2]], "int32"), raises=True)
case(
    "multiplex",
    lambda x, y, i: L.multiplex([x, y], i),
    CUBE,
    floats(3, 2, 2),
    given([[1], [0], [1]], "int32"),
)
case(
    "where op",
    lambda c, x, y: raw_op("where", {"X": x, "Y": y, "Condition": c}),
    bools(4, 2),
    TABLE,
    floats(4, 2),
)
case("where", L.where, bools(3, 4))
case("where none", lambda x: L.shape(L.where(x)), given([0, 0], "bool"))
case(
    "nonzero", lambda x: [L.nonzero(x), *L.nonzero(x, True)], given([[0, 2], [-1, 0.5]]), grad=False
)
case(
    "mean of selected rows",
    lambda x, m: L.reduce_mean(L.gather(x, L.where(m))),
    TABLE,
    given([1, 0, 1, 1], "bool"),
)


def with_gradient(outputs):
    outputs[0].stop_gradient = False
    return outputs


case(
    "topk",
    lambda x: [*with_gradient(L.topk(x, 2)), *with_gradient(L.topk(x, 1, "own"))],
    floats(3, 2, 4),
)
case("topk of a vector", partial(L.topk, k=3), floats(5), lod=False)
case(
    "topk tensor",
    L.topk,
    floats(2, 4),
    given([3], "int32", fixed=True),
    other_shapes="Paddle declares a k of 1",
)
case("topk too many", partial(L.topk, k=3), TABLE, raises=True)
TIED = given([[1, 3, 3], [2, 2, 0], [1, 3, 0]])
case("argmax", lambda x: [L.argmax(x), L.argmax(x, 1), L.argmin(x), L.argmin(x, -1)], TIED)
case("argmax of a vector", L.argmax, ints(99, 5))
case(
    "arg_max keepdims",
    lambda x: raw_op("arg_max", {"X": x}, dtype="int64", axis=1, keepdims=True),
    TIED,
)
case(
    "argsort",
    lambda x: [*with_gradient(L.argsort(x)), *with_gradient(L.argsort(x, 0, True, "own"))],
    floats(3, 2, 4),
)
case("argsort ties", lambda x: [*L.argsort(x), *L.argsort(x, descending=True)], TIED)
case(
    "unique",
    lambda x: [*L.unique(x), *L.unique_with_counts(x, "int64")],
    given([5, 2, 5, 0, 2, 5], "int64"),
)
case("unique floats", L.unique_with_counts, given([0.5, -1, 0.5]), grad=False)
# The mean drops the LoD, which Paddle copies to this single number.
case(
    "accuracy",
    lambda x, y: [L.mean(L.accuracy(x, y, k)) for k in (1, 2)],
    floats(8, 4),
    ints(4, 8, 1),
    grad=False,
)


def counted_accuracy(x, y):
    correct, total = L.create_tensor("int64"), L.create_tensor("int64")
    return [L.accuracy(x, y, 1, correct, total), correct, total]


case(
    "accuracy counts",
    counted_accuracy,
    TIED,
    given([[1], [1], [1]], "int64"),
    grad=False,
    lod=False,
    other_shapes="the counts are int32",
)
case("accuracy negative label", L.accuracy, TIED, given([[1], [-1], [1]], "int64"), raises=True)

IDS = given([[0], [4], [6], [3]], "int64")
case("shard_index", lambda i: [L.shard_index(i, 7, 2, 1), L.shard_index(i, 9, 3, 0, -5)], IDS)
case("shard_index out of range", lambda i: L.shard_index(i, 6, 2, 1), IDS, raises=True)
for kind, width in (("int32", 1), ("int32", 11), ("int64", 1), ("int64", 9)):
    case(
        f"hash {kind} {width}",
        lambda i: raw_op("hash", {"X": i}, num_hash=2, mod_by=100003),
        ints(1000, 3, width, low=-1000, dtype=kind, lod=[[1, 2]]),
    )
