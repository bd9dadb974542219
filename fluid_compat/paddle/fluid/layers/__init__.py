"""The layers. Each module here lists its own in `__all__`, and all are gathered into this one."""

import importlib
import pkgutil

from ..._missing import lazy_attributes
from .. import core
from ..framework import Variable

__all__: list[str] = []
__getattr__ = lazy_attributes(__name__)

_modules = [
    importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
]
# After all the imports, since a layer may share its name with a module.
for _module in _modules:
    for _name in vars(_module).get("__all__", ()):
        globals()[_name] = getattr(_module, _name)
        __all__.append(_name)
