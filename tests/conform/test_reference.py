"""`fluid-compat reference`, with stand-ins for the tools that would download a Python."""

import sys

import pytest

from fluid_compat.cli import main
from fluid_compat.conform import environment

PYTHON = '#!/bin/sh\necho "$*" >> "$LOG"\necho Python 3.7.12\n'
MAKER = """#!/bin/sh
while [ "$1" != -p ]; do shift; done
/bin/mkdir -p "$2/bin" && /bin/cp "$TOOLS/python" "$2/bin"
"""


@pytest.fixture
def tools(tmp_path, monkeypatch):
    def add(**scripts):
        for name, source in scripts.items():
            (tmp_path / name).write_text(source)
            (tmp_path / name).chmod(0o755)

    for name, value in {"PATH": "", "TOOLS": "", "LOG": "log", "XDG_DATA_HOME": "data"}.items():
        monkeypatch.setenv(name, str(tmp_path / value))
    monkeypatch.delenv("FLUID_COMPAT_REFERENCE", raising=False)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    add(python=PYTHON)
    return add


def test_the_first_tool_that_works_builds_it_and_later_runs_find_it(tools, tmp_path):
    tools(uv='#!/bin/sh\necho uv >> "$LOG"\n', micromamba="#!/bin/sh\nexit 1\n", conda=MAKER)
    assert main(["reference", "--folder", str(tmp_path / "env")]) == 0
    assert environment.find(None) == str(tmp_path / "env/bin/python")
    tools(conda="#!/bin/sh\nexit 1\n")
    assert main(["reference", "tqdm"]) == 0
    assert "paddlepaddle==1.8.5 protobuf<3.21 tqdm" in (tmp_path / "log").read_text()
    assert "uv" not in (tmp_path / "log").read_text().split()


def test_with_no_tool_it_names_them(tools, capsys):
    assert main(["reference"]) == 2
    assert "needs one of micromamba, conda, pyenv, uv" in capsys.readouterr().err


def test_a_folder_with_other_files_is_left_alone(tools, tmp_path, capsys):
    tools(conda=MAKER)
    assert main(["reference", "--folder", str(tmp_path)]) == 2
    assert "has other files" in capsys.readouterr().err and (tmp_path / "conda").exists()
