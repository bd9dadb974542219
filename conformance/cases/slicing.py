"""Slices, crops, padding and `variable[...]`."""

from functools import partial

from ..table import L, case, floats, given, ints


def numbers(*values, dtype="int32"):
    return given(values, dtype, fixed=True)


CUBE, ROWS = floats(3, 3, 4), floats(2, 8)
case("slice", lambda x: [L.slice(x, [1, 2], [-2, 1], [100, -1]), L.slice(x, [0], [1], [3])], CUBE)
case(
    "slice tensors",
    lambda x, n, s: [L.slice(x, [1, 2], [n, 0], [3, n]), L.slice(x, [1, 2], s, [3, 9])],
    CUBE,
    numbers(2),
    numbers(1, -3),
)
case("slice int64", lambda x, n: L.slice(x, [1], [n], [2**31 - 1]), ints(9, 2, 4), numbers(1))
case("slice missing bound", lambda x: L.slice(x, [0, 1], [0], [1]), CUBE, raises=True)
for label, bounds in {
    "up": [(1, 100, 3), (-7, -1, 2), (-100, 5, 2)],
    "down": [(5, 0, -2), (-1, -9, -1), (100, 0, -1), (3, -100, -1)],
    "down unevenly": [(4, 0, -2), (-1, -100, -2), (100, 0, -4)],
}.items():
    case(
        "strided_slice " + label,
        lambda x, b=bounds: [L.strided_slice(x, [1], [s], [e], [step]) for s, e, step in b],
        ROWS,
    )
case(
    "strided_slice tensors",
    lambda x, n, s: [
        L.strided_slice(x, [1, 2], [0, n], [3, 4], [n, 1]),
        L.strided_slice(x, [1, 2], s, [3, 4], s),
    ],
    CUBE,
    numbers(2),
    numbers(1, 2),
)
case(
    "pad", lambda x: [L.pad(x, [0, 0, 1, 2], 0.5), L.pad(x, [1, 0, 0, 1], name="own")], floats(2, 2)
)
case(
    "pad_constant_like",
    lambda x, y: L.pad_constant_like(x, y, 1.5),
    floats(3, 4, grad=False),
    floats(2, 3),
)
case("crop", lambda x: [L.crop(x, [2, 2, 2], [1, 0, 2]), L.crop(x, [-1, 1, 3])], CUBE)
case("crop tensors", L.crop, CUBE, floats(2, 2, 1, fixed=True, grad=False), numbers(1, 0, 3))
case(
    "crop_tensor",
    lambda x: [L.crop_tensor(x, [2, -1, 2], [1, 1, 0]), L.crop_tensor(x, [-1, 2, 2])],
    CUBE,
)
case("crop_tensor lists", lambda x, n: L.crop_tensor(x, [n, -1, 2], [0, n, 1]), CUBE, numbers(2))
case("crop_tensor shape tensor", partial(L.crop_tensor, offsets=[1, 2, 0]), CUBE, numbers(2, -1, 2))
# Paddle's layer gives its op both the tensor and the attribute, which the op refuses.
case(
    "crop_tensor offsets tensor",
    L.crop_tensor,
    CUBE,
    numbers(2, 1, 2),
    numbers(1, 2, 0),
    expect=lambda x, *_: x[1:, 2:, :2],
)

case("getitem rows", lambda x: [x[0], x[-1], x[1:], x[::-1], x[1, 2, 3], x[-2, :2]], CUBE)
case("getitem columns", lambda x: [x[:, 1, :2], x[:, -1], x[:, :, ::-1], x[:] * 2], CUBE)
case("getitem strides", lambda x: [x[:, 0:3:2], x[:, 2:0:-1], x[:, :, 1::2], x[:, :, 3:0:-2]], CUBE)
case("getitem stride and position", lambda x: x[:, 1, 1::2], CUBE, grad=False)
case("getitem miscounted flip", lambda x: x[0, ::-1], CUBE)
case("getitem tensors", lambda x, n: [x[n], x[n:], x[:, 0:n, 0], x[:, n, n]], CUBE, numbers(2))
case("getitem last by tensor", lambda x, n: x[:, n], CUBE, numbers(-1))
case("getitem out of range", lambda x, n: x[n], CUBE, numbers(3), raises=True)


def as_in_numpy(name, function, *inputs):
    """Indexing that Paddle lacks. The same function runs on Variables and on arrays."""
    case(name, function, *inputs, expect=function)


def assigned(put):
    def function(x, *rest):
        x = x * 1
        put(x, *rest)
        return x

    return function


ROW_MASK = given([True, False, True], "bool")
MASK = given([[1, 0, 1], [0, 0, 0], [0, 1, 1]], "bool")
PICKS = given([2, -3, 1], "int64")
as_in_numpy(
    "get open strides",
    lambda x: [x[::2], x[..., ::-2], x[:, 1::-1], x[..., 0], x[None, :, 1]],
    CUBE,
)
as_in_numpy("get flipped row", lambda x: x[1, ::-1], ROWS)
as_in_numpy(
    "get mask",
    lambda x, r, m: [x[r], x[m], x[r, 1:, 0], x[:, r], x[r, :, [0, 3]]],
    CUBE,
    ROW_MASK,
    MASK,
)
as_in_numpy(
    "get arrays",
    lambda x, i: [x[i], x[:, i], x[i, :, i], x[0, :, i], x[[[0], [1]], i]],
    CUBE,
    PICKS,
)
case(
    "get tensor bounds",
    lambda x, n: [x[None, n, n:], x[:, ::n]],
    CUBE,
    numbers(-2),
    expect=lambda x, n: [x[None, -2, -2:], x[:, ::-2]],
)
PUTS = {
    "number under mask": (lambda x, m: x.__setitem__(m, 2.5), MASK),
    "row under mask": (lambda x, m, v: x.__setitem__(m, v), MASK, floats(4, fixed=True)),
    "each under mask": (lambda x, m, v: x.__setitem__(m, v), MASK, floats(4, 4)),
    "selection under mask": (lambda x: x.__setitem__(x > 0, x[x > 0] * 3),),
    "inner mask": (lambda x, r, v: x.__setitem__((slice(1, 3), r, 0), v), ROW_MASK, floats(2, 2)),
    "mask apart": (
        lambda x, r, v: x.__setitem__((0, slice(2), [True, False, True, True]), v),
        ROW_MASK,
        floats(3, 2),
    ),
    "slices": (lambda x, v: x.__setitem__((1, slice(None, None, -2)), v), floats(2, 1)),
    "arrays": (lambda x, i, v: x.__setitem__((i, 1, i), v), PICKS, floats(3)),
}
for label, (put, *inputs) in PUTS.items():
    as_in_numpy("put " + label, assigned(put), CUBE, *inputs)
