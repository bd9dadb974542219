"""What the runtime, `port` and eager tensors all run: instructions over numbered values."""

from .instruction import Instruction, nested, rewritten
from .lowering import Lowering
from .plan import Plan
from .reverse import Reverse
from .routine import Routine
