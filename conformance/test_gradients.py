"""With default settings, each gradient is the derivative of what its op computes."""

import numpy as np
import pytest

from conformance import slopes
from conformance.observe import observe
from conformance.right import toolkit
from conformance.right.gradients import own_differences
from conformance.right.programs import PROGRAMS
from conformance.table import cases_of, families
from conformance.test_ops import CASES, op_types_of, sampled
from fluid_compat import fluid
from fluid_compat.graph.gradient_ops import MIRRORS
from fluid_compat.ops import lookup, registered
from fluid_compat.runtime import runner

pytestmark = pytest.mark.filterwarnings("ignore::fluid_compat.errors.FluidWarning")
DIFFERENTIATED = [(family, case) for family, case in CASES if case.grad and not case.raises]
# Gradients that are by definition no derivative, given the slot and the attributes.
# Each is a convention in docs/bugs.md, or is documented by Paddle.
CONVENTIONS = {
    "cvm": lambda slot, attrs: True,
    "data_norm": lambda slot, attrs: slot.startswith("Batch"),
    "gumbel_softmax": lambda slot, attrs: attrs["hard"],
    "p_norm": lambda slot, attrs: attrs["epsilon"] > 1e-9,
    "spectral_norm": lambda slot, attrs: attrs["power_iters"] < 20,  # U and V are held fixed
    "teacher_student_sigmoid_loss": lambda slot, attrs: attrs["soft_max_up_bound"] < 15,
    "warpctc": lambda slot, attrs: attrs["norm_by_times"],
}
# Paddle's schema, or a new op's default, marks these as differentiable.
NO_FLOAT_RESULT = {"bitwise_not", "isfinite_v2", "isinf_v2", "isnan_v2"}
NEVER_IN_A_LOSS = {"adadelta_2x", "adam_2x", "lamb_2x", "split_selected_rows"}


def faults_in(instruction, inputs):
    op = instruction.computation.of
    is_convention = CONVENTIONS.get(op.name, lambda slot, attrs: False)
    # A corner may lie within a step of the first point. It will not of both.
    for jitter in (1e-3, 2e-2):
        wrong = [
            f"{op.name} {slot}: {claimed:.7g}, not {measured:.7g}"
            for slot, claimed, measured in slopes.slopes(instruction, inputs, jitter)
            if not is_convention(slot, dict(op.attrs))
            if claimed != pytest.approx(measured, rel=1e-5, abs=3e-5 if "lstm" in op.name else 1e-6)
        ]
        if not wrong:
            break
    return wrong


@pytest.mark.parametrize(("family", "case"), sampled(DIFFERENTIATED, every=25))
def test_each_gradient_op_of_a_case(family, case, monkeypatch):
    wrong = []

    def check(instruction, env, run):
        inputs = dict(env)
        run()
        if slopes.is_checkable(instruction):
            wrong.extend(faults_in(instruction, inputs))

    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    known = observe(case)["values"]
    monkeypatch.setattr(runner, "observers", [check])
    observe(case, known=known)
    assert not wrong


@pytest.mark.parametrize(
    "ops",
    [pytest.param(ops, marks=[pytest.mark.slow] * bool(n % 4)) for n, ops in enumerate(PROGRAMS)],
)
def test_a_whole_program(ops):
    toolkit.random.seed(0)
    with toolkit.fresh():
        own_differences(PROGRAMS[ops], np.random.RandomState(0).uniform(-1, 1, (5, 2)), [3, 2])
        blocks = fluid.default_main_program().blocks
        assert set(ops.split()) <= {op.type for block in blocks for op in block.ops}


def test_every_differentiable_op_is_checked():
    cases = ((f, case) for f in families() for case in cases_of(f) if case.grad and not case.raises)
    checked = set().union(*(op_types_of(*each) for each in cases))
    checked -= {name for name in checked if name in MIRRORS or lookup(name) and lookup(name).host}
    checked.update(" ".join(PROGRAMS).split())
    ours = (t for t in registered() if lookup(t).function.__module__.startswith("fluid_compat"))
    wanted = {op_type for op_type in ours if lookup(op_type).differentiable}
    assert sorted(wanted - checked - NO_FLOAT_RESULT - NEVER_IN_A_LOSS) == []
