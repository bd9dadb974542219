"""Copies of functions, with all that they refer to, taken from their source files."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import importlib.util
import inspect
import linecache
import math
import operator
import sys
from collections.abc import Callable, Hashable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...ir import Instruction
from .code import expression, literal, new_name, substituted
from .scopes import FreeNames
from .stripping import stripped

_ALIASES = {"jax.numpy": "jnp", "numpy": "np", "flax.nnx": "nnx"}
_LIBRARIES = (jnp, jax.nn, jax.lax, np, operator, math)


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> ast.Module:
    return ast.parse(text)


def _tree(file: str, namespace: dict[str, Any]) -> ast.Module:
    return _parsed("".join(linecache.getlines(file, namespace)))


def _is_ours(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "fluid_compat"


def _module_code(name: str) -> str | None:
    """How ported code names a module, if it may import it."""
    for module, alias in _ALIASES.items():
        if f"{name}.".startswith(f"{module}."):
            return alias + name.removeprefix(module)
    root = name.partition(".")[0]
    return name if root == "jax" or root in sys.stdlib_module_names else None


def _node_of(function: FunctionType) -> ast.FunctionDef | ast.Lambda | None:
    code = function.__code__
    places = [(line, column) for line, _, column, end in code.co_positions() if column and end]
    found: list[Any] = []
    node: Any
    for node in ast.walk(_tree(code.co_filename, function.__globals__)):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found += [node] if first == code.co_firstlineno else []
        elif isinstance(node, ast.Lambda) and (node.lineno, code.co_name) == (
            code.co_firstlineno,
            "<lambda>",
        ):
            span = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            found += [node] if all(span[0] <= place <= span[1] for place in places) else []  # type: ignore[operator]
    return found[-1] if found else None


def _attachments(tree: ast.Module, name: str) -> Iterator[ast.stmt]:
    """Statements that complete a definition, such as the rule of a `custom_jvp`."""
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            heads = [each for each in node.decorator_list if isinstance(each, ast.Attribute)]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            heads = [node.value.func] if isinstance(node.value.func, ast.Attribute) else []
        else:
            continue
        if any(isinstance(head.value, ast.Name) and head.value.id == name for head in heads):
            yield node


def _defines(node: ast.stmt, name: str) -> bool:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name == name
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    names = (each for target in targets if target for each in ast.walk(target))
    return isinstance(node, ast.Assign | ast.AnnAssign) and any(
        isinstance(each, ast.Name) and each.id == name and isinstance(each.ctx, ast.Store)
        for each in names
    )


def _assigned(node: Any, name: str, value: Any) -> ast.expr | None:
    """The code that gives a module's constant its value."""
    with contextlib.suppress(TypeError):
        return node.value if isinstance(value, list) else expression(literal(value))
    target = getattr(node, "target", None) or node.targets[0]
    if isinstance(target, ast.Tuple):
        return dict(zip(map(ast.unparse, target.elts), getattr(node.value, "elts", ()))).get(name)
    return node.value


class Extractor:
    """Each copy is known by a placeholder such as `_g7`, and comes after those that it needs."""

    def __init__(self, ragged: bool) -> None:
        self.ragged = ragged
        self.copies: dict[str, list[ast.stmt]] = {}
        self.labels: dict[str, str] = {}
        # What could not be copied. That matters only if it is still in use once all is cut down.
        self.lacking: dict[str, str] = {}
        self.users: dict[str, Instruction | None] = {}
        self._names: dict[Hashable, str] = {}
        self._user: Instruction | None = None

    def reference(self, value: Any, label: str, user: Instruction | None = None) -> str:
        """Code that stands for a function or a class."""
        self._user = user or self._user
        return self._value(value, label)

    def _copy(self, identity: Hashable, label: str, make: Callable[[str], list[ast.stmt]]) -> str:
        if identity not in self._names:
            name = self._names[identity] = new_name("g")
            self.labels[name], self.users[name] = label, self._user
            self.copies[name] = make(name)
        return self._names[identity]

    def _lack(self, what: str) -> str:
        name = self._copy(what, "lacking", lambda name: [])
        self.lacking[name] = what
        return name

    def _value(self, value: Any, label: str) -> str:
        if isinstance(value, ModuleType):
            return _module_code(value.__name__) or self._lack(value.__name__)
        own_name, module = getattr(value, "__name__", ""), getattr(value, "__module__", None)
        if callable(value) and vars(builtins).get(own_name) is value:
            return own_name
        for library in _LIBRARIES if callable(value) else ():
            if vars(library).get(own_name) is value:
                return f"{_module_code(library.__name__)}.{own_name}"
        if _is_ours(module) and vars(sys.modules[module]).get(own_name) is value:  # type: ignore[index]
            return self._global(vars(sys.modules[module]), own_name)  # type: ignore[index]
        if isinstance(value, FunctionType) and (node := _node_of(value)):
            return self._copy(value, label, lambda name: [self._function(value, node, name, label)])
        try:
            return literal(value)
        except TypeError:
            return self._lack(f"{label}, a {type(value).__name__}")

    def _function(self, function: FunctionType, node: Any, name: str, label: str) -> ast.stmt:
        """A function that is known as an object: a lambda, a closure, or one of the user's."""
        body = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
        copy: Any = ast.parse(f"def {name}(): pass").body[0]
        copy.args, copy.body = substituted(node.args, {}), substituted(body, {})
        # Defaults were worked out in a scope that is gone.
        defaults, keywords = function.__defaults__ or (), function.__kwdefaults__ or {}
        copy.args.defaults = [ast.Name(f"default {at}", ast.Load()) for at in range(len(defaults))]
        copy.args.kw_defaults = [
            ast.Name(f"default {each.arg}", ast.Load()) if each.arg in keywords else None
            for each in copy.args.kwonlyargs
        ]
        held = {f"default {key}": value for key, value in (*enumerate(defaults), *keywords.items())}
        held |= inspect.getclosurevars(function).nonlocals

        def resolve(free: str) -> str:
            if free in held:
                return self._value(held[free], f"{label}_{free.split()[-1]}")
            return self._global(function.__globals__, free)

        return self._resolved(copy, resolve, _is_ours(function.__globals__.get("__name__")))

    def _resolved(self, node: ast.stmt, resolve: Callable[[str], str], ours: bool = True) -> Any:
        plain = stripped(substituted(node, {}), self.ragged, ours)
        return FreeNames(lambda name: expression(resolve(name))).visit(plain)

    def _global(self, namespace: dict[str, Any], name: str) -> str:
        if name not in namespace:
            return name if hasattr(builtins, name) else self._lack(name)
        module, value = namespace["__name__"], namespace[name]
        if isinstance(value, ModuleType) or not _is_ours(module):
            return self._value(value, name)
        tree = _tree(namespace["__file__"], namespace)
        for node in reversed(tree.body):
            if _defines(node, name):
                make = functools.partial(self._definition, namespace, node, name)
                return self._copy((module, name), name, make)
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                if (alias.asname or alias.name) == name:
                    relative = "." * node.level + (node.module or "")  # type: ignore[attr-defined]
                    source = importlib.util.resolve_name(relative, namespace["__package__"])
                    if _is_ours(source):
                        return self._global(vars(sys.modules[source]), alias.name)
                    code = _module_code(source)
                    return f"{code}.{alias.name}" if code else self._lack(source)
        return self._value(value, name)

    def _definition(
        self, namespace: dict[str, Any], node: Any, old: str, new: str
    ) -> list[ast.stmt]:
        value, node = namespace[old], substituted(node, {})
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.name = new
            if isinstance(value, FunctionType) and value.__code__.co_name == old:
                node.decorator_list = []  # they only registered it
        elif code := _assigned(node, old, value):
            node = ast.Assign([ast.Name(new, ast.Store())], code, lineno=0)
        else:
            self.lacking[new] = old
            return []
        found = [node]
        for attached in _attachments(_tree(namespace["__file__"], namespace), old):
            found.append(attached := substituted(attached, {}))
            if isinstance(attached, ast.FunctionDef):
                label, attached.name = attached.name, new_name("g")
                self.labels[attached.name] = label

        def resolve(name: str) -> str:
            return name if name == new else self._global(namespace, name)

        return [self._resolved(each, resolve) for each in found]
