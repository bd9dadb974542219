"""Normalisation layers, and the statistics that they keep."""

from ..table import L, case, floats, fluid, given

IMAGE = floats(3, 4, 2, 3, low=-1, high=3)
LOOSE = {"tolerance": 1e-4}
MULTIPLIED = {**LOOSE, "other_shapes": "Paddle multiplies an unknown size into the moments' size"}
case("batch_norm", lambda x: L.batch_norm(x, "tanh", momentum=0.7), IMAGE, steps=2, **LOOSE)
case("batch_norm rows", lambda x: L.batch_norm(x, moving_mean_name="m"), floats(5, 3), **LOOSE)
case("batch_norm start", L.batch_norm, floats(4, 2, 3), fill=False, **LOOSE)
case("batch_norm last", lambda x: L.batch_norm(x, epsilon=1e-3, data_layout="NHWC"), IMAGE, **LOOSE)
case("batch_norm float64", L.batch_norm, floats(2, 2, 2, 1, 2, dtype="float64"), **LOOSE)
case("batch_norm test", lambda x: L.batch_norm(x, is_test=True), IMAGE, grad=False)
case("batch_norm frozen", lambda x: L.batch_norm(x, use_global_stats=True), IMAGE)
case("batch_norm one value", L.batch_norm, floats(1, 3))
case(
    "batch_norm one value frozen", lambda x: L.batch_norm(x, is_test=True), floats(1, 3), grad=False
)
case("batch_norm in place", lambda x: L.batch_norm(x * 2, in_place=True), IMAGE, grad=False)
case("batch_norm without bias", lambda x: L.batch_norm(x, bias_attr=False), IMAGE, raises=True)
MOMENTUM = given([0.25], fixed=True, grad=False)
case(
    "batch_norm momentum Variable",
    lambda x, m: L.batch_norm(x, momentum=m),
    IMAGE,
    MOMENTUM,
    grad=False,
)


def with_momentum_tensor(x, momentum):
    out = L.batch_norm(x)
    block = fluid.default_main_program().global_block()
    made = block.ops[-1]
    inputs = {slot: list(map(block.var, made.input(slot))) for slot in made.input_names}
    outputs = {slot: list(map(block.var, made.output(slot))) for slot in made.output_names}
    block._remove_op(len(block.ops) - 1)
    block.append_op(
        type="batch_norm", inputs={**inputs, "MomentumTensor": momentum}, outputs=outputs
    )
    return [out, block.var("batch_norm_0.tmp_0"), block.var("batch_norm_0.tmp_1")]


case("batch_norm momentum tensor", with_momentum_tensor, IMAGE, MOMENTUM, grad=False)
for act in (None, "leaky_relu", "elu"):
    case(
        f"inplace_abn {act}",
        lambda x, a=act: L.inplace_abn(x * 2, a, act_alpha=0.5),
        IMAGE,
        grad=False,
    )

case("layer_norm", lambda x: L.layer_norm(x, act="tanh"), IMAGE, **LOOSE)
case(
    "layer_norm last axis",
    lambda x: [L.layer_norm(x, s, not s, 3, 1e-3) for s in (True, False)],
    IMAGE,
    **MULTIPLIED,
)
case("layer_norm float64", lambda x: L.layer_norm(x, False, False), floats(3, 4, dtype="float64"))
case("group_norm bare", lambda x: L.group_norm(x, 2), IMAGE, **LOOSE)
case("group_norm", lambda x: L.group_norm(x, 2, 1e-3, "w", "b", "tanh"), IMAGE, **LOOSE)
case("group_norm bias only", lambda x: L.group_norm(x, 2, bias_attr="b"), IMAGE, **LOOSE)
case("group_norm last", lambda x: L.group_norm(x, 3, 1e-5, "w", "b", None, "NHWC"), IMAGE, **LOOSE)
case("group_norm uneven", lambda x: L.group_norm(x, 2, 1e-5, "w", "b"), floats(2, 5, 2, 2), **LOOSE)
case("instance_norm", lambda x: L.instance_norm(x, 1e-3), IMAGE, **MULTIPLIED)
case("instance_norm of a line", L.instance_norm, floats(2, 2, 5), **MULTIPLIED)
case("l2_normalize", lambda x: [L.l2_normalize(x, a, 1e-2) for a in (-1, None)], floats(3, 2, 2))
case("l2_normalize vector", lambda x: L.l2_normalize(x, 1, name="own"), floats(4))
case("lrn", lambda x: L.lrn(x, 3, 2.0, 0.5, 0.6), IMAGE)
case("lrn last", lambda x: L.lrn(x, alpha=0.3, data_format="NHWC"), IMAGE)
for layout, channels in (("NCHW", 4), ("NHWC", 3)):
    case(
        "affine_channel " + layout,
        lambda x, w, b, f=layout: L.affine_channel(x, w, b, f, act="tanh"),
        IMAGE,
        *[floats(channels, fixed=True)] * 2,
    )

STARTS = {"batch_size": 4.0, "batch_sum": 1.0, "batch_square": 9.0, "scale_w": 1.5, "bias": 0.2}
SLOTS = given([[1, 0.5, 0, 0.3], [2, -1, 0, 0.7], [0, 0.4, 0, 0.1]])
for slot_dim in (-1, 2):
    for affine in (False, True):
        case(
            f"data_norm {slot_dim} {affine}",
            lambda x, s=slot_dim, a=affine: L.data_norm(
                x, "tanh", 5e-4, STARTS, slot_dim=s, enable_scale_and_shift=a
            ),
            SLOTS,
            fill=False,
        )
case("spectral_norm", L.spectral_norm, floats(3, 4, fixed=True), steps=2, **LOOSE)
case(
    "spectral_norm dim",
    lambda w: L.spectral_norm(w, 1, 3, 1e-3),
    floats(2, 3, 2, 2, fixed=True),
    **LOOSE,
)
for use in (True, False):
    case(
        f"cvm {use}",
        lambda x, c, u=use: L.continuous_value_model(x, c, u),
        floats(3, 4, low=0),
        floats(3, 2),
    )
case("cvm sequences", L.continuous_value_model, floats(3, 3, low=0, lod=[[2, 1]]), floats(2, 2))
