"""Arithmetic, comparisons, logic and Python's operators."""

import operator
from functools import partial

import numpy as np

from ..table import L, bools, case, floats, given, ints, raw_op

BROADCASTS = {
    "same": ((2, 3), (2, 3), -1),
    "axis": ((2, 3, 2), (3,), 1),
    "trailing 1": ((2, 3, 2), (3, 1), 1),
    "small x": ((3,), (2, 3, 2), 1),
    "both grow": ((3, 1), (1, 4), -1),
}
for kind in ("add", "sub", "mul", "div", "max", "min", "pow"):
    for label, (x, y, axis) in BROADCASTS.items():
        if kind in ("sub", "div") or label == "axis":
            left = floats(*x, low=0.5, high=2, fixed=len(x) < len(y))
            right = floats(*y, low=0.5, high=2, fixed=x[0] != y[0] or len(x) != len(y))
            case(
                f"{kind} {label}",
                partial(getattr(L, "elementwise_" + kind), axis=axis),
                left,
                right,
            )
SIGNED = given([7, -7, 7, -7, 6], "int64"), given([2, 2, -2, -2, 3], "int64")
for kind in ("add", "mul", "div", "mod", "floordiv", "max"):
    case(f"{kind} int64", getattr(L, "elementwise_" + kind), *SIGNED)
case("pow int32", L.elementwise_pow, ints(6, 6, dtype="int32"), ints(4, 6, dtype="int32"))
case("mod float", L.elementwise_mod, given([7.5, -7.5, 7.5]), given([2, 2, -2]), grad=False)
case("max tie", L.elementwise_max, given([1, 2, 3]), given([1, 3, 2]))
case("min tie", L.elementwise_min, given([1, 2, 3]), given([1, 3, 2]))
case("mul float64", L.elementwise_mul, floats(2, 2, dtype="float64"), floats(2, 2, dtype="float64"))
case("add named", partial(L.elementwise_add, name="own"), floats(2, 3), floats(3, fixed=True))
case("add column", partial(L.elementwise_add, axis=0), floats(3, 2), floats(3))
case("add mismatch", L.elementwise_add, floats(2, 3), floats(2, 4), raises=True)
case("add mixed dtypes", L.elementwise_add, floats(2), ints(3, 2), raises=True)
case("minus", lambda x, y: raw_op("minus", {"X": x, "Y": y}), floats(2, 3), floats(2, 3))

for kind in ("less_than", "less_equal", "greater_than", "greater_equal", "equal", "not_equal"):
    case(kind, getattr(L, kind), ints(3, 4, 3), ints(3, 3, fixed=True))
NEAR = given([1, 1e-9, 1e-7, np.inf, np.nan]), given([1, 0, 0, np.inf, np.nan])
case("equal floats", L.equal, *NEAR)
case("not_equal floats", L.not_equal, *NEAR)
for kind in ("and", "or", "xor"):
    case("logical " + kind, getattr(L, "logical_" + kind), bools(3, 4), bools(3, 4))
case("logical not", L.logical_not, bools(3, 4))
case("logical named", lambda x: L.logical_not(L.logical_or(x, x, name="a"), name="b"), bools(3, 2))

case("scale", lambda x: L.scale(x, 2.5, 0.5), floats(2, 3))
case("scale bias first", lambda x: L.scale(x, 2.5, 0.5, False, name="own"), floats(2, 3))
case("scale tensor", L.scale, floats(2, 3), floats(1, fixed=True, grad=False))
case("scale integers", lambda x: L.scale(x, 2.5, 1.5), ints(9, 2, 3))
case("sums", lambda x, y: L.sums([x, y, x]) * 2, floats(2, 3), floats(2, 3))
case("sum of one", L.sum, floats(2, 3))
case("increment", lambda x: L.increment(x, 2.0, in_place=False), given([3], "int64", fixed=True))

POSITIVE = floats(3, 2, low=0.5, high=2)
for kind in ("add", "sub", "mul", "truediv", "pow", "lt", "ge", "eq", "ne"):
    apply = getattr(operator, kind)
    case(
        "operator " + kind, lambda x, y, f=apply: [f(x, y), f(x, 1.5), f(2, x)], POSITIVE, POSITIVE
    )
case("operator on integers", lambda x, y: [x / y, x // y, x % y, x / 2, x * 2.0, -x], *SIGNED)
case(
    "operator casts the right side", lambda x, y: [x + y, y * x], floats(3, grad=False), ints(4, 3)
)
case("number over a fixed shape", lambda x: 3 / x, floats(2, 3, low=1, high=2, fixed=True))
case("astype", lambda x: x.astype("float64"), floats(2, 3))
