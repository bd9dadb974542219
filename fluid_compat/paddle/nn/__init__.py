"""The functional part of `paddle.nn`. Dygraph's `Layer` classes are not here."""

from .._missing import lazy_attributes
from . import functional

__getattr__ = lazy_attributes(__name__)
