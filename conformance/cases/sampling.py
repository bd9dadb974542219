"""Seeded random layers, which draw Paddle's numbers."""

import numpy as np

from ..table import L, case, floats, fluid, given, raw_op

SIZE, SHAPE = given([3], "int64", fixed=True), given([2, 3], "int32", fixed=True)
PARTLY_KNOWN = "Paddle forgets the sizes that are numbers"
case(
    "uniform",
    lambda: [L.uniform_random([2, 3], seed=3), L.uniform_random([3], "float32", 1, 2, 4)],
    steps=2,
)
case(
    "uniform float64",
    lambda: raw_op("uniform_random", {}, dtype="float64", dtype_=6, shape=[3], seed=3),
)
case(
    "uniform sized",
    lambda n, s: [L.uniform_random([n, 2], seed=3), L.uniform_random(s, seed=3)],
    SIZE,
    SHAPE,
    other_shapes=PARTLY_KNOWN,
)
case(
    "gaussian",
    lambda: [L.gaussian_random([2, 3], seed=3), L.gaussian_random([3], 1.0, 2.0, 4, "float64")],
)
case(
    "gaussian sized",
    lambda n, s: [L.gaussian_random([n, 2], seed=3), L.gaussian_random(s, seed=3)],
    SIZE,
    SHAPE,
)
case(
    "batch_size_like",
    lambda x: [
        L.uniform_random_batch_size_like(x, [-1, 2], min=0.0, seed=3),
        L.gaussian_random_batch_size_like(x, [2, 1], 1, 1, 1.0, 0.5, 3),
    ],
    floats(3, 4),
    grad=False,
)


def randn():
    state = np.random.get_state()
    np.random.seed(1)
    outputs = [L.randn([2, 3]), L.randn([2], dtype="float64", name="own")]
    np.random.set_state(state)
    return outputs


case("randn", randn)
case(
    "randint",
    lambda: [
        L.randint(10, shape=[2, 4], seed=3),
        L.randint(-5, 1500000000, [9], dtype="int32", seed=4),
    ],
)
case("randint wide", lambda: L.randint(-2000000000, 2000000000, [6], seed=3))
case("randint sized", lambda n: L.randint(0, 9, [n, 2], seed=3), SIZE)
case("randperm", lambda: [L.randperm(40, seed=3), L.randperm(5, dtype="int32", seed=123456)])
case(
    "sampling_id",
    lambda x: [L.sampling_id(x, seed=3), L.sampling_id(x, 0.5, 2.0, 4)],
    floats(12, 4, low=0, high=0.5),
    grad=False,
    other_shapes="Paddle declares floats, and gives int64",
)
case(
    "random_crop",
    lambda x: [L.random_crop(x, [2, 3], 3), L.random_crop(x, [2], -7)],
    floats(2, 3, 5),
    steps=2,
    grad=False,
    fill=False,
    other_graph="the start-up program sets the seed here",
)


def shuffle_batch(x):
    seed = L.create_global_var([1], 5, "int64", True)
    helper = fluid.layer_helper.LayerHelper("shuffle_batch")
    out, order = (helper.create_variable_for_type_inference(t) for t in (x.dtype, "int64"))
    outputs = {"Out": out, "ShuffleIdx": order, "SeedOut": seed}
    helper.append_op(type="shuffle_batch", inputs={"X": x, "Seed": seed}, outputs=outputs)
    return [out, order]


case("shuffle_batch", shuffle_batch, floats(3, 2, 2), steps=2)
case("shuffle_batch odd", shuffle_batch, floats(5, 1))
case(
    "shuffle_batch layer",
    lambda x: fluid.contrib.layers.shuffle_batch(x, 3),
    floats(6, 2),
    steps=2,
    fill=False,
    other_graph="the start-up program sets the seed here",
)
