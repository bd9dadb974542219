import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import fluid_compat
from fluid_compat.cli import main
from fluid_compat.formats import op_types, programs


def run(capsys, *arguments):
    return main(list(map(str, arguments))), *capsys.readouterr()


def test_inspect(samples, capsys):
    status, out, _ = run(capsys, "inspect", samples / "pair", "--json")
    found = json.loads(out)
    assert status == 0 and (found["version"], found["unsupported_ops"]) == ("1.8.5", [])
    assert found["inputs"] == [{"name": "x", "shape": [-1, 3], "dtype": "float32", "lod_level": 0}]
    assert {"name": "head_w", "shape": [4, 2], "dtype": "float32", "bytes": 32} in found["weights"]
    assert (found["ops"]["mul"], found["total_values"]) == (2, 26)
    assert "head_w_velocity_0" in run(capsys, "inspect", samples / "persistables")[1]


def test_the_list_of_op_types_is_up_to_date():
    advice = "run `python -m fluid_compat.formats.op_types`"
    assert op_types.LISTING.read_text().split() == op_types.from_registry(), advice


def test_inspect_imports_nothing_slow(samples):
    script = (
        "import sys; from fluid_compat.cli import main; main(['inspect', sys.argv[1]]);"
        "sys.exit('jax' in sys.modules or 'ml_dtypes' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, samples / "pair"], capture_output=True)
    assert done.returncode == 0 and b"head_w" in done.stdout


def test_an_op_that_we_lack_is_listed_and_the_weights_still_load(samples, capsys):
    shutil.copytree(samples / "pair", "m")
    message = programs.read(Path("m/model"))
    message.blocks[0].ops[3].type = "\x1b[2Jhome_made"
    message.blocks[0].ops[1].inputs.add(parameter="Extra", arguments=["x"])
    Path("m/model").write_bytes(message.SerializeToString())
    found = json.loads(run(capsys, "inspect", "m", "--json", "--attributes")[1])
    assert found["unsupported_attributes"] == ["input Extra of op mul"]
    out = run(capsys, "inspect", "m")[1]
    assert "home_made" in out.partition("Not supported")[2] and "\x1b" not in out
    assert len(fluid_compat.load_weights("m")) == 4


@pytest.mark.parametrize("name", ["w.safetensors", "w.npz"])
def test_there_and_back_gives_paddle_s_own_files(samples, capsys, name):
    assert run(capsys, "convert", samples / "pair", name)[0] == 0
    converted, recorded = (
        (np.load if "npz" in name else load_file)(name),
        np.load(samples / "state.npz"),
    )
    assert converted["encoder/w"].tolist() == recorded["encoder/w"].tolist()
    assert run(capsys, "convert", name, "back", "--program", samples / "separate/__model__")[0] == 0
    for file in ("__model__", "encoder/w", "encoder/b", "head_w", "head_b"):
        assert Path("back", file).read_bytes() == (samples / "separate" / file).read_bytes()


def test_convert_refuses_and_leaves_things_as_they_were(samples, capsys):
    Path("kept.npz").write_text("mine")
    save_file({"../escape": np.ones(1)}, "named.safetensors")
    model = samples / "pair/model"
    refused = {
        "--force": (samples / "pair", "kept.npz"),
        "use .safetensors": (samples / "pair", "w.onnx"),
        "outside": ("named.safetensors", "out"),
        "lacks 'encoder/b'": ("named.safetensors", "out", "--program", model),
        "does not exist": ("absent", "out"),
    }
    for cause, arguments in refused.items():
        status, _, err = run(capsys, "convert", *arguments)
        assert status == 2 and cause in err
    assert sorted(map(str, Path().iterdir())) == ["kept.npz", "named.safetensors"]
    assert Path("kept.npz").read_text() == "mine"


def test_large_files_show_progress(capsys):
    save_file({name: np.zeros(1 << 25, "uint8") for name in "ab"}, "big.safetensors")
    assert run(capsys, "convert", "big.safetensors", "out")[2] == "50% of 64 MiB\n100% of 64 MiB\n"
