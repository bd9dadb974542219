"""The pytest plugin: each `*.fluidrec` file is a test that its script still conforms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--conform-device", choices=("cpu", "gpu"), help="where recordings are replayed"
    )
    parser.addoption(
        "--conform-unprotected",
        action="store_true",
        help="replay recordings even if this system cannot keep scripts from changing files",
    )
    parser.addini("conform_tolerance", "the float32 tolerance for recordings", default="")


def _check(config: pytest.Config, recording: Path, **options: Any) -> Any:
    # Imported here: pytest loads this module in every project of the environment.
    from . import session, text

    __tracebackhide__ = True
    tolerance = config.getini("conform_tolerance")
    options.setdefault("tolerances", {"float32": float(tolerance)} if tolerance else {})
    options.setdefault("device", config.getoption("conform_device"))
    options.setdefault("unprotected", config.getoption("conform_unprotected"))
    options.setdefault("project", config.rootpath)
    result = session.conform(session.Options(against=recording, **options))
    if result.status:
        pytest.fail(text.describe(result), pytrace=False)
    return result


@pytest.fixture
def assert_conforms(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Check a recording. It takes the fields of `Options`; paths start at the test's folder."""
    folder = request.path.parent

    def check(recording: str, **options: Any) -> Any:
        return _check(request.config, folder / recording, **{"cwd": str(folder), **options})

    return check


class Replayed(pytest.Item):
    def runtest(self) -> None:
        _check(self.config, self.path)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


class RecordingFile(pytest.File):
    def collect(self) -> Iterator[Replayed]:
        yield Replayed.from_parent(self, name="conforms")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> RecordingFile | None:
    is_recording = file_path.suffix == ".fluidrec"
    return RecordingFile.from_parent(parent, path=file_path) if is_recording else None
