"""`paddle.fluid.proto.framework_pb2`, for scripts that read or write Fluid's files by hand."""

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from fluid_compat.formats.proto import (
    ATTR_TYPES,
    DESCRIPTOR,
    BlockDesc,
    OpDesc,
    ProgramDesc,
    VarDesc,
    VarType,
    Version,
)
from fluid_compat.paddle.fluid.op import OpProto

__all__ = [
    "AttrType",
    "BlockDesc",
    "OpDesc",
    "OpProto",
    "ProgramDesc",
    "VarDesc",
    "VarType",
    "Version",
]

AttrType = EnumTypeWrapper(DESCRIPTOR.enum_types_by_name["AttrType"])
globals().update(ATTR_TYPES)
