"""The legacy API tree, name for name. `fluid_compat.install()` makes it importable as `paddle`."""

import importlib.util

from . import fluid, version
from ._missing import lazy_attributes
from .batch import batch
from .fluid import CPUPlace, CUDAPinnedPlace, CUDAPlace, ParamAttr, is_compiled_with_cuda

if importlib.util.find_spec(f"{__name__}.tensor"):
    from .tensor import *

__version__ = version.full_version
__getattr__ = lazy_attributes(__name__)
