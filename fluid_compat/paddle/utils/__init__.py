"""Helpers that tutorials and old readers import."""

from .._missing import lazy_attributes
from ..fluid.install_check import run_check
from .plot import Ploter

__all__ = ["Ploter", "run_check"]
__getattr__ = lazy_attributes(__name__)
