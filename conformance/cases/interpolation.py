"""Resizing images and volumes."""

from ..table import L, case, floats, given

IMAGE = floats(2, 1, 3, 5)
for corners, mode in ((True, 1), (False, 0), (False, 1)):
    options = {"align_corners": corners, "align_mode": mode}
    case(
        f"bilinear {corners} {mode}",
        lambda x, o=options: [L.resize_bilinear(x, size, **o) for size in ([7, 3], [1, 5])],
        IMAGE,
    )
    case(
        f"trilinear {corners} {mode}",
        lambda x, o=options: L.resize_trilinear(x, [3, 2, 4], **o),
        floats(2, 1, 2, 3, 3),
    )
for corners in (True, False):
    case(
        f"nearest {corners}",
        lambda x, c=corners: [
            L.resize_nearest(x, size, align_corners=c) for size in ([5, 3], [6, 10], [1, 35])
        ],
        IMAGE,
    )
    case(
        f"bicubic {corners}",
        lambda x, c=corners: [
            L.interpolate(x, size, resample="BICUBIC", align_corners=c) for size in ([5, 3], [1, 5])
        ],
        IMAGE,
    )
case("scale", lambda x: L.resize_bilinear(x, scale=1.4, name="own"), IMAGE)
case(
    "unknown sizes",
    lambda x: L.resize_nearest(x, scale=2),
    floats(2, 1, 2, 2, declared=[-1, 1, -1, -1]),
)
case(
    "last",
    lambda x: L.image_resize(x, (2, 4), data_format="NHWC"),
    floats(2, 3, 2, 2, dtype="float64"),
)
case(
    "volume last",
    lambda x: L.resize_trilinear(x, scale=1.5, data_format="NDHWC"),
    floats(2, 2, 1, 2, 2),
)
SIZES = given([4, 2], "int32", fixed=True)
case("size tensor", L.resize_bilinear, IMAGE, SIZES)
case("size list", lambda x, n: L.resize_nearest(x, [2, n]), IMAGE, given([4], "int32", fixed=True))
case("actual_shape", lambda x, n: L.resize_bilinear(x, [3, 3], actual_shape=n), IMAGE, SIZES)
case("scale tensor", lambda x, s: L.resize_nearest(x, scale=s), IMAGE, given([0.7], fixed=True))
case("long axis", lambda x: L.resize_bilinear(x, [1, 9]), floats(1, 1, 1, 130))
case("short side", lambda x: L.image_resize_short(x, 4), IMAGE)
case("no size", L.resize_bilinear, IMAGE, raises=True)
