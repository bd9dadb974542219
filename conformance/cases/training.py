"""Optimizers, clips, regularizers, schedules, initializers and second derivatives."""

import numpy as np

from ..table import L, case, floats, fluid, ints, raw_op

O, CLIP, DECAY, INIT = fluid.optimizer, fluid.clip, fluid.regularizer, fluid.initializer  # noqa: E741


def trained(name, optimizer, sparse=False, dtype="float32", before=None, attr=None, **options):
    """Three steps on a small net."""

    def build(x):
        param_attr = fluid.ParamAttr("w", **(attr() if attr else {}))
        if sparse:
            h = L.embedding(x, [6, 2], True, padding_idx=sparse - 2 or None, param_attr=param_attr)
        else:
            h = L.fc(x, 2, param_attr=param_attr)
        loss = L.mean(h * (h + 1))
        if before:
            before(h)
        optimizer().minimize(loss)
        return loss

    feed = ints(6, 3, 1) if sparse else floats(3, 2, dtype=dtype)
    case(name, build, feed, grad=False, steps=3, **{"lod": False, **options})


SPARSE, PADDED = 2, 3
RULES = {
    "sgd": lambda: O.SGD(0.5),
    "momentum": lambda: O.Momentum(0.1, 0.8),
    "nesterov": lambda: O.Momentum(0.1, 0.8, use_nesterov=True),
    "adam": lambda: O.Adam(0.1, 0.8, 0.9, 1e-2),
    "adam lazy": lambda: O.Adam(0.1, lazy_mode=True, name="own"),
    "adagrad": lambda: O.Adagrad(0.1, 1e-2, initial_accumulator_value=0.3),
    "rmsprop": lambda: O.RMSProp(0.1, 0.8, 1e-2, 0.5),
    "rmsprop centered": lambda: O.RMSProp(0.1, centered=True),
    "lamb": lambda: O.Lamb(0.1, 0.1, exclude_from_weight_decay_fn=lambda p: p.name != "w"),
    "ftrl": lambda: O.Ftrl(0.1, 0.05, 0.2),
}
for label, rule in RULES.items():
    trained(label, rule, lod=label == "adam")
    if label != "ftrl":  # Paddle's takes no sparse gradient
        trained(label + " sparse", rule, SPARSE, lod=label in ("adam lazy", "momentum"))
trained("lars", lambda: O.LarsMomentum(0.5, 0.8, 0.1, 0.05))
trained("adamax", lambda: O.Adamax(0.1, 0.8, 0.9, 1e-2))
trained("decayed adagrad", lambda: O.DecayedAdagrad(0.1, 0.8, 1e-2))
trained("adadelta", lambda: O.Adadelta(0.1, 1e-2, 0.8))
trained("ftrl power", lambda: O.Ftrl(0.1, lr_power=-0.3))
trained("dpsgd", lambda: O.Dpsgd(0.1, 0.2, 2.0, 0.0))
trained("sgd float64", RULES["sgd"], dtype="float64")
trained("adam float64", RULES["adam"], dtype="float64")
trained("sgd sparse padding", RULES["sgd"], PADDED)
trained(
    "adam beta tensors",
    lambda: O.Adam(0.1, *[L.fill_constant([1], "float32", b) for b in (0.5, 0.6)]),
)
trained("own rate", RULES["adam"], attr=lambda: {"learning_rate": 0.3})
trained("scheduled", lambda: O.SGD(L.exponential_decay(0.5, 1, 0.5)))
for sparse in (False, SPARSE):
    trained(f"l1 {sparse}", lambda: O.SGD(0.5, regularization=DECAY.L1Decay(0.1)), sparse)
    trained(
        f"value clip {sparse}", lambda: O.SGD(0.5, grad_clip=CLIP.GradientClipByValue(0.1)), sparse
    )
    trained(
        f"norm clip {sparse}", lambda: O.SGD(0.5, grad_clip=CLIP.GradientClipByNorm(0.1)), sparse
    )
    trained(
        f"global clip {sparse}",
        lambda: O.Adagrad(0.5, grad_clip=CLIP.GradientClipByGlobalNorm(0.1)),
        sparse,
    )
trained(
    "own decay wins",
    lambda: O.SGD(0.5, regularization=DECAY.L1Decay(0.1)),
    attr=lambda: {"regularizer": DECAY.L2Decay(0.3)},
)
trained(
    "clip some",
    lambda: O.SGD(
        0.5, grad_clip=CLIP.GradientClipByGlobalNorm(0.1, need_clip=lambda p: p.name == "w")
    ),
)
trained(
    "error clip",
    RULES["sgd"],
    before=lambda h: h._set_error_clip(CLIP.ErrorClipByValue(0.1, -0.05)),
)
trained(
    "set clip",
    RULES["sgd"],
    before=lambda h: CLIP.set_gradient_clip(CLIP.GradientClipByNorm(0.1), ["w"]),
)
trained(
    "set clip for all",
    RULES["sgd"],
    before=lambda h: CLIP.set_gradient_clip(CLIP.GradientClipByNorm(0.1)),
)
trained(
    "set global clip",
    RULES["sgd"],
    before=lambda h: CLIP.set_gradient_clip(CLIP.GradientClipByGlobalNorm(0.1)),
    other_graph="the limit's constant comes after the norm, as with grad_clip=",
)


def proximal(op_type, outputs, **inputs):
    inputs["LearningRate"] = L.fill_constant([1], "float32", 0.5)
    return raw_op(op_type, inputs, outputs, l1=0.2, l2=0.3)


FIXED = floats(3, 2, fixed=True)
for label, build in {
    "proximal_gd": lambda p, g: proximal("proximal_gd", "ParamOut", Param=p, Grad=g),
    "proximal_adagrad": lambda p, g: proximal(
        "proximal_adagrad", "ParamOut MomentOut", Param=p, Grad=g, Moment=p * p
    ),
}.items():
    case(
        label,
        build,
        FIXED,
        FIXED,
        grad=False,
        other_shapes="an optimizer's outputs are not inferred",
    )

SCHEDULES = {
    "noam": lambda: L.noam_decay(16, 3, 2.0),
    "exponential": lambda: L.exponential_decay(2.0, 2, 0.5, True),
    "natural": lambda: [L.natural_exp_decay(2.0, 2, 0.5, stairs) for stairs in (False, True)],
    "inverse": lambda: [L.inverse_time_decay(2.0, 2, 0.5, stairs) for stairs in (False, True)],
    "polynomial": lambda: L.polynomial_decay(2.0, 3, 0.1, 2.0),
    "polynomial cycle": lambda: L.polynomial_decay(2.0, 3, 0.1, cycle=True),
    "piecewise": lambda: L.piecewise_decay([2, 5], [1.0, 0.5, 0.1]),
    "cosine": lambda: L.cosine_decay(2.0, 2, 4),
    "warmup": lambda: L.linear_lr_warmup(0.5, 3, 0.1, 1.0),
    "warmup of a schedule": lambda: L.linear_lr_warmup(L.cosine_decay(2.0, 2, 4), 3, 0.1, 1.0),
}
for label, schedule in SCHEDULES.items():
    case("rate " + label, schedule, steps=7, grad=False)

INITIALIZERS = {
    "constant": lambda: INIT.Constant(0.3),
    "uniform": lambda: INIT.Uniform(-0.5, 2.0, seed=3),
    "uniform diagonal": lambda: INIT.Uniform(diag_num=3, diag_step=4, diag_val=5.0),
    "normal": lambda: INIT.Normal(1.0, 0.5),
    "truncated": lambda: INIT.TruncatedNormal(1.0, 0.5),
    "xavier": INIT.Xavier,
    "xavier normal": lambda: INIT.Xavier(False, fan_in=7),
    "msra": INIT.MSRA,
    "msra normal": lambda: INIT.MSRA(False, 5, seed=2),
}


def initialised(initializer, shapes=((5,), (5, 4), (2, 3, 3, 3)), dtype="float32"):
    fluid.default_startup_program().random_seed = 11
    return [L.create_parameter(s, dtype, default_initializer=initializer()) for s in shapes]


for label, make in INITIALIZERS.items():
    shapes = ((5, 4),) if "diagonal" in label else ((5,), (5, 4), (2, 3, 3, 3))
    case("init " + label, lambda m=make, s=shapes: initialised(m, s), fill=False, grad=False)
for label in ("uniform", "normal"):
    make = INITIALIZERS[label]
    case(
        f"init {label} float64",
        lambda m=make: initialised(m, dtype="float64"),
        fill=False,
        grad=False,
    )
case(
    "init bilinear",
    lambda: initialised(INIT.Bilinear, [(2, 1, 4, 4), (1, 1, 3, 3)]),
    fill=False,
    grad=False,
)
ARRAY = np.arange(6, dtype="float32").reshape(2, 3)
case(
    "init array",
    lambda: initialised(lambda: INIT.NumpyArrayInitializer(ARRAY), [(2, 3)] * 2),
    fill=False,
    grad=False,
)


def gradient_penalty(x):
    score = L.fc(L.leaky_relu(L.square(L.fc(x, 3))), 1)
    (slope,) = fluid.gradients(score, x)
    loss = L.mean(L.square(slope)) + L.mean(score)
    O.SGD(0.1).minimize(loss)
    return [loss, slope]


case(
    "gradient penalty",
    gradient_penalty,
    floats(4, 2),
    grad=False,
    lod=False,
    steps=2,
    other_graph="the gradient of a gradient op has generic slots",
)
