"""Generated variable names."""

from ...graph.names import UniqueNameGenerator, current_generator, generate, guard, switch
from .._missing import live_attribute

__all__ = ["UniqueNameGenerator", "generate", "generate_with_ignorable_key", "guard", "switch"]

generate_with_ignorable_key = generate
live_attribute(__name__, "generator", current_generator, switch)
