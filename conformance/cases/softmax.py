"""Softmax and the losses for classification."""

import numpy as np

from ..table import L, case, floats, given, ints, raw_op

case("softmax", lambda x: [L.softmax(x), L.softmax(x, name="own", axis=1)], floats(3, 2, 4))
case("softmax over the batch", lambda x: L.softmax(x, axis=0), floats(3, 2, dtype="float64"))
FAR = given([[0, -50, -100, -200], [1, 2, 3, -np.inf]])
case("log_softmax far from the maximum", L.log_softmax, FAR)
case("log_softmax cast", lambda x: L.log_softmax(x, 1, "float64", "own"), floats(2, 3, 2))


def shares(*shape, **options):
    return floats(*shape, low=0.05, **options)


LABELS = given([[2], [0], [1]], "int64")
case("cross_entropy", L.cross_entropy, shares(3, 4), LABELS)
case("cross_entropy flat labels", L.cross_entropy, shares(3, 2, 4), ints(4, 3, 2))
case("cross_entropy ignored", lambda x, y: L.cross_entropy(x, y, False, 1), shares(3, 4), LABELS)
case("cross_entropy of zero", L.cross_entropy, given([[0, 1]]), given([[0]], "int64"))
case("cross_entropy out of range", L.cross_entropy, shares(3, 2), LABELS, raises=True)
case("cross_entropy float labels", L.cross_entropy, shares(3, 2), shares(3, 1), raises=True)
case("cross_entropy soft", lambda x, y: L.cross_entropy(x, y, True), *[shares(3, 2, 4)] * 2)
case(
    "cross_entropy first version",
    lambda x, y: raw_op("cross_entropy", {"X": x, "Label": y}, "Y", ignore_index=0),
    shares(3, 4, dtype="float64"),
    LABELS,
)
case(
    "cross_entropy sloppy declaration",
    L.cross_entropy,
    shares(3, 4),
    given([2, 0, 1], "int64", declared=[-1]),
)

fused = L.softmax_with_cross_entropy
case("fused", lambda x, y: fused(x, y, return_softmax=True), floats(3, 4), LABELS)
case("fused far", fused, FAR, given([[3], [0]], "int64"))
case("fused axis", lambda x, y: fused(x, y, axis=1), floats(2, 3, 2, 2), ints(3, 2, 1, 2, 2))
case("fused soft", lambda x, y: fused(x, y, True, axis=1), floats(3, 4, 2), shares(3, 4, 2))
case("fused float64", fused, floats(3, 2, 4, dtype="float64"), ints(4, 3, 2, 1))
case("fused out of range", fused, floats(3, 2), LABELS, raises=True)
case("fused ignored", lambda x, y: fused(x, y, ignore_index=1), floats(3, 4), LABELS)

logistic = L.sigmoid_cross_entropy_with_logits
case("logistic", logistic, given([[0, 90, -90], [1, -2, 0]]), shares(2, 3))
for normalize in (False, True):
    case(
        f"logistic ignored {normalize}",
        lambda x, y, n=normalize: logistic(x, y, -1, "own", n),
        floats(3, 2),
        given([[1, -1], [0, 0.5], [-1, 1]]),
    )
case("logistic mismatch", logistic, floats(3, 2), shares(3, 1), raises=True)

case("label_smooth", lambda x: L.label_smooth(x * 1.0, epsilon=0.2), shares(3, 2, 4))
case("label_smooth prior", L.label_smooth, shares(3, 4), shares(1, 4, fixed=True))
case("label_smooth op", lambda x: raw_op("label_smooth", {"X": x}, epsilon=0.2), shares(3, 4))
