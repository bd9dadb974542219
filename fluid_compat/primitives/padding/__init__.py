"""Running a symbolic trace on arrays padded to a capacity, with the true sizes as data."""

from .operands import CannotPad, Extent, Operand
from .replay import replay
