"""Layers that pad, rearrange or sample images."""

from ..table import L, case, floats, given, ints, raw_op

IMAGE = floats(2, 2, 3, 4)
for mode in ("constant", "reflect", "edge"):
    case("pad2d " + mode, lambda x, m=mode: L.pad2d(x, [1, 0, 2, 3], m, 0.5), IMAGE)
case("pad2d last", lambda x: L.pad2d(x, [1, 1, 0, 2], "reflect", data_format="NHWC"), IMAGE)
case("pad2d cuts", lambda x: L.pad2d(x, [-1, 1, 0, -2]), IMAGE)
case("pad2d tensor", L.pad2d, IMAGE, given([0, 1, 2, 0], "int32", fixed=True))
for mode in ("all", "channel", "element"):
    case("prelu " + mode, lambda x, m=mode: L.prelu(x, m), IMAGE)
case("prelu at zero", lambda x: L.prelu(x, "channel"), given([[0, -1], [2, 0]]), fill=False)

THETA, DEEP = floats(2, 2, 3), floats(2, 8, 2, 4)
case("affine_grid", lambda t: L.affine_grid(t, [2, 1, 3, 2]), THETA)
case("affine_grid tensor", L.affine_grid, THETA, given([2, 1, 2, 3], "int32", fixed=True))
case("grid_sampler", L.grid_sampler, IMAGE, floats(2, 3, 4, 2, low=-1.8, high=1.8))
case(
    "grid_sampler at pixels",
    L.grid_sampler,
    floats(2, 1, 3, 3),
    ints(2, 2, 3, 3, 2, low=-1, dtype="float32"),
)
case("unfold", lambda x: L.unfold(x, [2, 3], [2, 1], [1, 0, 0, 2], [1, 2]), IMAGE)
case("unfold pair of paddings", lambda x: L.unfold(x, 2, 3, [1, 0]), IMAGE)
case("pixel_shuffle", lambda x: L.pixel_shuffle(x, 2), DEEP)
case("shuffle_channel", lambda x: L.shuffle_channel(x, 2), DEEP)
case("space_to_depth", lambda x: L.space_to_depth(x, 2), DEEP)
case(
    "space_to_depth of few channels",
    lambda x: L.space_to_depth(x, 2),
    floats(1, 3, 2, 2),
    raises=True,
)
case("temporal_shift", lambda x: L.temporal_shift(x, 3, 0.3), floats(6, 5, 1, 2))
for axis in (1, -1):
    case(
        f"maxout {axis}",
        lambda x, a=axis: L.maxout(x, 2, axis=a),
        ints(2, 2, 4, 2, 4, dtype="float32"),
    )
case(
    "similarity_focus",
    lambda x: [L.similarity_focus(x, a, [0, 1]) for a in (1, 2, 3)],
    IMAGE,
    grad=False,
)
case("fsp_matrix", L.fsp_matrix, IMAGE, floats(2, 3, 3, 4))
case(
    "positions",
    lambda x: [L.add_position_encoding(v, 0.5, 2) for v in (x, x[:, :, :2])],
    floats(2, 3, 6),
    lod=False,
)
case(
    "positions in sequences",
    lambda x: L.add_position_encoding(x, 2, 1),
    floats(5, 4, lod=[[2, 0, 3]]),
)
case(
    "bilinear", lambda x, y: L.bilinear_tensor_product(x, y, 2, "tanh"), floats(3, 2), floats(3, 4)
)
case(
    "bilinear bare", lambda x: L.bilinear_tensor_product(x, x * 2, 2, bias_attr=False), floats(3, 2)
)
case("conv_shift", lambda x, y: raw_op("conv_shift", {"X": x, "Y": y}), floats(2, 5), floats(2, 3))
