"""The benchmarks' training steps."""

import dataclasses
import importlib
from pathlib import Path

import pytest

from benchmarks.gpu import bert, resnet
from conformance.observe import fresh
from fluid_compat import fluid

CONVOLUTIONAL = ["u_net", "atrous", "se_resnext"]
SMALLER = [*CONVOLUTIONAL, "text_cnn", "gru_crf", "dynamic_rnn"]
# At their full depth and width. The batch is small, since the step also runs here.
LARGE = {
    "ResNet-50": dataclasses.replace(resnet.ResNet(), batch=2),
    "BERT-base": dataclasses.replace(bert.Bert(), batch=2),
}
pytestmark = pytest.mark.slow


def assert_fit(compiled, program):
    """Returns the code of the last segment, which updates the weights."""
    trained = [each for each in program.all_parameters() if each.trainable and each.shape != (1,)]
    last = compiled[-1]
    assert last.aliased >= last.donated >= 2 * len(trained)  # each has its optimizer's state
    assert not set().union(*(code.float64 for code in compiled))
    assert any(code.calls("__cublas") or code.calls("__cudnn") for code in compiled)
    return last


def count(program, *op_types):
    return sum(op.type in op_types for op in program.global_block().ops)


@pytest.mark.parametrize("name", SMALLER)
def test_smaller_model(name, compiled, monkeypatch):
    monkeypatch.syspath_prepend(Path(bert.__file__).parents[1])
    models = importlib.import_module("models")
    with fresh() as (main, _):
        models.training_step(*getattr(models, name)())()
    last = assert_fit(compiled, main)
    if name in CONVOLUTIONAL:
        # Forwards, to the filter and to the input, which the first layer's image does not need.
        assert len(last.calls("__cudnn$conv")) == 3 * count(main, "conv2d", "conv2d_transpose") - 1


@pytest.mark.parametrize("name", LARGE)
def test_large_model(name, compiled):
    with fresh() as (main, startup):
        loss, exe = LARGE[name].in_fluid(), fluid.Executor(fluid.CPUPlace())
        exe.run(startup)
        exe.run(main, LARGE[name].feed(), [loss])
    last = assert_fit(compiled, main)
    if name == "ResNet-50":
        assert len(last.calls("__cudnn$conv")) == 3 * count(main, "conv2d") - 1
    else:
        # All but the two small layers on top, three times each.
        assert len(last.calls("__cublas")) >= 3 * (count(main, "mul") - 2)
