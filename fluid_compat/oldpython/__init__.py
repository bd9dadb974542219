"""What newer Python and libraries took from old scripts: one table, and the means to undo it."""

from .restoring import restore
from .table import CHANGES, RESTORED, Change
