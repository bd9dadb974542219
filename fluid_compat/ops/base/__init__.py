"""What ops are written with."""

from .checks import check, check_range, notice, same_dtype
from .randomness import Random
from .registry import OpDef, gradient_of, lookup, op, registered
from .rows import NeedsHost
from .shapes import (
    are_equal,
    assume_positive,
    canonical_axis,
    has_symbols,
    library_for,
    like_first,
    product,
    sizes_array,
    sizes_from,
)
