"""Running a trace in NumPy, which serves any sizes at once and compiles nothing."""

from .evaluate import Interpreter
