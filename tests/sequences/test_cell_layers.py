"""What the `decoders` conformance cases cannot show: import paths and refusals."""

import importlib

import pytest

from conformance.table import L, fluid


def test_rnn_is_still_callable_after_its_module_is_imported():
    module = importlib.import_module("paddle.fluid.layers.rnn")
    assert module.dynamic_decode is L.dynamic_decode
    outputs, state = L.rnn(module.GRUCell(3), fluid.data("x", [None, 4, 2]))
    assert (outputs.shape, state.shape) == ((-1, 4, 3), (-1, 3))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda x: L.LSTMCell(3, bias_attr=False), ValueError, "its bias"),
        (lambda x: L.LSTMCell(3)(x, x), TypeError, "hidden, cell"),
        (lambda x: L.rnn(L.RNNCell(), x), NotImplementedError, "state_shape"),
        (lambda x: L.GRUCell(3)(fluid.data("y", [None, None]), x), ValueError, "width"),
        (lambda x: fluid.contrib.layers.basic_lstm(x, x, None, 3), ValueError, "init_cell"),
    ],
)
def test_misuse_is_named(build, error, message):
    with pytest.raises(error, match=message):
        build(fluid.data("x", [None, 3]))
