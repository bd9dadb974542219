"""Bad input gets a few lines that name the user's own."""

import traceback

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.errors import FeedError, FluidWarning, OpError, UnsupportedError

L = fluid.layers
ROWS = np.ones((2, 3), "float32")


def message_of(kind, action):
    with pytest.raises(kind) as caught:
        action()
    text = str(caught.value)
    assert __file__ in text and len(text.splitlines()) <= 10, text
    return text


@pytest.fixture
def out(exe):
    out = L.fc(fluid.data("x", [None, 3]), 2)
    exe.run(fluid.default_startup_program())
    return out


@pytest.mark.parametrize(
    ("feed", "words"),
    [
        ({}, "feed 'x' is missing"),
        ({"x": np.ones((2, 4), "float32")}, "has shape [2, 4], but the program takes [-1, 3]"),
        ({"x": np.ones(3, "float32")}, "has shape [3]"),
        ({"x": np.ones((2, 3))}, "is float64, but the program takes float32"),
        ({"x": np.array([["a"] * 3])}, "which no tensor can have"),
        ({"x": [[1, 2, 3], [4]]}, "must be an array"),
        ({"x": None}, "must be an array"),
        ({"x": fluid.LoDTensor()}, "empty LoDTensor"),
    ],
)
def test_bad_feeds(exe, out, feed, words):
    assert words in message_of(FeedError, lambda: exe.run(feed=feed, fetch_list=[out]))


def test_a_misspelt_feed_warns_with_the_near_name(exe):
    out = fluid.data("image", [1]) * 2
    with pytest.warns(FluidWarning, match="Did you mean 'image'"), pytest.raises(FeedError):
        exe.run(feed={"imagee": ROWS}, fetch_list=[out])


def test_an_unchecked_feed_is_named_when_an_op_fails_on_it(exe):
    out = L.fc(L.data("x", [3]), 2)
    exe.run(fluid.default_startup_program())
    text = message_of(OpError, lambda: exe.run(feed={"x": np.ones((2, 3))}, fetch_list=[out]))
    assert "op mul" in text and "out = L.fc(" in text and "feed 'x' is float64" in text


def test_an_unknown_fetch_offers_near_names(exe, out):
    text = message_of(FeedError, lambda: exe.run(feed={"x": ROWS}, fetch_list=["fc_0.tmp1"]))
    assert "Did you mean 'fc_0.tmp_1'" in text


def test_a_parameter_before_the_startup_program(exe):
    out = L.fc(fluid.data("x", [None, 3]), 2)
    text = message_of(FeedError, lambda: exe.run(feed={"x": ROWS}, fetch_list=[out]))
    assert "parameter 'fc_0.w_0'" in text and "start-up program" in text


def test_a_shape_fault_is_found_while_building():
    x, y = fluid.data("x", [None, 3]), fluid.data("y", [None, 4])
    text = message_of(OpError, lambda: x + y)
    assert "x: float32[-1, 3]" in text and "y: float32[-1, 4]" in text


def test_a_label_out_of_range(exe, out):
    loss = L.softmax_with_cross_entropy(out, fluid.data("label", [None, 1], "int64"))
    feed = {"x": ROWS, "label": np.array([[1], [7]])}
    text = message_of(OpError, lambda: exe.run(feed=feed, fetch_list=[loss]))
    assert "7 is out of range" in text and "L.softmax_with_cross_entropy(out" in text


def test_all_that_is_unsupported_is_listed_before_anything_runs(exe):
    block, counter = fluid.default_main_program().global_block(), L.autoincreased_step_counter()
    exe.run(fluid.default_startup_program())
    x = fluid.data("x", [None, 3])
    block.append_op("no_such_op", {"X": x}, {"Out": block.create_var(name="a")})
    block.append_op("scale", {"X": x}, {"Out": block.create_var(name="b")}, {"wobble": 2})
    with L.Switch() as switch, switch.case(counter < 0):
        inner = fluid.default_main_program().current_block()
        inner.append_op("nor_this", {"X": x}, {"Out": inner.create_var(name="c")})
    text = message_of(UnsupportedError, lambda: exe.run(feed={"x": ROWS}))
    assert all(
        w in text for w in ("op no_such_op", "attribute wobble=2 of op scale", "op nor_this")
    )
    assert np.array(fluid.global_scope().find_var(counter.name).get_tensor()) == 0


def test_a_name_that_we_lack():
    assert "Did you mean 'conv2d'" in message_of(AttributeError, lambda: L.conv2D)
    assert not hasattr(fluid, "no_such_module")


def test_a_variable_of_another_program():
    x = fluid.data("x", [None, 3]) * 2
    with fluid.program_guard(fluid.Program()):
        assert "another Program" in message_of(ValueError, lambda: L.relu(x))


def test_our_frames_are_hidden_unless_asked_for(exe, out, monkeypatch):
    def depth():
        with pytest.raises(FeedError) as caught:
            exe.run(fetch_list=[out])
        return len(traceback.extract_tb(caught.value.__traceback__))

    assert depth() == 2
    monkeypatch.setenv("FLUID_COMPAT_TRACEBACK", "1")
    assert depth() > 3


@pytest.mark.parametrize(
    ("set_it", "words"),
    [
        (lambda t: t.set_lod([[3, 1, 2]]), "look like lengths"),
        (lambda t: t.set_recursive_sequence_lengths([[0, 3, 4, 6]]), "look like offsets"),
        (lambda t: t.set_recursive_sequence_lengths([[3, 1]]), "add up to 4, for 6 rows"),
        (lambda t: t.set_recursive_sequence_lengths([[1], [3, 3]]), "2 sequences at level 1"),
    ],
)
def test_a_wrong_lod_says_what_it_looks_like(set_it, words):
    tensor = fluid.LoDTensor()
    tensor.set(np.zeros((6, 1)), fluid.CPUPlace())
    assert words in message_of(FeedError, lambda: set_it(tensor))
    assert tensor.lod() == []


def test_a_variable_has_no_value():
    x = fluid.data("x", [2])
    for convert in (np.array, np.asarray, float):
        text = message_of(TypeError, lambda convert=convert: convert(x))
        assert "fetch_list" in text and "py_func" in text


def test_testing_a_comparison_warns_once(recwarn):
    x = fluid.data("x", [1])
    assert x and not recwarn
    assert x > 0 and x < 0
    assert [("layers.cond" in str(w.message), w.filename) for w in recwarn] == [(True, __file__)]
