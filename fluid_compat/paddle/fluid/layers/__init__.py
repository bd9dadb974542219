"""The layers. Each module here lists its own in `__all__`, and all are gathered into this one."""

from ..._missing import gather_modules, lazy_attributes
from .. import core
from ..framework import Variable

__getattr__ = lazy_attributes(__name__)
__all__ = gather_modules(__name__)
