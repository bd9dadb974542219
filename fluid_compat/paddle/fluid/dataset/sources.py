"""The lines of a data file, through its pipe command."""

from __future__ import annotations

import contextlib
import io
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

from ....errors import PACKAGE, FeedError
from ....systems import end_group

_REMOTE = ("hdfs:", "afs:")
# The statuses of a command, and of its shell, whose reader has left. Windows has no such signal.
_BROKEN_PIPE = (-signal.SIGPIPE, 128 + signal.SIGPIPE) if hasattr(signal, "SIGPIPE") else ()


class Line(NamedTuple):
    source: str
    number: int
    text: str

    def error(self, reason: str) -> FeedError:
        shown = self.text.strip()
        shown = ascii(shown[:80] + "..." * (len(shown) > 80))
        return FeedError(f"{self.source}, line {self.number}: {reason}\n  The line is {shown}")


def _environment() -> dict[str, str]:
    """In a pipe command, `python` is this Python, and its `paddle` is this package."""

    def led_by(first: str, name: str) -> str:
        return os.pathsep.join(filter(None, [first, os.environ.get(name)]))

    return {
        **os.environ,
        "PATH": led_by(os.path.dirname(sys.executable), "PATH"),
        "PYTHONPATH": led_by(os.path.join(PACKAGE, "cli", "site"), "PYTHONPATH"),
        "FLUID_COMPAT_PREFIX": sys.prefix,
    }


@contextlib.contextmanager
def _output_of(command: str, stdin: Any, path: str) -> Iterator[IO[bytes]]:
    """Its output. Leaving early ends the command, with whatever it has started."""
    options: dict[str, Any] = {"shell": True, "env": _environment(), "start_new_session": True}
    with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout is not None
        try:
            yield process.stdout
        except BaseException:
            end_group(process)
            raise
    if process.returncode not in (0, *_BROKEN_PIPE):
        raise FeedError(f"{command!r} ended with status {process.returncode} while reading {path}")


class Source:
    """How files are read. `fetch` is the command that prints one that is not on this machine."""

    def __init__(self) -> None:
        self.pipe_command, self.fetch = "cat", ""
        self.hdfs_options: list[str] = []

    def require(self, paths: Sequence[str]) -> None:
        for path in paths:
            if not path.startswith(_REMOTE) and (os.path.isdir(path) or not os.path.exists(path)):
                raise FileNotFoundError(f"the data set lists {path!r}, which is not a file")

    def _fetch_command(self, path: str) -> str:
        if self.fetch:
            return f"{self.fetch} {shlex.quote(path)}"
        home = os.environ.get("HADOOP_HOME")
        hadoop = os.path.join(home, "bin", "hadoop") if home else "hadoop"
        verb = "-text" if path.endswith(".gz") else "-cat"
        return shlex.join([hadoop, "fs", *self.hdfs_options, verb, path])

    def lines(self, path: str) -> Iterator[Line]:
        """The lines that are not blank."""
        piped, label = self.pipe_command.strip() not in ("", "cat"), path
        with contextlib.ExitStack() as stack:
            stream: Any
            if path.startswith(_REMOTE):
                fetched = _output_of(self._fetch_command(path), subprocess.DEVNULL, path)
                stream = stack.enter_context(fetched)
            else:
                stream = stack.enter_context(open(path, "rb"))
                if path.endswith(".gz"):
                    stream = stack.enter_context(_output_of("gzip -dc", stream, path))
            if piped:
                stream = stack.enter_context(_output_of(self.pipe_command, stream, path))
                label = f"what {self.pipe_command!r} printed for {path}"
            wide = stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
            text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", errors="replace")
            for number, line in enumerate(text, 1):
                if not line.isspace():
                    yield Line(label, number, line)
