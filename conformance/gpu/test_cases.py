"""Every conformance case compiles for an H100, and what comes out is fit to run there."""

import pytest

from conformance.observe import observe
from conformance.test_ops import CASES, check_case, op_types_of, sampled

CONVOLUTIONS = {"conv2d", "conv3d", "conv2d_transpose", "conv3d_transpose"}
# The ops that may compute in float64 in a float32 program, each with its reason.
IN_FLOAT64 = {
    **dict.fromkeys(["pow", "exp", "elementwise_pow"], "Paddle takes integers through a double"),
    **dict.fromkeys(["nce", "sample_logits"], "float32 draws cannot tell 2**24 classes apart"),
    "nce_grad": "it repeats the draws of nce",
    "add_position_encoding": "Paddle's angles are doubles, and large ones lose their phase",
    "linspace_2x": "Paddle's step is a double",
    "precision_recall": "its results are float64, whatever they are declared as",
}


@pytest.mark.parametrize(("family", "case"), sampled(CASES, every=40))
def test_case(family, case, compiled):
    check_case(family, case)
    if case.raises:
        return
    assert all(code.aliased >= code.donated for code in compiled)
    if not any("FP64" in var for var in observe(case, run=False)["shapes"].values()):
        assert set().union(*(code.float64 for code in compiled)) <= IN_FLOAT64.keys()
    if CONVOLUTIONS & op_types_of(family, case):
        assert any(code.calls("__cudnn$conv") for code in compiled)
