"""`paddle.fluid.proto`: the protobuf messages of Fluid's files."""

from ..._missing import lazy_attributes

__getattr__ = lazy_attributes(__name__)
