"""One walk over a syntax tree: what each name is bound to, and where names are used."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ..oldpython.calls import UNKNOWN, Call

_FALLBACK_ERRORS = re.compile(r"\b(Import|ModuleNotFound|Attribute|Name)Error\b")
_VERSION_TESTS = re.compile(
    r"(?i)\b(_?(is_?)?py(thon)?_?[23]\w*|(py\w*|sys|paddle)[._]+version\w*|__version__|hasattr"
    r"|in_dygraph_mode|is_compiled_with_[xn]pu|TYPE_CHECKING)\b"
)


class Scope:
    def __init__(self, parent: Scope | None = None, is_class: bool = False) -> None:
        self.is_class: bool = is_class
        # The functions in a class do not see its names.
        self.parent: Scope | None = parent.parent if parent and parent.is_class else parent
        self.bindings: dict[str, list[Binding]] = {}
        self.enclosing_class: Scope | None = self if is_class else parent and parent.enclosing_class
        self.is_in_function: bool = parent is not None and (parent.is_in_function or not is_class)
        self.class_name: str | None = None
        self.bases: list[str] = []


class Use(NamedTuple):
    """A name and the attributes after it. It is `guarded` by a fallback or a test of versions."""

    parts: list[str]
    line: int
    scope: Scope
    guarded: bool
    call: Call | None = None


class Import(NamedTuple):
    """`import module`, or `from module import member`. A relative module starts with dots."""

    module: str
    member: str | None
    line: int
    guarded: bool


class Binding(NamedTuple):
    """From this line on a name is an import, another name, or (None) something else."""

    line: int
    target: Import | Use | None


class Definition(NamedTuple):
    """A function or a method, with the lines of its body. `owner` names a method's class."""

    name: str
    owner: str | None
    lines: range


def _lines(statements: list[Any]) -> range:
    return range(statements[0].lineno, statements[-1].end_lineno + 1) if statements else range(0)


def _chain(node: ast.AST) -> tuple[Any, list[str]]:
    """What a run of attributes starts from, and the attributes."""
    attributes = []
    while type(node) is ast.Attribute:
        attributes.append(node.attr)
        node = node.value
    return node, attributes[::-1]


def _literal(node: ast.AST) -> Any:
    return node.value if type(node) is ast.Constant else UNKNOWN


def _summary(node: ast.Call) -> Call:
    """All that is kept of a call, so that a large project's trees can be freed."""
    arguments = tuple([_literal(each) for each in node.args if type(each) is not ast.Starred])
    keywords = {each.arg: _literal(each.value) for each in node.keywords if each.arg}
    is_whole = len(arguments) + len(keywords) == len(node.args) + len(node.keywords)
    return Call(arguments, keywords, is_whole)


def _module_imported_by(node: ast.AST) -> str | None:
    """For `importlib.import_module("name")`, the name."""
    if type(node) is ast.Call and _chain(node.func)[1] == ["import_module"] and len(node.args) == 1:
        name = _literal(node.args[0])
        return name if isinstance(name, str) else None
    return None


def _class_holding(target: Any, scope: Scope) -> Scope | None:
    """For `self.name`, the class."""
    is_own = type(target) is ast.Attribute and getattr(target.value, "id", None) == "self"
    return scope.enclosing_class if is_own else None


def _words(node: ast.AST | None) -> str:
    nodes = ast.walk(node) if node else ()
    found = (getattr(each, "id", None) or getattr(each, "attr", None) for each in nodes)
    return " ".join(reversed([word for word in found if word]))


class Scan:
    """What a module's statements hold."""

    def __init__(self, statements: Iterable[ast.stmt]) -> None:
        self.module = Scope()
        self.uses: list[Use] = []
        self.imports: list[Import] = []
        self.patches: list[Use] = []  # attributes that are assigned to
        self.method_calls: list[Use] = []  # on what is no name; `parts` is ["", method]
        self.functions: set[str] = set()
        self.definitions: list[Definition] = []
        self.classes: dict[str, Scope] = {}
        self.branches: list[range] = []  # lines under an `if` or an `except`
        self.renamed: list[tuple[str, str]] = []  # `from module import old as new`: (new, old)
        self.tests_main = False
        # Not recursion: generated code nests deeply.
        self._stack: list[tuple[Any, Scope, bool]] = [(s, self.module, False) for s in statements]
        while self._stack:
            node, scope, guarded = self._stack.pop()
            _VISITS.get(type(node), Scan._children)(self, node, scope, guarded)

    def _visit(self, nodes: Iterable[Any], scope: Scope, guarded: bool) -> None:
        self._stack += [(node, scope, guarded) for node in nodes if type(node) is not ast.Constant]

    def _children(self, node: Any, scope: Scope, guarded: bool) -> None:
        for field in getattr(node, "_fields", ()):
            value = getattr(node, field)
            if type(value) is list:
                self._visit(value, scope, guarded)
            elif isinstance(value, ast.AST) and value._fields and type(value) is not ast.Constant:
                self._stack.append((value, scope, guarded))

    def _bind(self, name: str, line: int, scope: Scope, target: Import | Use | None = None) -> None:
        scope.bindings.setdefault(name, []).append(Binding(line, target))

    def _name(self, node: Any, scope: Scope, guarded: bool, call: Call | None = None) -> None:
        root, attributes = _chain(node)
        if type(root) is not ast.Name:
            self._stack.append((root, scope, guarded))
            if call and attributes:
                line = node.end_lineno
                self.method_calls.append(Use(["", attributes[-1]], line, scope, guarded, call))
        elif type(node.ctx) is ast.Load:
            self.uses.append(Use([root.id, *attributes], node.lineno, scope, guarded, call))
        elif attributes:
            self.patches.append(Use([root.id, *attributes], node.lineno, scope, guarded))
            if owner := _class_holding(node, scope):
                self._bind(node.attr, node.lineno, owner)
        else:
            self._bind(root.id, node.lineno, scope)

    def _call(self, node: ast.Call, scope: Scope, guarded: bool) -> None:
        self._name(node.func, scope, guarded, _summary(node))
        self._visit([*node.args, *[each.value for each in node.keywords]], scope, guarded)

    def _assign(self, node: ast.Assign, scope: Scope, guarded: bool) -> None:
        self._stack.append((node.value, scope, guarded))
        for each in node.targets:
            self._alias(each, node.value, node.end_lineno or 0, scope, guarded)

    def _alias(self, target: Any, value: Any, line: int, scope: Scope, guarded: bool) -> None:
        root, attributes = _chain(value)
        if type(target) is type(value) is ast.Tuple and len(target.elts) == len(value.elts):
            for pair in zip(target.elts, value.elts):
                self._alias(*pair, line, scope, guarded)
        elif type(root) is ast.Name and (owner := _class_holding(target, scope)):
            source = Use([root.id, *attributes], value.lineno, scope, guarded)
            self._bind(target.attr, line, owner, source)
        elif type(target) is not ast.Name:
            self._stack.append((target, scope, guarded))
        elif type(root) is ast.Name:
            source = Use([root.id, *attributes], value.lineno, scope, guarded)
            self._bind(target.id, line, scope, source)
        elif module := _module_imported_by(value):
            self._bind(target.id, line, scope, Import(module, None, line, guarded))
        else:  # `name = None` after a failed import must not hide that import
            self._bind(target.id, 0 if guarded and type(root) is ast.Constant else line, scope)

    def _import(self, node: ast.Import, scope: Scope, guarded: bool) -> None:
        for each in node.names:
            self.imports.append(Import(each.name, None, each.lineno, guarded))
            module = each.name if each.asname else each.name.partition(".")[0]
            bound = Import(module, None, each.lineno, guarded)
            self._bind(each.asname or module, each.lineno, scope, bound)

    def _import_from(self, node: ast.ImportFrom, scope: Scope, guarded: bool) -> None:
        for each in node.names:
            found = Import("." * node.level + (node.module or ""), each.name, each.lineno, guarded)
            self.imports.append(found)
            self._bind(each.asname or each.name, each.lineno, scope, found)
            if each.asname:
                self.renamed.append((each.asname, each.name))

    def _function(self, node: Any, scope: Scope, guarded: bool) -> None:
        inner, arguments = Scope(scope), node.args
        named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        for each in filter(None, [*named, arguments.vararg, arguments.kwarg]):
            self._bind(each.arg, 0, inner)
        self._visit([*arguments.defaults, *arguments.kw_defaults], scope, guarded)
        if type(node) is ast.Lambda:
            self._visit([node.body], inner, guarded)
        else:
            self.functions.add(node.name)
            if not scope.is_in_function:
                self.definitions.append(Definition(node.name, scope.class_name, _lines(node.body)))
            self._bind(node.name, node.lineno, scope)
            self._visit(node.decorator_list, scope, guarded)
            self._visit(node.body, inner, guarded)

    def _class(self, node: ast.ClassDef, scope: Scope, guarded: bool) -> None:
        self._bind(node.name, node.end_lineno or node.lineno, scope)
        self._visit([*node.bases, *node.keywords, *node.decorator_list], scope, guarded)
        inner = self.classes[node.name] = Scope(scope, is_class=True)
        inner.class_name = node.name
        inner.bases = [base.id for base in node.bases if type(base) is ast.Name]
        self._visit(node.body, inner, guarded)

    def _comprehension(self, node: Any, scope: Scope, guarded: bool) -> None:
        inner = Scope(scope)
        for each in node.generators:
            for target in ast.walk(each.target):
                if type(target) is ast.Name:
                    self._bind(target.id, 0, inner)
        self._children(node, inner, guarded)

    def _try(self, node: ast.Try, scope: Scope, guarded: bool) -> None:
        is_short = len(node.body) <= 2 and bool(node.handlers)
        catches = [_words(handler.type) for handler in node.handlers]
        is_broad = any(words in ("", "Exception", "BaseException") for words in catches)
        falls_back = (is_short and is_broad) or any(map(_FALLBACK_ERRORS.search, catches))
        self._visit([*node.orelse, *node.finalbody], scope, guarded)
        self._visit([*node.handlers, *node.body], scope, guarded or falls_back)

    def _handler(self, node: ast.ExceptHandler, scope: Scope, guarded: bool) -> None:
        self.branches.append(_lines(node.body))
        if node.name:
            self._bind(node.name, node.lineno, scope)
        self._children(node, scope, guarded)

    def _branch(self, node: Any, scope: Scope, guarded: bool) -> None:
        words = _words(node.test)
        if type(node) is ast.If:
            self.branches += [_lines(node.body), _lines(node.orelse)]
            self.tests_main |= words == "__name__"
        tests_version = _VERSION_TESTS.search(f"{words} {words.replace(' ', '.')}")
        self._children(node, scope, guarded or bool(tests_version))


_VISITS: dict[type, Callable[[Scan, Any, Scope, bool], None]] = {
    ast.Name: Scan._name,
    ast.Attribute: Scan._name,
    ast.Call: Scan._call,
    ast.Assign: Scan._assign,
    ast.Import: Scan._import,
    ast.ImportFrom: Scan._import_from,
    ast.ClassDef: Scan._class,
    ast.Try: Scan._try,
    ast.ExceptHandler: Scan._handler,
    **dict.fromkeys([ast.If, ast.IfExp], Scan._branch),
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda], Scan._function),
    **dict.fromkeys(
        [ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp], Scan._comprehension
    ),
}
