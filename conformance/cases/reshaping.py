"""Reshaping, joining, cutting into parts and repeating."""

from functools import partial

import numpy as np

from ..table import L, case, floats, fluid, given, ints, raw_op


def numbers(*values, dtype="int32"):
    return given(values, dtype, fixed=True)


CUBE, FIXED = floats(4, 2, 3), floats(4, 2, 3, fixed=True)
IN_PLACE = "XShape, which nothing reads, is declared from the new shape here"
NEGATIVE = "Paddle multiplies -1 into a size, and declares -2 or less"
case("reshape", lambda x: [L.reshape(x, s) for s in ([0, -1], [-1, 0, 3, 1], [-1, 3], [-1])], CUBE)
case("reshape merges rows", lambda x: [L.reshape(x, [-1, 12]), L.reshape(x, [-1, 4])], CUBE)
case(
    "reshape fixed",
    lambda x: [L.reshape(x, [3, -1], act="relu", name="own"), L.reshape(x, [0, 6])],
    FIXED,
)
case(
    "reshape in place",
    lambda x: L.reshape(x * 2, [-1, 6], inplace=True),
    CUBE,
    grad=False,
    other_shapes=IN_PLACE,
)
case("reshape list", lambda x, n: L.reshape(x, [n, 0, -1]), CUBE, numbers(2), lod=False)
case(
    "reshape tensor",
    lambda x, s: [L.reshape(x, s), L.reshape(x, [-1, 6], s)],
    CUBE,
    numbers(8, -1),
    lod=False,
)
case(
    "reshape by shape", lambda x: L.reshape(x, [L.shape(x)[0] * 2, L.shape(x)[2]]), CUBE, lod=False
)
case("reshape misfit", partial(L.reshape, shape=[-1, 5]), CUBE, raises=True)
case("reshape two free", partial(L.reshape, shape=[-1, -1]), CUBE, raises=True)
case("flatten", lambda x: [L.flatten(x, axis) for axis in (0, 1, 2, 3)], FIXED)
case(
    "flatten batch",
    lambda x: [L.flatten(x, name="own"), L.flatten(x, 2)],
    CUBE,
    other_shapes=NEGATIVE,
)
case("transpose", lambda x: [L.transpose(x, [0, 2, 1]), L.transpose(x, [2, 0, 1], "own")], CUBE)
case("transpose twice over", partial(L.transpose, perm=[0, 1, 1]), CUBE, raises=True)
case(
    "t",
    lambda x, v: [L.t(x), L.tanh(L.t(v))],
    floats(2, 3),
    floats(4),
    other_shapes="Paddle leaves two unused variables",
)
case("squeeze", lambda x: [L.squeeze(x, axes) for axes in ([], [1], [-1, 1])], floats(3, 1, 2, 1))
case("squeeze the batch", partial(L.squeeze, axes=[0]), floats(1, 3))
case("squeeze a wide axis", partial(L.squeeze, axes=[1]), CUBE, raises=True)
case(
    "unsqueeze",
    lambda x: [L.unsqueeze(x, axes) for axes in (1, [-1], [0, 2], [3, 1], [1, 1])],
    CUBE,
)
case(
    "unsqueeze tensors",
    lambda x, n, s: [L.unsqueeze(x, [n, 0]), L.unsqueeze(x, s)],
    CUBE,
    numbers(1),
    numbers(1, 3),
)
for op_type, attrs in (
    ("reshape", {"shape": [0, 6]}),
    ("flatten", {"axis": 1}),
    ("transpose", {"axis": [0, 3, 1, 2]}),
    ("squeeze", {"axes": [2]}),
    ("unsqueeze", {"axes": [1]}),
):
    case(
        "old " + op_type, lambda x, t=op_type, a=attrs: raw_op(t, {"X": x}, **a), floats(2, 2, 1, 3)
    )
case("reverse", lambda x: [L.reverse(x, 1), L.reverse(x, [0, 2])], CUBE)
case("flip", lambda x: [L.flip(x, [-1]), L.flip(x, [0, 1], "own")], CUBE)
case(
    "roll",
    lambda x: [L.tanh(L.roll(x, *how)) for how in ([1], ([1, -4], [0, 2]), (1, -1))],
    CUBE,
    other_shapes=IN_PLACE,
)
case("shape", lambda x: [L.shape(x), L.size(x), L.is_empty(x)], CUBE)
case("is_empty", lambda x: L.is_empty(L.where(x)), given([0, 0], "bool"))
case("rank", L.rank, CUBE, expect=lambda x: np.array([3], "int32"), grad=False)  # rank 0 in Paddle

case(
    "concat",
    lambda x, y: [L.concat([x, y, x], 1), L.concat([x, y], -2, "own")],
    CUBE,
    floats(4, 1, 3),
)
case("concat rows", lambda x, y: L.concat([x, y, x]), floats(3, 2), floats(3, 2))
case(
    "concat rows with a table",
    lambda x, y: [L.concat([x, y]), L.concat([y, x])],
    floats(3, 2),
    floats(2, 2, fixed=True),
)
case(
    "concat two levels",
    lambda x, y: L.concat([x, y]),
    floats(4, 1, lod=[[1, 2], [1, 1, 2]]),
    floats(3, 1, lod=[[2], [2, 1]]),
)
case("concat axis tensor", lambda x, n: L.concat([x, x], n), CUBE, numbers(-1, dtype="int64"))
case("concat int64", lambda x: L.concat([x, x], 1), ints(9, 2, 2))
case("concat misfit", lambda x, y: L.concat([x, y]), floats(2, 2), floats(2, 3), raises=True)
case("concat mixed dtypes", lambda x, y: L.concat([x, y]), floats(2), ints(2, 2), raises=True)
case("split", lambda x: L.split(x, 3) + L.split(x, [1, -1], 1, "own") + L.split(x, 2, 0), CUBE)
case("split unused part", lambda x: L.split(x, [1, 2])[1], CUBE, expect=lambda x: x[..., 1:])
case("split tensors", lambda x, n: L.split(x, [n, -1]) + L.split(x, 3, n), CUBE, numbers(2))
case("split unevenly", partial(L.split, num_or_sections=2), CUBE, raises=True)
case("stack", lambda x, y: [L.stack([x, y], 1), L.stack([x, y], -1)], floats(3, 2), floats(3, 2))
case(
    "stack first", lambda x, y: [L.stack([x, y]), L.stack(x)], floats(3, 2), floats(3, 2), lod=False
)
case("unstack", lambda x: L.unstack(x, 1) + L.unstack(x, -1), CUBE)
case("unstack first", L.unstack, FIXED)
case("unstack a batch", partial(L.unstack, num=2), floats(2, 3), expect=list)


def unbind(x):
    block = x.block
    parts = [block.create_var(name=name, dtype=x.dtype) for name in "ab"]
    block.append_op(type="unbind", inputs={"X": x}, outputs={"Out": parts}, attrs={"axis": 1})
    return parts


case("unbind", unbind, CUBE)
case("expand", lambda x: [L.expand(x, [1, 2, 1]), L.expand(x, [2, 1, 2], "own")], floats(2, 1, 2))
case(
    "expand tensors",
    lambda x, n, s: [L.expand(x, [1, n]), L.expand(x, s)],
    floats(2, 2),
    numbers(2),
    numbers(1, 3),
)
case("expand int64", partial(L.expand, expand_times=[1, 2]), ints(9, 2, 2))
case("expand too few", partial(L.expand, expand_times=[2]), CUBE, raises=True)
case(
    "expand_as",
    L.expand_as,
    floats(2, 1, 3),
    floats(4, 2, 3, grad=False),
    other_shapes="Paddle declares zeros",
)
case(
    "meshgrid",
    lambda *vectors: L.meshgrid(list(vectors)),
    floats(2),
    floats(3),
    floats(2, fixed=True),
)
for name in ("partial_concat", "partial_sum"):
    layer = getattr(fluid.contrib.layers, name)
    case(name, lambda x, y, f=layer: [f([x, y], 1, 2), f([y, x], 3)], floats(2, 4), floats(2, 4))
