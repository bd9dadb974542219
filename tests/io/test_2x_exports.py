"""Exports of Paddle 2.6.2 and its outputs, from conformance/interop/record_exports.py."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from fluid_compat import fluid, paddle
from fluid_compat.errors import FluidWarning, UnsupportedError
from fluid_compat.formats import programs, versions
from fluid_compat.ops import lookup, registered

EXPORTS = Path(__file__).parent / "exports"
NAMES = ["vision", "encoder", "upsampling", "tensors", "scalars"]


def unpack(name):
    with zipfile.ZipFile(EXPORTS / f"{name}.zip") as archive:
        archive.extractall()
    recorded = dict(np.load("recorded.npz"))
    return recorded.pop("x"), [recorded[f"arr_{index}"] for index in range(len(recorded))]


def assert_same(found, expected, fetches):
    for got, want, var in zip(found, expected, fetches, strict=True):
        np.testing.assert_allclose(got, want, 1e-4, 1e-5, err_msg=var.name, strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_an_export_gives_the_outputs_of_2_6(exe, name):
    x, expected = unpack(name)
    program, feeds, fetches = paddle.static.load_inference_model("model", exe)
    assert_same(exe.run(program, {feeds[0]: x}, fetches), expected, fetches)


def test_the_exports_hold_every_2x_op_that_we_have():
    used = set()
    for name in NAMES:
        unpack(name)
        program = versions.runnable(programs.read(Path("model.pdmodel")))
        used.update(op.type for op in program.global_block().ops)
    ours = {t for t in registered() if ".exported." in lookup(t).function.__module__}
    assert len(ours) > 30 and ours - used == set()


def test_a_translated_program_is_saved_and_not_translated_again(exe):
    x, expected = unpack("scalars")
    data = Path("model.pdmodel").read_bytes()
    assert fluid.Program.parse_from_string(data).desc.serialize_to_string() == data
    program, feeds, fetches = paddle.static.load_inference_model("model", exe)
    with pytest.warns(FluidWarning, match="Paddle 1.8.5 lacks"):
        paddle.static.save_inference_model(
            "again", [program.global_block().var(feeds[0])], fetches, exe, program=program
        )
    program, feeds, fetches = paddle.static.load_inference_model("again", exe)
    assert_same(exe.run(program, {feeds[0]: x}, fetches), expected, fetches)


def test_what_has_no_translation_is_refused_by_name(exe):
    x, _ = unpack("vision")
    message = programs.read(Path("model.pdmodel"))
    ops = {op.type: op for op in message.blocks[0].ops}
    ops["softmax"].attrs.add(name="temperature", type="FLOAT", f=2)
    (ksize,) = (attr for attr in ops["pool2d"].attrs if attr.name == "ksize")
    ksize.type, ksize.var_name = "VAR", "x"
    Path("model.pdmodel").write_bytes(message.SerializeToString())
    program, feeds, fetches = paddle.static.load_inference_model("model", exe)
    with pytest.raises(UnsupportedError, match="(?s)ksize given as a variable.*temperature"):
        exe.run(program, {feeds[0]: x}, fetches)


def test_a_damaged_export_is_named(exe):
    unpack("scalars")
    message = programs.read(Path("model.pdmodel"))
    del next(op for op in message.blocks[0].ops if op.type == "reduce_mean").outputs[:]
    Path("model.pdmodel").write_bytes(message.SerializeToString())
    with pytest.raises(ValueError, match="'model.pdmodel' is damaged"):
        paddle.static.load_inference_model("model", exe)


def test_the_2x_predictor(exe):
    x, expected = unpack("encoder")
    config = paddle.inference.Config("model.pdmodel", "model.pdiparams")
    predictor = paddle.inference.PredictorPool(config, 2).retrive(1)
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
    assert predictor.run()
    output = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
    np.testing.assert_allclose(output, expected[0], 1e-4, 1e-5)
    np.testing.assert_array_equal(predictor.run([x])[1], expected[1])
