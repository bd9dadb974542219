"""One plain JAX function per op type. Every module here is imported, which registers its ops."""

import importlib
import pkgutil

from .base import check, gradient_of, lookup, op, registered

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
