import gzip
import os
import pickle
import random
import struct

import numpy as np
import pytest

from fluid_compat.formats import conversion, layouts, programs, proto, versions
from fluid_compat.formats.diagnosis import BadFileError
from fluid_compat.formats.weights import load_weights

FILES = [
    "separate/__model__",
    "separate/head_w",
    "pair/model",
    "pair/params",
    "persistables/head_w",
    "checkpoint/step.pdparams",
    "checkpoint/step.pdopt",
    "npz/w.npz",
    "safetensors/w.safetensors",
]
DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) * 3 // 4],
    "too long": lambda data: data + b"\7" * 9,
    "Git LFS": lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "web page": lambda data: b"\n\n<!DOCTYPE html><html><title>404</title></html>",
    "archive": gzip.compress,
}


@pytest.fixture
def models(samples):
    for kind in ("npz", "safetensors"):
        conversion.to_file(layouts.find(samples / "pair").weights, samples / kind / f"w.{kind}")
    return samples


def failure(path):
    with pytest.raises(BadFileError) as caught:
        load_weights(path)
    return str(caught.value)


def edit_program(path, edit):
    program = programs.read(path)
    edit(program)
    path.write_bytes(program.SerializeToString())


def declaration(program, name):
    return next(variable for variable in program.blocks[0].vars if variable.name == name)


@pytest.mark.parametrize("cause", DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_the_error_names_the_file_and_the_cause(models, name, cause):
    if (name, cause) == ("npz/w.npz", "too long"):
        pytest.skip("a zip file may have bytes after it, and has checksums")
    path = models / name
    path.write_bytes(DAMAGE[cause](path.read_bytes()))
    for given in (path.parent, path):
        assert str(path) in failure(given) and cause in failure(given)


@pytest.mark.parametrize("name", ["separate/head_w", "pair/params", "checkpoint/step.pdparams"])
def test_a_missing_file_is_named(samples, name):
    (samples / name).unlink()
    with pytest.raises(FileNotFoundError, match=os.path.basename(name)):
        load_weights((samples / name).parent)


def test_a_missing_path_points_to_its_archive_or_a_near_name(samples):
    (samples / "net.tar.gz").write_bytes(gzip.compress(b"x"))
    assert "unpack" in failure(samples / "net") and "unpack" in failure(samples / "net.tar.gz")
    assert "separate" in failure(samples / "seperate")


def test_a_pipe_and_a_dangling_link_are_errors(samples):
    os.mkfifo(samples / "pipe")
    assert "a pipe" in failure(samples / "pipe")
    (samples / "persistables" / "lost").symlink_to("nowhere")
    assert "link to 'nowhere'" in failure(samples / "persistables")


def test_ambiguous_folders_are_not_guessed_at(samples):
    (samples / "checkpoint" / "later.pdparams").write_bytes(pickle.dumps({}))
    assert "several models: 'later', 'step'" in failure(samples / "checkpoint")
    (samples / "pair" / "model").unlink()
    assert "4 tensors without names" in failure(samples / "pair")


def test_a_program_and_its_weights_may_have_different_prefixes(samples):
    pair = samples / "pair"
    names = list(load_weights(pair))
    (pair / "model").rename(pair / "model.pdmodel")
    (pair / "params").rename(pair / "params.pdparams")
    assert list(load_weights(pair)) == list(load_weights(pair / "params.pdparams")) == names


def test_weights_of_another_model(samples):
    (samples / "separate/head_w").write_bytes((samples / "separate/encoder/w").read_bytes())
    assert "shape [3, 4], but the program declares [4, 2]" in failure(samples / "separate")
    with open(samples / "pair/params", "ab") as file:
        file.write((samples / "separate/head_b").read_bytes())
    assert "holds 5 tensors, but 4" in failure(samples / "pair")

    def widen(program):
        declaration(program, "head_b").type.lod_tensor.tensor.data_type = proto.VarType.FP64

    edit_program(samples / "checkpoint/step.pdmodel", widen)
    assert "dtype float32, but the program declares float64" in failure(samples / "checkpoint")


@pytest.mark.parametrize("dims", [[1 << 20, 1 << 20], [1 << 62, 1 << 62], [-1, 4], [1] * 99])
def test_a_declared_size_is_checked_before_it_is_allocated(tmp_path, dims):
    description = proto.VarType.TensorDesc(data_type=5, dims=dims).SerializeToString()
    (tmp_path / "w").write_bytes(bytes(16) + struct.pack("<i", len(description)) + description)
    assert "cut short" in failure(tmp_path) or "declares" in failure(tmp_path)


@pytest.mark.parametrize("name", ["../pair/params", "a/../../x", "..\\x", "ABSOLUTE", "."])
def test_a_name_cannot_lead_out_of_the_folder(samples, name):
    name = name.replace("ABSOLUTE", str(samples / "persistables" / "head_w"))
    edit_program(
        samples / "separate/__model__", lambda p: setattr(declaration(p, "head_w"), "name", name)
    )
    assert "outside" in failure(samples / "separate")


def test_a_pickle_runs_no_code(tmp_path):
    class Makes:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for protocol in (0, 2, 4):
        (tmp_path / "a.pdparams").write_bytes(pickle.dumps({"w": Makes()}, protocol))
        assert "mkdir', which is refused" in failure(tmp_path)
    (tmp_path / "a.pdparams").write_bytes(pickle.dumps({"w": np.array([Makes()])}))
    assert "only numbers" in failure(tmp_path)
    np.savez(tmp_path / "a.npz", w=np.array([Makes()]))
    assert "only numbers" in failure(tmp_path / "a.npz")
    assert not (tmp_path / "made").exists()


def test_the_limits_on_nesting(samples, tmp_path):
    nested = {}
    for _ in range(40):
        nested = {"inner": nested}
    (tmp_path / "a.pdparams").write_bytes(pickle.dumps(nested))
    assert "more than 32 deep" in failure(tmp_path / "a.pdparams")

    def loop(program):
        program.blocks[0].ops[1].attrs.add(name="sub_block", type="BLOCK", block_idx=0)

    edit_program(samples / "pair/model", loop)
    assert "circle" in failure(samples / "pair")


@pytest.mark.parametrize("name", [*FILES[1:6], *FILES[7:], "special/lod", "special/rows"])
def test_fuzzed_files_load_or_raise_our_error(models, name):
    path, chance = models / name, random.Random(name)
    original, refused = path.read_bytes(), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 100))):
        data = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            width = chance.choice([1, 1, 1, 0, 4])
            data[at : at + chance.choice([width, width, 2])] = chance.randbytes(width)
        path.write_bytes(data)
        try:
            model = layouts.find(path.parent)
            assert all(w.read().values.shape == w.shape for w in model.weights.values())
            if name == "pair/model":
                versions.runnable(model.program).desc.serialize_to_string()
        except BadFileError as error:
            assert str(path.parent) in str(error)
            refused += 1
    assert refused
