"""The sequence_* layers, and the others that make or change a LoD."""

from ..table import L, case, floats, fluid, given, ints, raw_op

ONE, GAPS, TWO = [[2, 1, 4]], [[0, 3, 0, 4, 0]], [[2, 0, 2], [2, 0, 4, 1]]
X, GAPPED, NESTED = (floats(7, 2, lod=lod) for lod in (ONE, GAPS, TWO))
POOLS = ("average", "sum", "sqrt", "max", "first", "last")


def every_pool(x):
    return [L.sequence_pool(x, kind, pad_value=0.5) for kind in POOLS]


case("pool", every_pool, floats(7, 2, 3, lod=ONE))
case("pool empty sequences", every_pool, GAPPED)
case("pool two levels", every_pool, NESTED)
case("pool twice", lambda x: L.sequence_pool(L.sequence_pool(x, "sum"), "average"), NESTED)
case("pool ties", lambda x: L.sequence_pool(x, "max"), given([[1], [3], [3], [2]], lod=[[4]]))
case("pool testing", lambda x: L.sequence_pool(x, "max", True), GAPPED, grad=False)
case("first and last", lambda x: [L.sequence_first_step(x), L.sequence_last_step(x)], X)
case("pool without a LoD", lambda x: L.sequence_pool(x, "sum"), floats(3, 2), raises=True)
case("pool unknown", lambda x: L.sequence_pool(x, "median"), X, raises=True)

case("softmax", L.sequence_softmax, floats(7, 1, lod=GAPS, high=9))
case("softmax two levels", L.sequence_softmax, floats(7, lod=TWO))
case("softmax wide", L.sequence_softmax, X, raises=True)

case("expand rows", L.sequence_expand, floats(5, 3), ints(5, 7, 1, lod=GAPS))
case("expand sequences", L.sequence_expand, X, ints(5, 5, 1, lod=[[2, 0, 3]]))
case("expand empty sequences", L.sequence_expand, GAPPED, ints(5, 7, 1, lod=[[1, 2, 0, 3, 1]]))
Y = ints(5, 7, 1, lod=TWO)
case("expand by outer level", lambda x, y: L.sequence_expand(x, y, 0), X, Y)
case("expand rows by outer level", lambda x, y: L.sequence_expand(x, y, 0), floats(3, 2), Y)
case("expand rows by inner level", lambda x, y: L.sequence_expand(x, y, 1), floats(4, 2), Y)
case("expand mismatch", L.sequence_expand, floats(3, 2), Y, raises=True)
case("expand bad level", lambda x, y: L.sequence_expand(x, y, 2), X, Y, raises=True)
case("expand_as", L.sequence_expand_as, floats(5, 2, 2), ints(5, 7, 1, lod=GAPS))
case("expand_as mismatch", L.sequence_expand_as, floats(2, 2), X, raises=True)


def attention(state, memory, repeats):
    """Expanding by a LoD makes the number of sequences data, as a shrinking batch does."""
    memory = L.sequence_expand(memory, repeats)
    state = L.sequence_expand(state, repeats)
    scores = L.fc(memory * L.sequence_expand(state, memory), 1, bias_attr=False)
    context = L.sequence_pool(L.elementwise_mul(memory, L.sequence_softmax(scores), 0), "sum")
    return L.sequence_expand_as(context, memory), L.sequence_concat([memory, memory * 2])


case("attention on a padded batch", attention, floats(3, 2), X, ints(5, 5, 1, lod=[[2, 0, 3]]))

case("concat", lambda *xs: L.sequence_concat(list(xs)), X, floats(4, 2, lod=[[0, 3, 1]]), X)
case("concat integers", lambda x: L.sequence_concat([x, x]), ints(9, 7, 1, lod=GAPS))
case("concat mismatch", lambda x, y: L.sequence_concat([x, y]), X, GAPPED, raises=True)
case("reverse", L.sequence_reverse, floats(7, 2, 2, lod=GAPS))
case("reverse two levels", L.sequence_reverse, NESTED, raises=True)
case("reshape", lambda x: [L.sequence_reshape(x, n) for n in (1, 4)], floats(6, 2, lod=[[2, 0, 4]]))
case("reshape uneven", lambda x: L.sequence_reshape(x, 4), X, raises=True)


def column(*values):
    return given([[value] for value in values], "int64")


case("slice", L.sequence_slice, X, column(1, 0, 1), column(1, 1, 2))
case("slice to nothing", L.sequence_slice, X, column(1, 0, 1), column(1, 0, 2))
case("slice too far", L.sequence_slice, X, column(1, 0, 1), column(2, 1, 2), raises=True)
IDS = ints(4, 7, 1, lod=ONE)
case("scatter", L.sequence_scatter, floats(3, 4), IDS, floats(7, 1, lod=ONE))
case("enumerate", lambda i: L.sequence_enumerate(i, 3, 9), ints(5, 7, 1, lod=GAPS, dtype="int32"))
for name, ids in (("erase", IDS), ("erase two levels", Y)):
    case(name, lambda i: raw_op("sequence_erase", {"X": i}, tokens=[1, 3]), ids)

ZERO = given([0.5], fixed=True)
case("pad", L.sequence_pad, GAPPED, ZERO)
case("pad with a row", lambda x, p: L.sequence_pad(x, p, 5), X, floats(2, fixed=True))
case("pad too short", lambda x, p: L.sequence_pad(x, p, 3), X, ZERO, raises=True)
case("pad and unpad", lambda x, p: L.sequence_unpad(*L.sequence_pad(x, p, 4)), GAPPED, ZERO)
LENGTHS = given([2, 0, 3], "int64")
case("unpad", L.sequence_unpad, floats(3, 4, 2, 2), LENGTHS)
case("unpad numbers", L.sequence_unpad, floats(3, 4), LENGTHS)
case("unpad too long", L.sequence_unpad, floats(3, 2, 2), LENGTHS, raises=True)
case("mask", lambda n: [L.sequence_mask(n), L.sequence_mask(n, 2, "float32", "own")], LENGTHS)
WIDTH = given([4], "int32", fixed=True)
case("mask width tensor", lambda n, w: L.sequence_mask(n, w, "bool"), ints(5, 3, 2), WIDTH)

case("reset to offsets", lambda x: L.lod_reset(x, target_lod=[0, 3, 3, 7]), floats(7, 2))
case("reset two levels", lambda x: L.lod_reset(x, target_lod=[0, 3, 7]), NESTED)
case("reset to another's", L.lod_reset, floats(7, 2), Y)
case("reset to a tensor", L.lod_reset, X, given([0, 5, 7], "int32"))
case("reset and pool", lambda x: every_pool(L.lod_reset(x, target_lod=[0, 3, 7])), floats(7, 2))
case("reset to lengths", lambda x: L.lod_reset(x, target_lod=[3, 4]), X, raises=True)
case("reset wrong total", L.lod_reset, floats(6, 2), Y, raises=True)
case("append", lambda x: L.lod_append(x, list(range(8))), X)
case("append a tensor", L.lod_append, X, given(range(8), "int32"))
case("append the first", lambda x: L.lod_append(x, [0, 2, 7]), floats(7, 2))

case("conv", lambda x: L.sequence_conv(x, 3, act="tanh"), GAPPED)
case("conv even", lambda x: L.sequence_conv(x, 2, 4, padding=False, bias_attr=False), X)
case("conv shifted", lambda x: [L.sequence_conv(x, 2, 2, padding_start=s) for s in (-1, 0)], X)
case("conv strided", lambda x: L.sequence_conv(x, 2, filter_stride=2), X, raises=True)
case("conv and pool", lambda x: fluid.nets.sequence_conv_pool(x, 3, 2), X)
case(
    "conv trained padding",
    lambda x, p, w: raw_op(
        "sequence_conv",
        {"X": x, "PaddingData": p, "Filter": w},
        contextLength=4,
        contextStart=-2,
        paddingTrainable=True,
    ),
    X,
    floats(3, 2, fixed=True),
    floats(8, 3, fixed=True),
)
case("row_conv", lambda x: L.row_conv(x, 2, act="tanh"), X)
case("row_conv padded", lambda x: L.row_conv(x, 2), floats(2, 4, 3), lod=False)

IMAGES = floats(2, 2, 5, 4)
case("im2sequence", lambda x: L.im2sequence(x, [2, 3], [2, 1], [1, 0, 2, 1]), IMAGES)
case("im2sequence pooled", lambda x: L.sequence_last_step(L.im2sequence(x, 2, 2, 1)), IMAGES)
case(
    "im2sequence real sizes",
    lambda x, sizes: L.im2sequence(x, 2, 1, 0, sizes, 2),
    IMAGES,
    given([[7, 8], [10, 5]]),
    grad=False,
)
