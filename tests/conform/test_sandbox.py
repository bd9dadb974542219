"""The kernel keeps a script, its C libraries and its children from changing the user's files."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from fluid_compat.errors import FluidError
from fluid_compat.sandbox import View, view, working_copy
from fluid_compat.sandbox.confine import LANDLOCK, LARGEST_COPY, OVERLAY

TARGETS = "project/small", "project/.hidden/file", "project/a,b:c d/file", "project/large", "far"


def view_by(means, workspace, cwd):
    workspace.mkdir()
    with mock.patch.object(view, "MEANS", (means,)):
        try:
            return View(workspace / "view", workspace, cwd)
        except FluidError as error:
            pytest.skip(str(error))


def require_means(means, folder):
    with tempfile.TemporaryDirectory() as trial:
        view_by(means, Path(trial, "workspace"), folder)


@pytest.fixture
def files(tmp_path):
    for name in TARGETS:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("old")
    os.truncate(tmp_path / "project/large", LARGEST_COPY + 1)
    (tmp_path / "project/link").symlink_to(tmp_path / "far")
    return {name: (tmp_path / name).read_bytes() for name in TARGETS}


def shell(private, script, *words):
    return private.run(
        ["/bin/sh", "-c", script, "sh", *map(str, words)], os.environ, 60, stderr=subprocess.DEVNULL
    )


@pytest.mark.parametrize("means", [OVERLAY, LANDLOCK])
@pytest.mark.parametrize(
    "harm", ['echo new > "$f"', 'rm "$f"', 'mv "$f" "$f.moved"', 'truncate -s0 "$f"']
)
def test_no_real_file_changes(means, harm, files, tmp_path):
    private = view_by(means, tmp_path / "workspace", tmp_path / "project")
    paths = [tmp_path / name for name in TARGETS] + [f"../{name}" for name in TARGETS] + ["link"]
    shell(private, f'for f in "$@"; do {harm}; done', *paths)
    assert {name: (tmp_path / name).read_bytes() for name in TARGETS} == files


@pytest.mark.parametrize("means", [OVERLAY, LANDLOCK])
def test_a_run_reads_the_real_files_and_its_own_changes(means, files, tmp_path):
    private = view_by(means, tmp_path / "workspace", tmp_path / "project")
    script = "mkdir ../new && echo +1 >> .hidden/file && cat ../far .hidden/file > ../new/both"
    script += ' && cp ../new/both "$1"'
    assert shell(private, script, tmp_path / "workspace/result") == 0
    assert (tmp_path / "workspace/result").read_text() == "oldold+1\n"
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("means", [OVERLAY, LANDLOCK])
def test_workers_can_share_locks_and_only_our_cache_is_real(means, files, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    private = view_by(means, tmp_path / "workspace", tmp_path / "project")
    pool = "import multiprocessing as m; assert m.Pool(1).map(abs, [-1]) == [1]"
    assert (
        shell(
            private, 'touch ~/.cache/paddle/kept ~/.cache/lost; "$1" -c "$2"', sys.executable, pool
        )
        == 0
    )
    assert sorted(path.name for path in (tmp_path / ".cache").rglob("*")) == ["kept", "paddle"]


def test_a_link_to_a_shared_folder_is_not_copied(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/download").write_text("large")
    (tmp_path / "project").mkdir()
    (tmp_path / "project/linked").symlink_to(tmp_path / "cache")
    working_copy.make(tmp_path / "base", tmp_path / "project", [str(tmp_path / "cache")])
    linked = Path(f"{tmp_path}/base{tmp_path}/project/linked")
    assert linked.is_symlink() and (linked / "download").read_text() == "large"
