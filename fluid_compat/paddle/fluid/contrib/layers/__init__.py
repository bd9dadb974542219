"""Paddle's less settled layers. Each module here lists its own in `__all__`."""

from ...._missing import gather_modules, lazy_attributes

__getattr__ = lazy_attributes(__name__)
__all__ = gather_modules(__name__)
