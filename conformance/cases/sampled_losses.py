"""nce, hsigmoid and the sampled softmax."""

import numpy as np

from ..table import L, case, floats, fluid, given, ints, raw_op

X, LABEL = floats(4, 3), ints(7, 4, 1)
CHANCES = np.array([0.1, 0.3, 0.05, 0.2, 0.05, 0.25, 0.05])


def trained(cost):
    """Momentum shows which rows a sparse gradient holds."""
    fluid.optimizer.Momentum(0.5, 0.9).minimize(L.mean(cost))
    return cost


SEEDED = fluid.initializer.Uniform(seed=1)
STEPS = {"steps": 2, "grad": False}
case("nce", lambda x, y: L.nce(x, y, 7, seed=3), X, LABEL)
case(
    "nce log-uniform, weighted, two labels",
    lambda x, y, w: L.nce(x, y, 50, w, None, False, 90, "own", "log_uniform", seed=5),
    X,
    ints(50, 4, 2),
    floats(4, 1, grad=False),
)
case(
    "nce custom",
    lambda x, y: L.nce(x, y, 7, None, SEEDED, None, 4, None, "custom_dist", CHANCES, 2),
    X,
    LABEL,
    fill=False,
    grad=False,
)
case("nce sparse", lambda x, y: trained(L.nce(x, y, 7, seed=1, is_sparse=True)), X, LABEL, **STEPS)
case(
    "nce fixed noise",
    lambda x, y, w: raw_op(
        "nce",
        {"Input": x, "Label": y, "Weight": w},
        "Cost SampleLogits SampleLabels",
        num_total_classes=7,
        num_neg_samples=2,
        custom_neg_classes=[1, 5],
    )[0],
    X,
    LABEL,
    floats(7, 3, fixed=True),
    other_shapes="the samples of a hand-made op are declared as int64 here",
)

case("hsigmoid", lambda x, y: L.hsigmoid(x, y, 7), floats(9, 3), ints(7, 9, 1))
case("hsigmoid full tree", lambda x, y: L.hsigmoid(x, y, 8, bias_attr=False), X, LABEL)
case("hsigmoid saturated", lambda x, y: L.hsigmoid(x, y, 7), floats(4, 3, high=300), LABEL)
PATHS = given([[0, 2, -1], [0, 1, 3], [0, -1, -1], [0, 1, 4]], "int64"), ints(2, 4, 3)


def custom_tree(x, y, table, code, sparse=False):
    return L.hsigmoid(x, y, 6, None, None, None, table, code, True, sparse)


case("hsigmoid custom", custom_tree, X, LABEL, *PATHS)
case("hsigmoid sparse", lambda *v: trained(custom_tree(*v, True)), X, LABEL, *PATHS, **STEPS)

DIMS = {"other_shapes": "LogitsDim and LabelsDim only carry shapes to Paddle's gradient kernel"}
softmax = L.sampled_softmax_with_cross_entropy
case("softmax", lambda x, y: softmax(x, y, 5, seed=4), floats(4, 7), LABEL, **DIMS)
case(
    "softmax with hits",
    lambda x, y: softmax(x, y, 2, 1, False, seed=1),
    floats(4, 40),
    LABEL,
    **DIMS,
)
case(
    "softmax given samples",
    lambda x, y, s, p: softmax(x, y, 3, 1, True, True, s, p),
    floats(4, 7),
    LABEL,
    ints(7, 4, 4),
    floats(4, 4, low=0.1, grad=False),
    **DIMS,
)
