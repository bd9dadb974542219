"""Reading a script or a notebook into a syntax tree, whatever its encoding and its Python."""

from __future__ import annotations

import ast
import codecs
import contextlib
import dataclasses
import io
import json
import re
import tokenize
import warnings
from pathlib import Path
from typing import Any

from .findings import Finding, Severity
from .python2 import modernised

# IPython's lines, which may be continued with a backslash: magics, shell commands and help.
_MAGIC = re.compile(
    r"^([ \t]*)(?:(?:[\w, ]+=[ \t]*)?(?:%[a-z]|!(?!=))(?:.*\\\n)*.*|\?.*|[\w.]+\?\??[ \t]*"
    r"|(?:pip|conda|cd|ls|cat|mkdir|rm|cp|mv)[ \t]+[\w./~-].*)$",
    re.MULTILINE,
)
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun")
# A notebook is one tree, in which each cell's line numbers start at a multiple of this.
_CELL = 1_000_000
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclasses.dataclass
class Source:
    path: Path
    statements: list[ast.stmt] = dataclasses.field(default_factory=list)
    findings: list[Finding] = dataclasses.field(default_factory=list)

    def report(self, line: int, severity: Severity, kind: str, name: str, message: str) -> None:
        cell, line = divmod(line, _CELL)
        place = str(self.path), line or None
        self.findings.append(Finding(*place, severity, kind, name, message, cell or None))

    def block(self, line: int, kind: str, name: str, message: str) -> None:
        self.report(line, Severity.BLOCKS, kind, name, message)


def absolute_line(finding: Finding) -> int:
    """Its line in the syntax tree."""
    return (finding.cell or 0) * _CELL + (finding.line or 0)


def _parse(code: str | bytes, first_line: int = 0) -> list[ast.stmt]:
    with warnings.catch_warnings(action="ignore"):  # such as for "\d", which still works
        tree = ast.parse(code)
    return (ast.increment_lineno(tree, first_line) if first_line else tree).body


def _as_text(data: bytes) -> str:
    """The likeliest reading of the bytes, with every line end as \\n."""
    encodings = ["utf-8-sig", "gb18030", "latin-1"]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings.insert(0, "utf-16")
    with contextlib.suppress(SyntaxError):
        encodings.insert(0, tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    for encoding in encodings:
        with contextlib.suppress(UnicodeError, LookupError):
            return re.sub(r"\r\n?", "\n", data.decode(encoding))
    raise AssertionError("Latin-1 reads any bytes")


def _prints_to_a_file(statements: list[ast.stmt], has_shift: bool) -> bool:
    """`print >> file, x` parses as Python 3, and fails when it runs."""
    nodes = ast.walk(ast.Module(statements, [])) if has_shift else ()
    return any(type(n) is ast.BinOp and getattr(n.left, "id", None) == "print" for n in nodes)


def _add_text(source: Source, text: str, first_line: int = 0) -> None:
    """Add the statements of text that may be Python 2."""
    with contextlib.suppress(*_UNREADABLE):
        statements = _parse(text, first_line)
        if not _prints_to_a_file(statements, ">>" in text):
            source.statements += statements
            return
    text, changes = modernised(text)
    for line, what, fix in changes:
        source.block(first_line + line, "syntax", what, f"Python 2 syntax: {what}; {fix}")
    for attempt in (text, text.expandtabs(8)):
        try:
            source.statements += _parse(attempt, first_line)
            return
        except TabError as error:
            message = "Python 2 syntax: tabs and spaces are mixed; indent with spaces"
            source.block(first_line + (error.lineno or 0), "syntax", "mixed tabs", message)
        except _UNREADABLE as error:
            line, reason = getattr(error, "lineno", None) or 0, getattr(error, "msg", error)
            message = f"Python cannot read this ({reason}), so the code around it is not checked"
            source.block(first_line + line, "syntax", "syntax error", message)
            return


def _add_script(source: Source, data: bytes) -> None:
    try:
        statements, failure = _parse(data), None
    except _UNREADABLE as error:
        statements, failure = [], error
    if not failure and not _prints_to_a_file(statements, b">>" in data):
        source.statements = statements
        return
    _add_text(source, _as_text(data))
    if failure and not source.findings:  # as text it is fine, so the bytes are at fault
        message = "Python cannot decode this file; save it as UTF-8, or name its encoding on line 1"
        line = max(getattr(failure, "lineno", None) or 1, 1)
        source.block(line, "file", "encoding", f"{message}, as in `# coding: gbk`")


def _code_cells(notebook: Any) -> list[tuple[int, str]]:
    sheets = notebook.get("worksheets") or [notebook]
    cells = enumerate((cell for sheet in sheets for cell in sheet["cells"]), 1)
    return [
        (number, "".join(cell.get("source") or cell.get("input") or ""))
        for number, cell in cells
        if cell["cell_type"] == "code"
    ]


def _add_notebook(source: Source, data: bytes) -> None:
    try:
        cells = _code_cells(json.loads(_as_text(data)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        message = f"this is not a notebook that Jupyter could open ({error})"
        source.block(getattr(error, "lineno", 0) % _CELL, "file", "notebook", message)
        return
    for number, text in cells:
        text = text.replace("\r\n", "\n")
        if text.lstrip().startswith("%%") and not text.lstrip().startswith(_PYTHON_CELL_MAGICS):
            continue
        try:
            _parse(text)
        except _UNREADABLE:
            text = re.sub(r"(?m)^([ \t]*)%time[ \t]+", r"\1", re.sub(r"(?m)^%%.*", "", text))
            text = _MAGIC.sub(lambda m: m[1] + "pass" + "\n" * m[0].count("\n"), text)
        _add_text(source, text, number * _CELL)


def read(path: Path) -> Source:
    """The file's statements, and what is wrong with it as a file."""
    source = Source(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        source.block(0, "file", "unreadable", f"it cannot be read: {error.strerror}")
    else:
        (_add_notebook if path.suffix.lower() == ".ipynb" else _add_script)(source, data)
    return source
