"""Ops outside a Program: their descriptions, and single ops that run on a Scope."""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import message_factory

from ...errors import located, suggestion, user_origin
from ...formats import proto
from ...graph import Program, as_list
from ...ops import registered
from ...ops.base.schema import schema_of
from ...runtime import Scope, run_program
from ...runtime.places import Place

__all__ = ["OpProtoHolder", "Operator", "get_all_op_protos"]

_MESSAGES = {
    "OpProto": """1:type:string! 2:inputs:OpProto.Var* 3:outputs:OpProto.Var*
        4:attrs:OpProto.Attr* 5:comment:string""",
    "OpProto.Var": """1:name:string! 2:comment:string 3:duplicable:bool 4:intermediate:bool
        5:dispensable:bool""",
    "OpProto.Attr": "1:name:string! 2:type:int32! 3:comment:string 4:generated:bool",
}
OpProto = message_factory.GetMessageClass(
    proto.build_file("op_proto.proto", _MESSAGES, {}).message_types_by_name["OpProto"]
)
# The attributes that every op has.
_COMMON = {
    "op_role": "int",
    "op_role_var": "strings",
    "op_namescope": "string",
    "op_callstack": "strings",
    "op_device": "string",
}


def get_all_op_protos() -> list[Any]:
    """An `OpProto` message for each op of Paddle 1.8.5 that can run here. They have no comments."""
    messages = []
    for op_type in sorted(registered()):
        if schema := schema_of(op_type):
            messages.append(message := OpProto(type=op_type))
            for field, slots in (message.inputs, schema.inputs), (message.outputs, schema.outputs):
                for slot in slots:
                    field.add(name=slot.name, duplicable=slot.many, dispensable=slot.optional)
            for name, kind in {**schema.kinds, **_COMMON}.items():
                code = proto.ATTR_TYPES[kind.upper().replace("BOOL", "BOOLEAN")]
                message.attrs.add(name=name, type=code)
    return messages


class OpProtoHolder:
    """The `OpProto` messages by op type."""

    def __init__(self) -> None:
        self.op_proto_map: dict[str, Any] = {}
        self.update_op_proto()

    @staticmethod
    @functools.cache
    def instance() -> OpProtoHolder:
        return OpProtoHolder()

    def update_op_proto(self) -> None:
        self.op_proto_map.update((message.type, message) for message in get_all_op_protos())

    def has_op_proto(self, type: str) -> bool:
        return type in self.op_proto_map

    def get_op_proto(self, type: str) -> Any:
        if type not in self.op_proto_map:
            message = f"there is no op {type!r}.{suggestion(type, self.op_proto_map)}"
            raise ValueError(located(message, user_origin()))
        return self.op_proto_map[type]

    @staticmethod
    def generated_op_attr_names() -> set[str]:
        return set(_COMMON)


class ScopeOp:
    """One op, whose slots name variables of a Scope."""

    def __init__(self, op_type: str, arguments: dict[str, Any]) -> None:
        self._type, self._attrs = op_type, dict(arguments)
        described = _described(op_type)
        self._inputs, self._outputs = (
            {slot.name: as_list(self._attrs.pop(slot.name, None)) for slot in slots}
            for slots in (described.inputs, described.outputs)
        )

    def type(self) -> str:
        return self._type

    def inputs(self) -> dict[str, list[str]]:
        return dict(self._inputs)

    def outputs(self) -> dict[str, list[str]]:
        return dict(self._outputs)

    def input_vars(self) -> list[str]:
        return [name for held in self._inputs.values() for name in held]

    def output_vars(self) -> list[str]:
        return [name for held in self._outputs.values() for name in held]

    def run(self, scope: Scope, place: Place) -> None:
        """Read the inputs from the Scope, and write the outputs to it."""
        block = Program().global_block()
        for name in self.input_vars() + self.output_vars():
            var, found = block.create_var(name=name, persistable=True), scope.find_var(name)
            if name in self.input_vars() and found and found.is_initialized():
                tensor = found.get_tensor()
                var.shape, var.dtype = tuple(tensor.shape()), tensor._dtype()
                var.lod_level = len(tensor.lod())
        block.append_op(self._type, self._inputs, self._outputs, self._attrs)
        run_program(block.program, scope, place, {}, [], False)


class OperatorFactory:
    """`Operator("scale", X="x", Out="y", scale=2.0)` makes an op that has `run(scope, place)`."""

    def __call__(self, type: str, **arguments: Any) -> ScopeOp:
        return ScopeOp(type, arguments)

    def types(self) -> list[str]:
        return list(OpProtoHolder.instance().op_proto_map)

    def get_op_inputs(self, type: str) -> list[tuple[str, bool]]:
        """Each input's name, and whether it takes a list."""
        return [(slot.name, slot.duplicable) for slot in _described(type).inputs]

    def get_op_outputs(self, type: str) -> list[tuple[str, bool]]:
        """Each output's name, and whether it gives a list."""
        return [(slot.name, slot.duplicable) for slot in _described(type).outputs]

    def get_op_input_names(self, type: str) -> list[str]:
        return [slot.name for slot in _described(type).inputs]

    def get_op_output_names(self, type: str) -> list[str]:
        return [slot.name for slot in _described(type).outputs]

    def get_op_attr_names(self, type: str) -> list[str]:
        return [attr.name for attr in _described(type).attrs]


def _described(op_type: str) -> Any:
    return OpProtoHolder.instance().get_op_proto(op_type)


Operator = OperatorFactory()
