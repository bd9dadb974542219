"""Takes checks, and the kinds of value that a ported model never has, out of an op's function."""

from __future__ import annotations

import ast
from typing import Any

from .code import expression
from .scopes import bound_anywhere

ABSENT = frozenset({"Spec", "SelectedRows", "RowUpdate", "Sparse", "TensorArray", "RankTable"})
# Ported code runs with JAX's defaults, where these mean 32 bits. NumPy still takes them as 64.
WIDE = {"int64": "int", "float64": "float"}


def _alternatives(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return _alternatives(node.left) + _alternatives(node.right)
    return list(node.elts) if isinstance(node, ast.Tuple) else [node]


class _Annotations(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        for index, each in enumerate(node.body):
            if isinstance(each, ast.AnnAssign):  # a field, which is one only by its annotation
                each.annotation = expression("object")
            else:
                node.body[index] = self.visit(each)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return ast.Assign([node.target], self.visit(node.value), lineno=0) if node.value else None


class _Checks(ast.NodeTransformer):
    """The model has run, so its shapes and dtypes pass."""

    def __init__(self, own_names: set[str], absent: frozenset[str]) -> None:
        self._own_names, self._absent = own_names, absent

    def visit_Expr(self, node: ast.Expr) -> Any:
        value = node.value
        if isinstance(value, ast.Constant):
            summary = str(value.value).split("\n")[0]
            return ast.Pass() if "Paddle" in summary else ast.Expr(ast.Constant(summary))
        # Ops are pure, so a call whose result is dropped can only be a check.
        called = value.func if isinstance(value, ast.Call) else None
        if isinstance(called, ast.Name) and called.id not in self._own_names:
            return ast.Pass()
        return self.generic_visit(node)

    def visit_If(self, node: ast.If) -> Any:
        last = node.body[-1]
        checks = isinstance(last, ast.Raise) and isinstance(last.exc, ast.Call)
        if checks and len(node.body) == 1 and not bound_anywhere(node.test):
            node.test, node.body = ast.Constant(False), [ast.Pass()]
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Name) and node.func.id == "isinstance":
            kinds = [k for k in _alternatives(node.args[1]) if ast.unparse(k) not in self._absent]
            if not kinds:
                return ast.Constant(False)
            node.args[1] = expression(" | ".join(map(ast.unparse, kinds)))
        if ast.unparse(node) == "used_capacities.get()":  # the Executor's memory of past batches
            return ast.Constant(None)
        if ast.unparse(node) in ("np.dtype('int64')", "np.dtype('float64')"):
            return expression(ast.unparse(node).replace("64", "32"))
        function = node.func
        self.generic_visit(node)
        if isinstance(function, ast.Attribute) and function.attr in WIDE:
            node.func = function  # a conversion, not a dtype
        elif ast.unparse(node) in ("np.dtype(int)", "np.dtype(float)"):
            return node.args[0]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if ast.unparse(node) == "devices.tuning_target().platform":
            return expression("jax.default_backend()")
        if node.attr in WIDE and ast.unparse(node.value) in ("np", "jnp", "xp"):
            return expression(WIDE[node.attr])
        return self.generic_visit(node)


def stripped(node: ast.stmt, ragged: bool, ours: bool) -> ast.stmt:
    """The node, changed in place. A user's function only loses its annotations."""
    node = _Annotations().visit(node)
    absent = ABSENT if ragged else ABSENT | {"Ragged"}
    if not ours or isinstance(node, ast.Expr):
        return node
    return _Checks(set(bound_anywhere(node)), absent).visit(node)
