"""docs/api.md: each public name with its signature and its line."""

import inspect
import re

from conformance.standing.markdown import code
from fluid_compat.catalog.entries import described, entries, written


def _prose(text):
    """Outside code, `<` and `*` would be markup."""
    pieces = re.split(r"(`[^`]*`)", text)
    return "".join(
        p if p.startswith("`") else re.sub(r"([*\[])", r"\\\1", p).replace("<", "&lt;")
        for p in pieces
    )


def _methods(kind):
    """Those that have a line of their own. Inherited ones are listed with a public base class."""
    listed = {id(entry.value) for held in entries().values() for entry in held}
    unlisted = [each for each in kind.__mro__[1:] if id(each) not in listed]
    owners = [kind, *(each for each in unlisted if each.__module__.startswith("fluid_compat"))]
    for name, value in (item for owner in reversed(owners) for item in vars(owner).items()):
        is_own = inspect.isfunction(value) and not hasattr(value, "__wrapped__")
        if name[0] != "_" and is_own and value.__doc__ and not hasattr(value, "_refusal"):
            yield name, value


def _item(entry):
    name = entry.name.rpartition(".")[2]
    also = f" Also {', '.join(map(code, entry.aliases))}." if entry.aliases else ""
    lines = [f"### {name}", "", code(entry.call), "", _prose(entry.summary) + also, ""]
    methods = dict(_methods(entry.value)) if inspect.isclass(entry.value) else {}
    for method in (described(*each) for each in sorted(methods.items())):
        call = re.sub(r"\(self(, )?", "(", method.call)
        lines.append(f"- {code(call)}: {_prose(method.summary)}")
    return "\n".join(lines).rstrip() + "\n"


def page():
    sections = [
        f"## {written(namespace)}\n\n" + "\n".join(map(_item, held))
        for namespace, held in entries().items()
    ]
    return f"""# API reference

`make conformance` writes this page from the code.
[`fluid-compat find`](guide.md#finding-a-call) searches it
from a terminal. An object that has several names is listed under the first.

{chr(10).join(sections)}"""
