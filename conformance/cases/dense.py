"""fc, embeddings, dropout, and layers that fill or copy variables."""

import numpy as np

from ..table import L, case, floats, fluid, given, ints, raw_op

case("fc", lambda x: L.fc(x, 4), floats(3, 2, 3))
case("fc keeps dimensions", lambda x: L.fc(x, 2, 2, name="own"), floats(3, 2, 3))
case("fc last dimension", lambda x: L.fc(x, 2, -1, bias_attr=False), floats(3, 2, 3))
case("fc of two", lambda x, y: L.fc([x, y], 2, param_attr=["a", "b"]), floats(3, 2), floats(3, 4))
case("fc float64", lambda x: L.fc(x, 2), floats(3, 2, dtype="float64"))
case("mul", lambda x, y: L.mul(x, y, 2, 2, "own"), floats(2, 2, 6), floats(2, 3, 2, 2, fixed=True))
case("mul mismatch", L.mul, floats(2, 3), floats(4, 2, fixed=True), raises=True)
case("mean", lambda x: [L.mean(x), L.mean(x, "own")], floats(3, 4))

IDS = given([[1], [4], [1], [0]], "int64")
for padding in (None, 1, -1):
    case(f"embedding {padding}", lambda i, p=padding: L.embedding(i, [5, 2], padding_idx=p), IDS)
case("embedding v2", lambda i: fluid.embedding(i, [5, 2], padding_idx=2), ints(5, 3, 4))
case("embedding float64", lambda i: L.embedding(i, [5, 2], dtype="float64"), ints(5, 2, 3, 1))
case("embedding out of range", lambda i: L.embedding(i, [4, 2]), IDS, raises=True)
case("one_hot", lambda i: [L.one_hot(i, 5), fluid.one_hot(i, 6), L.one_hot(i, 2, True)], IDS)
DEPTH = given([6], "int32", fixed=True)
case("one_hot depth tensor", lambda i, d: [L.one_hot(i, d), fluid.one_hot(i, d)], IDS, DEPTH)
case("one_hot out of range", lambda i: L.one_hot(i, 4), IDS, raises=True)

for mode in ("downgrade_in_infer", "upscale_in_train"):
    for rate, testing in ((0.3, False), (1.0, False), (0.0, False), (0.3, True)):
        case(
            f"dropout {mode} {rate} {testing}",
            lambda x, m=mode, r=rate, t=testing: L.dropout(x, r, t, 7, dropout_implementation=m),
            floats(4, 5),
            grad=not testing,
        )
case("dropout seed 0", lambda x: L.dropout(x, 0.5, seed=0), floats(4, 5))
case("dropout float64", lambda x: L.dropout(x, 0.5, seed=3), floats(4, 5, dtype="float64"))
case(
    "dropout seed tensor",
    lambda x: raw_op(
        "dropout", {"X": x, "Seed": raw_op("seed", {}, dtype="int32", seed=9)}, "Out Mask"
    )[0],
    floats(4, 5),
    other_shapes="the mask of a hand-made op is declared as uint8 here",
)

case("fill_constant", lambda: [L.fill_constant([2, 3], "float32", 0.1), L.ones([2], "int32")])
case(
    "fill_constant wide",
    lambda: [
        L.fill_constant([1], t, v)
        for t, v in (("int64", 2**40 + 1), ("float64", 0.1), ("bool", True), ("float32", -np.inf))
    ],
)
SIZE = given([3], "int64", fixed=True)
case("fill_constant size list", lambda n: L.fill_constant([n, 2], "float32", 2), SIZE)
case(
    "fill_constant size tensor",
    lambda n: L.fill_constant(n, "int64", 1),
    given([2, 3], "int32", fixed=True),
)
case(
    "fill_constant value tensor",
    lambda v: L.fill_constant([2], "float32", v),
    given([3], fixed=True),
)
case(
    "batch_size_like",
    lambda x: L.fill_constant_batch_size_like(x, [-1, 2], "int64", 3),
    floats(3, 4),
)
case(
    "batch_size_like other axis",
    lambda x: L.fill_constant_batch_size_like(x, [2, 1], "float32", 1, 1, 1),
    floats(3, 4),
)
case(
    "like",
    lambda x: [L.zeros_like(x), L.ones_like(x), L.full_like(x, 2.5)],
    floats(2, 3),
    grad=False,
)
case("zeros_like2", lambda x: raw_op("fill_zeros_like2", {"X": x}), floats(2, 3), grad=False)
case("fill", lambda: raw_op("fill", {}, dtype="float32", value=[1.0, 2.0], shape=[2, 1]))
case("assign", L.assign, floats(2, 3))
for kind in ("float32", "int32", "int64"):
    case("assign " + kind, lambda k=kind: L.assign(np.arange(6).reshape(2, 3).astype(k)))
case("assign into", lambda x: L.assign(x * 2, L.create_tensor("float32")), floats(2, 3))
case(
    "cast",
    lambda x: [L.cast(x, t) for t in ("int32", "bool", "float64", "float16")],
    floats(3, 3, low=-3, high=3),
    grad=False,
)
case("cast gradient", lambda x: L.cast(x, "float64"), floats(3, 3))
case("step counter", lambda: L.autoincreased_step_counter("count", 3, 2), steps=3)
case("global var", lambda: L.increment(L.create_global_var([1], 2, "float32", True)), steps=2)
case("create_parameter", lambda x: x * L.create_parameter([3], "float32"), floats(2, 3))
