import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import fluid_compat
from fluid_compat import fluid
from fluid_compat.errors import FeedError, FluidWarning
from fluid_compat.formats.diagnosis import BadFileError

PARAMETERS = ["encoder/b", "encoder/w", "head_b", "head_w"]


def build(exe, width=2):
    """The model of conformance/interop/record_samples.py, with other initial weights."""
    x = fluid.data("x", [None, 3])
    hidden = fluid.layers.fc(x, 4, act="tanh", param_attr="encoder/w", bias_attr="encoder/b")
    out = fluid.layers.fc(hidden, width, param_attr="head_w", bias_attr="head_b")
    fluid.optimizer.Momentum(0.1, 0.9).minimize(fluid.layers.mean(fluid.layers.square(out)))
    exe.run(fluid.default_startup_program())
    return fluid.default_main_program(), out


def scope_values():
    scope = fluid.global_scope()
    return {n: np.array(scope.find_var(n).get_tensor()).tolist() for n in scope.local_var_names()}


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


RESUMERS = {
    "persistables": lambda exe, main, at: fluid.io.load_persistables(exe, at / "persistables"),
    "load": lambda exe, main, at: fluid.load(main, at / "checkpoint" / "step"),
    "load with suffix": lambda exe, main, at: fluid.load(main, at / "checkpoint/step.pdparams"),
    "load folder": lambda exe, main, at: fluid.load(main, f"{at}/persistables/", exe),
    "load npz": lambda exe, main, at: fluid.load(main, at / "state.npz"),
    "state": lambda exe, main, at: fluid.set_program_state(
        main, fluid.load_program_state(at / "checkpoint" / "step")
    ),
}


@pytest.mark.parametrize("how", RESUMERS)
def test_a_resumed_run_continues_as_paddle_did(exe, samples, x, outputs, how):
    main, out = build(exe)
    RESUMERS[how](exe, main, samples)
    found = [exe.run(main, {"x": x}, [out])[0] for _ in outputs]
    np.testing.assert_allclose(found, outputs, 1e-5, 1e-6)


def test_a_saved_training_program_resumes_without_its_script(exe, samples, x, outputs):
    main = fluid.Program.parse_from_string((samples / "checkpoint/step.pdmodel").read_bytes())
    fluid.load(main, samples / "checkpoint" / "step")
    found = [exe.run(main, {"x": x}, ["fc_1.tmp_1"])[0] for _ in outputs]
    np.testing.assert_allclose(found, outputs, 1e-5, 1e-6)


@pytest.mark.parametrize("names", [("separate",), ("pair", "model", "params")])
def test_paddle_s_inference_models(exe, samples, x, outputs, names):
    program, feeds, fetches = fluid.io.load_inference_model(samples / names[0], exe, *names[1:])
    assert (feeds, [var.shape for var in fetches]) == (["x"], [(-1, 2)])
    np.testing.assert_allclose(exe.run(program, {"x": x}, fetches)[0], outputs[0], 1e-5, 1e-6)


@pytest.mark.filterwarnings("ignore:numpy.core")
def test_what_we_save_is_what_paddle_saved(exe, samples):
    main, out = build(exe)
    fluid.io.load_persistables(exe, samples / "persistables")
    fluid.io.save_persistables(exe, "模型 a/")
    assert files("模型 a") == files(samples / "persistables")
    assert fluid.io.save_params(exe, None) == (samples / "pair" / "params").read_bytes()

    count = len(main.global_block().ops)
    names = fluid.io.save_inference_model("pair", ["x"], [out], exe, None, "model", "params")
    assert names == ["save_infer_model/scale_0.tmp_0"] and len(main.global_block().ops) == count
    assert Path("pair/params").read_bytes() == (samples / "pair" / "params").read_bytes()
    ours, theirs = (
        fluid.io.load_inference_model(folder, exe, "model", "params")[0].global_block()
        for folder in ("pair", samples / "pair")
    )
    assert [op.type for op in ours.ops] == [op.type for op in theirs.ops]
    assert [op.inputs for op in ours.ops[:-1]] == [op.inputs for op in theirs.ops[:-1]]

    fluid.save(main, Path("ck") / "step")
    for suffix in ("pdparams", "pdopt"):
        data = Path(f"ck/step.{suffix}").read_bytes()
        assert b"numpy._core" not in data
        recorded = pickle.loads((samples / "checkpoint" / f"step.{suffix}").read_bytes())
        np.testing.assert_equal(pickle.loads(data), recorded)


def test_a_failed_load_changes_nothing(exe, samples):
    main, _ = build(exe, width=5)
    before = scope_values()
    failing = [
        lambda: fluid.io.load_params(exe, samples / "separate"),
        lambda: fluid.io.load_params(exe, samples / "pair", filename="params"),
        lambda: fluid.load(main, samples / "checkpoint" / "step"),
        lambda: fluid.set_program_state(main, fluid_compat.load_weights(samples / "pair")),
    ]
    for load in failing:
        with pytest.raises(ValueError, match=r"'head_[wb]' with the shape .*2\], but the program"):
            load()
    shutil.copytree(samples / "separate", "cut")
    os.truncate("cut/head_w", 40)
    with pytest.raises(BadFileError, match="head_w' is cut short"):
        fluid.io.load_inference_model("cut", exe)
    assert scope_values() == before


def test_common_slips_are_explained(exe, samples):
    main, out = build(exe)
    with pytest.raises(FileNotFoundError, match="combined file must be named"):
        fluid.io.load_params(exe, samples / "pair")
    with pytest.raises(FileNotFoundError, match="holds 'model', 'params'"):
        fluid.io.load_inference_model(samples / "pair", exe)
    with pytest.raises(BadFileError, match="should be a program file, but it is a tensor file"):
        fluid.io.load_inference_model(samples / "pair", exe, "params", "model")
    with pytest.raises(BadFileError, match="holds 4 tensors, but 9"):
        fluid.io.load_persistables(exe, samples / "pair", filename="params")
    with pytest.raises(TypeError, match="in order"):
        fluid.io.save_params("folder", exe)
    with pytest.raises(ValueError, match="not only a folder"):
        fluid.save(main, "folder/")
    with pytest.raises(ValueError, match="do not depend on 'unused'"):
        fluid.io.save_inference_model("m", ["x", fluid.data("unused", [1]).name], [out], exe)
    with fluid.scope_guard(fluid.Scope()), pytest.raises(FeedError, match="start-up"):
        fluid.io.save_params(exe, "empty")
    assert os.listdir() == []
    with pytest.warns(FluidWarning, match="'typo'"):
        fluid.set_program_state(main, {"typo": np.ones(1)})
    shutil.copy(samples / "checkpoint" / "step.pdparams", "only.pdparams")
    with pytest.raises(FileNotFoundError, match="only.pdopt"):
        fluid.load(main, "only")


def test_variables_name_the_tensors_of_a_lone_combined_file(exe, samples):
    main, _ = build(exe)
    shutil.copy(samples / "pair" / "params", "params")
    recorded = np.load(samples / "state.npz")
    fluid.load(main, "params", exe, main.all_parameters())
    for var_list in (main.all_parameters(), PARAMETERS[::-1]):
        state = fluid.load_program_state("params", var_list)
        assert sorted(state) == PARAMETERS
        for name in PARAMETERS:
            assert state[name].tolist() == recorded[name].tolist() == scope_values()[name]
    assert list(fluid.load_program_state(samples / "pair/params", ["head_b"])) == ["head_b"]


def test_the_scope_does_not_share_the_caller_s_arrays(exe):
    main, _ = build(exe)
    state = {"head_b": np.ones(2, "float32")}
    fluid.set_program_state(main, state)
    state["head_b"] += 1
    assert scope_values()["head_b"] == [1, 1]


def test_lod_is_kept_and_selected_rows_become_their_table(exe, samples):
    block, kinds = fluid.default_main_program().global_block(), fluid.core.VarDesc.VarType
    block.create_var(name="rows", type=kinds.SELECTED_ROWS, shape=[10, 2], persistable=True)
    block.create_var(name="lod", dtype="int64", shape=[-1, 1], lod_level=2, persistable=True)
    fluid.io.load_persistables(exe, samples / "special")
    table = np.zeros((10, 2))
    table[[7, 1]] = [[0, 1], [2, 3]]
    assert scope_values()["rows"] == table.tolist()
    fluid.io.save_persistables(exe, "again")
    assert Path("again/lod").read_bytes() == (samples / "special" / "lod").read_bytes()


def test_the_file_ops(exe, samples):
    block = fluid.default_main_program().global_block()
    one = block.create_var(name="one", dtype="int64")
    many = [block.create_var(name=name) for name in PARAMETERS]
    fluid.layers.load(one, str(samples / "special" / "lod"))
    block.append_op("load_combine", {}, {"Out": many}, {"file_path": samples / "pair" / "params"})
    block.append_op("save", {"X": one}, {}, {"file_path": "out/lod"})
    block.append_op("save_combine", {"X": many}, {}, {"file_path": "out/all", "overwrite": False})
    exe.run()
    assert Path("out/lod").read_bytes() == (samples / "special" / "lod").read_bytes()
    assert Path("out/all").read_bytes() == (samples / "pair" / "params").read_bytes()
    with pytest.raises(BadFileError, match="overwrite=False"):
        exe.run()
