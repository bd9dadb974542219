"""Finding Python 2 syntax, and rewriting it just enough for the rest of the file to be read.

tree-sitter's grammar takes both Pythons.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_FIXES = {
    "print statement": "call print(...)",
    "exec statement": "call exec(...)",
    "except with a comma": "write `except Error as name`",
    "raise with a comma": "write `raise Error(text)`",
    "backticks": "call repr(...)",
    "<> operator": "write !=",
    "long literal": "drop the L",
    "octal literal": "start it with 0o",
    "ur string": "drop the u",
    "async as a name": "rename it",
    "tuple parameter": "unpack it in the body",
}


def _edits(node: Node, parent: Node) -> Iterator[tuple[str, Node, bytes]]:
    """The form that this node is, the node to replace, and the text for it."""
    text = b"" if node.child_count else node.text or b""
    match node.type, parent.type:
        case ("print", "print_statement") | ("exec", "exec_statement"):
            yield f"{node.type} statement", node, b"_ = "
        case ">>", "chevron":
            yield "", node, b""
        case ",", "except_clause":
            yield "except with a comma", node, b" as "
        case "expression_list", "raise_statement":
            yield "raise with a comma", parent.children[0], b"_ = "
        case "tuple_pattern", "parameters" | "lambda_parameters":
            yield "tuple parameter", node, b" _%d" % node.start_byte
        case "<>", _:
            yield "<> operator", node, b"!="
        case "integer", _ if text[-1:] in b"lL":
            yield "long literal", node, b"1"
        case "integer", _ if text.isdigit() and text.startswith(b"0") and text.strip(b"0"):
            yield "octal literal", node, b"1"
        case "string", _ if (node.children[0].text or b"").endswith(b"`"):
            yield "backticks", node, b"''"
        case "string_start", _ if text.lower().startswith(b"ur"):
            yield "ur string", node, text[1:]
        case "identifier", _ if text == b"async":
            yield "async as a name", node, b"async_"


def modernised(source: str) -> tuple[str, list[tuple[int, str, str]]]:
    """The source in Python 3's syntax, and the line, form and fix of each thing that changed."""
    import tree_sitter_python
    from tree_sitter import Language, Parser

    data = source.encode(errors="replace")
    waiting = [Parser(Language(tree_sitter_python.language())).parse(data).root_node]
    edits = []
    while waiting:
        parent = waiting.pop()
        waiting += parent.children
        edits += [edit for node in parent.children for edit in _edits(node, parent)]
    pieces, changes, done = [], [], 0
    for form, node, new in sorted(edits, key=lambda edit: edit[1].start_byte):
        start, end = node.byte_range
        if start >= done:
            pieces += [data[done:start], new, b"\\\n" * data.count(b"\n", start, end)]
            done = end
        if form:
            changes.append((data.count(b"\n", 0, start) + 1, form, _FIXES[form]))
    return b"".join([*pieces, data[done:]]).decode(), changes
