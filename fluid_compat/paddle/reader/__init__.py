"""`paddle.reader`: a reader is a function that returns an iterable of samples."""

from fluid_compat.paddle.reader import decorator
from fluid_compat.paddle.reader.decorator import *
