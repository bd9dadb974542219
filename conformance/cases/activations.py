"""Functions of each element, on their corners too, and clipping."""

from functools import partial

import numpy as np

from ..table import L, case, floats, fluid, given, ints, raw_op

# Every corner of the defaults, and of the attributes below.
CORNERS = [[-30, -3, -2.5, -1], [-0.5, -0.25, 0, 0.25], [0.5, 1, 1.5, 2], [2.5, 3, 6, 30]]
for name in [
    "abs",
    "atan",
    "brelu",
    "ceil",
    "cos",
    "elu",
    "erf",
    "floor",
    "gelu",
    "hard_shrink",
    "hard_sigmoid",
    "hard_swish",
    "leaky_relu",
    "logsigmoid",
    "mish",
    "relu",
    "relu6",
    "round",
    "selu",
    "sigmoid",
    "sign",
    "sin",
    "soft_relu",
    "softplus",
    "softshrink",
    "softsign",
    "square",
    "stanh",
    "swish",
    "tanh",
    "tanh_shrink",
    "thresholded_relu",
]:
    case(name, getattr(L, name), given(CORNERS), lod=name in ("relu", "gelu", "mish"))
for name in ("acos", "asin", "exp", "log", "log1p", "reciprocal", "rsqrt", "sqrt"):
    case(name, getattr(L, name), floats(2, 3, low=0.1, high=0.9), lod=name in ("log", "sqrt"))
ATTRIBUTES = {
    "brelu": [(-1.0, 2.0, "own")],
    "elu": [(0.5,), (-0.5,)],
    "gelu": [(True,)],
    "hard_shrink": [(1.5,)],
    "hard_sigmoid": [(0.5, 0.25)],
    "hard_swish": [(4.0, 2.0, 1.0)],
    "leaky_relu": [(0.3,), (2.0,), (-0.5,), (0.0,)],
    "mish": [(2.0,)],
    "relu6": [(2.0,)],
    "selu": [(1.5, 0.5)],
    "soft_relu": [(2.0,)],
    "softshrink": [(1.0,)],
    "stanh": [(0.5, 2.0)],
    "swish": [(0.5,)],
    "thresholded_relu": [(-0.5,)],
}
for name, choices in ATTRIBUTES.items():
    for args in choices:
        layer = getattr(L, name)
        case(f"{name} {args}", lambda x, f=layer, a=args: f(x, *a), given(CORNERS), lod=False)
case(
    "float64",
    lambda x: [L.gelu(x), L.sigmoid(x, "own"), L.softplus(x), L.selu(x), L.erf(x), L.mish(x)],
    floats(2, 3, dtype="float64"),
)
case("swish op", lambda x: raw_op("swish", {"X": x}, beta=0.5), given(CORNERS), lod=False)
case("round halves", L.round, given(np.arange(-5, 6).reshape(11, 1) + 0.5))
case(
    "round halves away",
    L.round,
    given([0.5, -2.5] * 4),
    grad=False,
    expect=lambda x: x + np.sign(x) / 2,
)
case("integers", lambda x: [L.abs(x), L.square(x), L.pow(x, 3), L.exp(x)], ints(5, 6, low=-4))
case("sqrt of integers", L.sqrt, ints(5, 3), raises=True)
case("sqrt and log at 0", lambda x: L.sqrt(x) + L.log(x), given([0, 1, 4]), lod=False)
case("sign of an array", lambda: L.sign(np.array([-2, 0, 3], "float32")), other_graph="names")
case("act", lambda x: L.fc(L.fc(x, 3, act="tanh"), 2, act="leaky_relu"), floats(3, 2))
case("pow", lambda x: [L.pow(x, 2), L.pow(x, 3.0, "own"), L.pow(x)], given(CORNERS))
case("pow fraction", lambda x: [L.pow(x, 0.5), L.pow(x, -1.5)], floats(2, 3, low=0.5, high=2))
case("pow tensor", L.pow, floats(2, 3), given([3], fixed=True, grad=False))

case("clip", lambda x: [L.clip(x, -1, 2), L.clip(x, 0.0, 0.5, "own")], given(CORNERS))
case("clip backwards", partial(L.clip, min=1, max=0), floats(2, 2), raises=True)
BOUND = given([1], fixed=True, grad=False)
case(
    "clamp",
    lambda x, b: [L.clamp(x, -1.0), L.clamp(x, None, b), L.clamp(x, b, 3.0, name="own")],
    given(CORNERS),
    BOUND,
)
case(
    "clip_by_norm",
    lambda x: [L.clip_by_norm(x, 0.5), L.clip_by_norm(x, 9.0, "own")],
    floats(3, 2),
    grad=False,
)


def clipped_rows(limit, ids):
    """The limit applies to a sparse gradient in which row 1 comes three times."""
    loss = L.reduce_sum(L.square(L.embedding(ids, [4, 3], is_sparse=True)))
    [(_, rows)] = fluid.backward.append_backward(loss)
    return L.get_tensor_from_selected_rows(limit(rows))


for label, ids in (("distinct", [[3], [0], [2]]), ("repeated", [[3], [0], [3]])):
    case(
        f"merge_selected_rows of {label} rows",
        partial(clipped_rows, L.merge_selected_rows),
        given(ids, "int64", fixed=True),
        grad=False,
        lod=False,
    )
for limit in (partial(L.clip, min=-1, max=1), partial(L.clip_by_norm, max_norm=0.5)):
    case(
        limit.func.__name__ + " of rows",
        partial(clipped_rows, limit),
        given([[1], [3], [1], [1]], "int64"),
        grad=False,
        other_shapes="Paddle declares the rows of a sparse gradient with the table's height",
    )
