"""Helpers for reading and editing a block's ops."""

from . import program_utils
from .program_utils import *
