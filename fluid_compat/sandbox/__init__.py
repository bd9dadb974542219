"""Running a user's script so that none of the user's files change. The kernel enforces that."""

from .view import View, add_option

__all__ = ["View", "add_option"]
