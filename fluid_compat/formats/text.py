"""Graph objects in protobuf's text format, which is how Paddle 1.8.5 prints them."""

import textwrap
from typing import Any

from google.protobuf.text_format import MessageToString

from fluid_compat.formats import codec
from fluid_compat.graph import Block, Operator, Parameter, Program, Variable

_VARIABLE_DETAILS = ("error_clip", "stop_gradient")
_PARAMETER_DETAILS = ("trainable", "optimize_attr", "regularizer", "do_model_average")


def text_of(target: Program | Block | Operator | Variable, with_details: bool) -> str:
    """What the object's `to_string` returns."""
    if isinstance(target, Operator):
        return _text(codec.encode_op(target))
    if isinstance(target, Variable):
        fields = _VARIABLE_DETAILS + (_PARAMETER_DETAILS if isinstance(target, Parameter) else ())
        details = [f"{field}: {getattr(target, field)}\n" for field in fields if with_details]
        return _text(_spelled_out(codec.encode_variable(target))) + "".join(details)
    if with_details:
        return "".join(map(_detailed, target.blocks if isinstance(target, Program) else [target]))
    message = codec.encode(target) if isinstance(target, Program) else codec.encode_block(target)
    for block in message.blocks if isinstance(target, Program) else [message]:
        for variable in block.vars:
            _spelled_out(variable)
    return _text(message)


def _text(message: Any) -> str:
    # Not str(message), whose floats and escapes depend on protobuf's version.
    return MessageToString(message, as_utf8=False)


def _spelled_out(variable: Any) -> Any:
    """The `VarDesc` with two defaults set, since Paddle prints them and tools search for them."""
    variable.persistable = variable.persistable
    if variable.type.HasField("lod_tensor") and not variable.persistable:
        variable.type.lod_tensor.lod_level = variable.type.lod_tensor.lod_level
    return variable


def _nested(field: str, body: str) -> str:
    return f"{field} {{\n{textwrap.indent(body, '  ')}}}"


def _detailed(block: Block) -> str:
    lines = [f"idx: {block.idx}", f"parent_idx: {block.parent_idx}"]
    lines += [_nested("vars", text_of(variable, True)) for variable in block.vars.values()]
    lines += [_nested("ops", text_of(op, True)) for op in block.ops]
    return _nested("blocks", "\n".join(lines) + "\n")
