"""Scopes: where the values of persistable variables live between steps."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from .sharing import Guard
from .tensor import Epoch, LoDTensor


class ScopeVariable:
    """What `find_var` returns."""

    __slots__ = ("tensor",)

    def __init__(self, guard: Guard) -> None:
        self.tensor = LoDTensor()
        self.tensor.guard = guard

    def get_tensor(self) -> LoDTensor:
        return self.tensor

    def is_initialized(self) -> bool:
        return self.tensor._is_initialized()

    def set_int(self, value: int) -> None:
        self.tensor.set(np.array([value], np.int32))

    def set_float(self, value: float) -> None:
        self.tensor.set(np.array([value], np.float32))

    def get_int(self) -> int:
        return int(np.array(self.tensor).item())

    def get_float(self) -> float:
        return float(np.array(self.tensor).item())


class Scope:
    """Names to tensors. A child scope sees its parent's, and may shadow them."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.guard: Guard = parent.guard if parent else Guard()
        self._variables: dict[str, ScopeVariable] = {}
        # What each step remembers of this scope. It is kept here so that it dies with the scope.
        self.bindings: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def var(self, name: str) -> ScopeVariable:
        """The variable of this very scope, made empty if it is new."""
        if name not in self._variables:
            self._variables.setdefault(name, ScopeVariable(self.guard))
            Epoch.count += 1
        return self._variables[name]

    def find_var(self, name: str) -> ScopeVariable | None:
        """The variable of this scope or the nearest ancestor, or None."""
        found = self._variables.get(name)
        return self.parent.find_var(name) if found is None and self.parent else found

    def local_var_names(self) -> list[str]:
        return list(self._variables)

    def erase(self, names: Iterable[str]) -> None:
        for name in names:
            self._variables.pop(name, None)
        Epoch.count += 1

    def new_scope(self) -> Scope:
        return Scope(self)

    def drop_kids(self) -> None:
        """A child scope is freed with its last reference, so the parent has none to drop."""


def tensor_in(scope: Scope, name: str) -> LoDTensor:
    """The tensor that `find_var` finds, or else a new, empty one in `scope`."""
    return (scope.find_var(name) or scope.var(name)).tensor
