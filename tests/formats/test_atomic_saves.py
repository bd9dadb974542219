import errno
import os
import subprocess
import sys

import numpy as np
import pytest

from fluid_compat.formats import folders
from fluid_compat.formats.diagnosis import BadFileError
from fluid_compat.formats.weights import load_weights

# Saves ones over every weight, and dies without clean-up at the given call of an `os` function.
KILLED_SAVE = """
import itertools, os, pathlib, sys
import numpy as np
from fluid_compat.formats import folders, layouts, tensors
from fluid_compat.formats.stored import Tensor

folder, function, fatal = pathlib.Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
real, calls = getattr(os, function), itertools.count(1)
setattr(os, function, lambda *a: os._exit(9) if next(calls) == fatal else real(*a))
folders.save(folder, {
    name: lambda file, w=w: tensors.write(file, Tensor(np.ones(w.shape, w.dtype)))
    for name, w in layouts.find(folder).weights.items()
})
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("function", "survivor"), [("fsync", "old"), ("replace", "new")])
def test_a_kill_leaves_one_whole_checkpoint(samples, state, function, survivor):
    folder = samples / "persistables"
    before = sorted(os.listdir(folder))
    killed = subprocess.run([sys.executable, "-c", KILLED_SAVE, folder, function, "3"])
    assert killed.returncode == 9
    loaded = load_weights(folder)
    for name, old in state.items():
        np.testing.assert_array_equal(loaded[name], old if survivor == "old" else np.ones_like(old))
    folders.save(folder, {"head_b": lambda file: None})
    assert sorted(os.listdir(folder)) == before


def test_a_full_disk_changes_nothing(samples):
    def full(file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(samples)
    with pytest.raises(OSError, match="earlier files are unchanged.*head_w") as caught:
        folders.save(samples / "separate", {"head_b": lambda f: f.write(b"new"), "head_w": full})
    assert caught.value.errno == errno.ENOSPC and contents(samples) == before


def test_a_save_leaves_alone_another_that_is_under_way(tmp_path):
    def interleaved(file):
        folders.save(tmp_path, {"other": lambda file: file.write(b"2")})
        file.write(b"1")

    folders.save(tmp_path, {"first": interleaved})
    assert contents(tmp_path) == {tmp_path / "first": b"1", tmp_path / "other": b"2"}


@pytest.mark.parametrize("names", [["../x"], ["encoder"], ["head_w/x"], ["a", "a/b"], ["a", "./a"]])
def test_impossible_names_are_refused_before_anything_is_written(samples, names):
    before = contents(samples)
    with pytest.raises(BadFileError):
        folders.save(samples / "separate", dict.fromkeys(["head_b", *names], lambda file: None))
    assert contents(samples) == before
