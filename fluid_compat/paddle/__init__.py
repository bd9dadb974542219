"""The legacy API tree, name for name. `fluid_compat.install()` makes it importable as `paddle`."""

from . import fluid, version
from ._missing import lazy_attributes
from .batch import batch
from .fluid import CPUPlace, CUDAPinnedPlace, CUDAPlace, ParamAttr, is_compiled_with_cuda
from .tensor import *

__version__ = version.full_version
__getattr__ = lazy_attributes(__name__)
