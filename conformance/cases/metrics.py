"""Metrics that the program computes as it runs."""

from ..table import L, case, floats, given, ints, raw_op

SCORES, CLICKS = floats(12, 2, low=0), ints(2, 12, 1)
for steps in (0, 1, 3):
    case(
        f"auc over {steps} steps",
        lambda x, y, s=steps: L.auc(x, y, num_thresholds=7, slide_steps=s)[:2],
        SCORES,
        CLICKS,
        steps=5,
        grad=False,
    )
ENDS = given([[0], [1], [0.5]])
case("auc one class", lambda x, y: L.auc(x, y, "PR", 3)[:2], ENDS, ints(1, 3, 1), grad=False)
case("auc of logits", lambda x, y: L.auc(x, y)[:2], floats(12, 2), CLICKS, raises=True)

MASKS = [ints(4, 3, 2, dtype="int32")] * 2
case("mean_iou", lambda x, y: L.mean_iou(x, y, 6), *MASKS, grad=False)


def accumulated_iou(x, y):
    mean, wrong, correct = L.mean_iou(x, x * y / 4, 4)
    inputs = {"Predictions": x, "Labels": y, "InWrongs": [wrong] * 2, "InCorrects": [correct]}
    outputs = "OutMeanIou OutWrong OutCorrect"
    return raw_op("mean_iou", {**inputs, "InMeanIou": [mean]}, outputs, "float32", num_classes=4)


DECLARED = "a hand-made op's outputs are declared with the dtype that they will hold"
case("mean_iou accumulated", accumulated_iou, *MASKS, grad=False, other_shapes=DECLARED)
RANKED = {
    "MaxProbs": floats(9, 1),
    "Indices": ints(3, 9, 1, dtype="int32"),
    "Labels": ints(4, 9, 1, dtype="int32"),
}
WEIGHTED = {**RANKED, "Weights": floats(9, 1, low=0), "StatesInfo": floats(5, 4, low=0, fixed=True)}
QUERIES = {
    "Score": ints(3, 9, 2, dtype="float32"),
    "Label": ints(3, 9, 1, dtype="float32"),
    "QueryID": ints(2, 9, 1),
}
EARLIER = {
    f"Accumulate{kind}Pair": floats(1, fixed=True) for kind in ("Positive", "Negative", "Neutral")
}


def raw_case(name, op_type, inputs, outputs, tolerance=1e-5, **attrs):
    def build(*variables):
        return raw_op(op_type, dict(zip(inputs, variables)), outputs, **attrs)

    case(f"{op_type} {name}", build, *inputs.values(), grad=False, tolerance=tolerance)


FIGURES, PAIRS = (
    "BatchMetrics AccumMetrics AccumStatesInfo",
    "PositivePair NegativePair NeutralPair",
)
raw_case("plain", "precision_recall", RANKED, FIGURES, class_number=5)
# Its figures are worked out in float32 and stored as float64.
raw_case("weighted", "precision_recall", WEIGHTED, FIGURES, 1e-3, class_number=5)
raw_case("plain", "positive_negative_pair", QUERIES, PAIRS)
raw_case(
    "weighted",
    "positive_negative_pair",
    {**QUERIES, **EARLIER, "Weight": floats(9, 1)},
    PAIRS,
    column=-1,
)
