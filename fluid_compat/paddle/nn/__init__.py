"""The functional part of `paddle.nn`. Dygraph's `Layer` classes are not here."""

from . import functional
