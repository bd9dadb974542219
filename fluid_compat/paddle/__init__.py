"""The legacy API tree, name for name. `fluid_compat.install()` makes it importable as `paddle`."""

from . import _jax, fluid, version
from ._missing import lazy_attributes
from .batch import batch
from .device import *
from .fluid import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    ParamAttr,
    get_flags,
    set_flags,
)
from .fluid.layers import create_parameter, increment, is_empty, multiplex, rank, shard_index
from .tensor import *

__version__ = version.full_version
__getattr__ = lazy_attributes(__name__)
