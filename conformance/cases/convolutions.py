"""Convolutions and their transposes."""

from ..table import L, case, floats, fluid

IMAGE, VOLUME = floats(2, 4, 5, 6), floats(2, 2, 3, 4, 4)
UNKNOWN = floats(2, 4, 5, 6, declared=[-1, 4, -1, -1])
LAST = floats(2, 5, 6, 4)


def conv(title, layer, x, *args, options=None, **keywords):
    case(
        f"{layer} {title}", lambda v: getattr(L, layer)(v, *args, **keywords), x, **(options or {})
    )


conv("plain", "conv2d", IMAGE, 2, 3, act="relu", name="own")
conv("strided", "conv2d", UNKNOWN, 2, (3, 2), [2, 1], [1, 0], [1, 2], bias_attr=False)
conv("same", "conv2d", UNKNOWN, 2, [2, 3], 2, "same", 2)
conv("valid", "conv2d", IMAGE, 2, 1, 2, "VALID")
conv("four paddings", "conv2d", IMAGE, 2, 3, 2, [0, 1, 2, 0], groups=2)
conv("last", "conv2d", LAST, 2, 3, 2, [[0, 0], [1, 0], [1, 1], [0, 0]], data_format="NHWC")
conv("pairs", "conv2d", IMAGE, 1, 3, 2, [[0, 0], [0, 0], [1, 1], [2, 2]])
conv("depthwise", "conv2d", IMAGE, 4, 3, 2, 1, groups=4, use_cudnn=False)
conv("multiplier", "conv2d", LAST, 8, 2, 1, 0, 2, 4, data_format="NHWC")
conv("overhanging", "conv2d", IMAGE, 2, 6, 2)
conv("float64", "conv2d", floats(2, 1, 3, 3, dtype="float64"), 2, 2)
conv("too large", "conv2d", IMAGE, 2, 7, options={"raises": True})
conv("uneven groups", "conv2d", IMAGE, 3, 3, groups=2, options={"raises": True})
conv("start", "conv2d", IMAGE, 2, 1, param_attr=fluid.initializer.Constant(2), options={"fill": 0})
conv("plain", "conv3d", VOLUME, 2, 2, [1, 2, 1], [1, 0, 0, 0, 0, 1])
conv("last", "conv3d", VOLUME, 4, 2, 2, "SAME", groups=4, data_format="NDHWC")

SMALL = floats(2, 4, 2, 3)
conv("plain", "conv2d_transpose", SMALL, 2, None, 3, 1, 2, act="relu")
conv("grouped", "conv2d_transpose", SMALL, 6, None, [2, 3], [1, 0, 0, 2], [2, 1], [1, 2], 2)
conv("by output size", "conv2d_transpose", SMALL, 1, [5, 6], None, [1, 0], 2)
conv("both sizes", "conv2d_transpose", SMALL, 1, [4, 6], 3, 1, 2)
conv("same", "conv2d_transpose", SMALL, 2, None, 3, "SAME", 2, data_format="NHWC")
conv("unknown", "conv2d_transpose", floats(2, 1, 2, 2, declared=[-1, 1, -1, -1]), 2, None, 2)
conv("depthwise", "conv2d_transpose", SMALL, 4, None, 4, 1, 2, groups=4, use_cudnn=False)
conv("dilated", "conv2d_transpose", SMALL, 2, None, 2, 0, 2, 2)
conv("uneven strides", "conv2d_transpose", SMALL, 4, [8, 6], [5, 2], [0, 1, 0, 0], [3, 2], groups=2)
conv("wide padding", "conv2d_transpose", SMALL, 1, None, 1, 1, 3)
conv("unreachable", "conv2d_transpose", SMALL, 1, 20, 3, options={"raises": True})
CUBE = floats(2, 2, 2, 2, 2)
conv("plain", "conv3d_transpose", CUBE, 2, None, 2, [1, 0, 0], 2)
conv("last", "conv3d_transpose", CUBE, 2, 4, None, 0, 2, groups=2, data_format="NDHWC")

nets = fluid.nets
case("simple_img_conv_pool", lambda x: nets.simple_img_conv_pool(x, 2, 2, 2, 2, act="relu"), IMAGE)
case(
    "img_conv_group",
    lambda x: nets.img_conv_group(x, [2, 2], 2, 1, 3, "tanh", None, [True, False], pool_stride=2),
    IMAGE,
    tolerance=1e-4,
    grad=False,
)
case("glu", lambda x: nets.glu(x, 1), floats(3, 4))
for heads in (1, 2):
    case(
        f"attention with {heads} heads",
        lambda q, v, h=heads: nets.scaled_dot_product_attention(q, v * 2, v, h),
        floats(2, 2, 4),
        floats(2, 3, 4),
        tolerance=1e-4 * heads**6,
    )

# With im2col_step above 1, Paddle's CPU gradients change, which a block size should not do.
OFFSETS = floats(2, 16, 3, 3, low=-2, high=2)
case(
    "deformable",
    lambda x, o, m: L.deformable_conv(x, o, m, 2, 2, [2, 1], [1, 0], [1, 2], 2, 2, 1),
    floats(2, 4, 4, 5),
    OFFSETS,
    floats(2, 8, 3, 3),
)
case(
    "deformable first version",
    lambda x, o: L.deformable_conv(x, o, None, 4, 2, 1, 0, 1, 1, 2, 1, modulated=False),
    floats(2, 2, 4, 4),
    OFFSETS,
)
case(
    "deformable at whole pixels",
    lambda x, o, m: L.deformable_conv(x, o, m, 1, 2, 1, 1, 1, 1, 1, 1),
    floats(2, 1, 2, 2),
    floats(2, 8, 3, 3, low=0, high=0),
    floats(2, 4, 3, 3),
)
