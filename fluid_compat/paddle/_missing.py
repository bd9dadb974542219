"""Module attributes that load on first use, and the error for a name that we lack."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import located, suggestion, user_origin


def missing_name(module: str, name: str) -> AttributeError:
    public = module.removeprefix("fluid_compat.")
    if name.startswith("__"):
        return AttributeError(f"module {public!r} has no attribute {name!r}")
    near = suggestion(name, [other for other in vars(sys.modules[module]) if other[0] != "_"])
    advice = " If it is an op, fluid_compat.register_op adds one as a JAX function."
    message = f"fluid-compat has no {public}.{name}.{near or advice}"
    return AttributeError(located(message, user_origin()))


def lazy_attributes(module: str, fallback: str | Sequence[str] = ()) -> Callable[[str], Any]:
    """A module's `__getattr__`: it finds submodules, then the names of the `fallback` ones."""
    homes = [fallback] if isinstance(fallback, str) else fallback

    def find(name: str) -> Any:
        is_package = hasattr(sys.modules[module], "__path__") if name != "__path__" else False
        if is_package and name.isidentifier() and importlib.util.find_spec(f"{module}.{name}"):
            return importlib.import_module(f"{module}.{name}")
        for home in () if name.startswith("__") else homes:
            if name in (others := vars(importlib.import_module(home))):
                return others[name]
        raise missing_name(module, name)

    return find


def live_attribute(
    module: str, name: str, get: Callable[[], Any], put: Callable[[Any], Any]
) -> None:
    """Make reading and assigning `module.name` reach state that is kept elsewhere."""
    home = sys.modules[module]
    accessor = property(lambda _: get(), lambda _, value: put(value))
    home.__class__ = type("module", (type(home),), {name: accessor})


def gather_modules(package: str) -> list[str]:
    """Give a package the `__all__` of each of its modules, and return those names."""
    home = sys.modules[package]
    found = pkgutil.iter_modules(home.__path__)
    modules = [importlib.import_module(f"{package}.{module.name}") for module in found]
    # Only after all the imports, since a function may share its name with a module.
    offered = {name: getattr(m, name) for m in modules for name in vars(m).get("__all__", ())}
    vars(home).update(offered)
    return list(offered)
