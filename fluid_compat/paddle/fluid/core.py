"""What Paddle's C++ extension offered."""

from __future__ import annotations

import importlib
from typing import Any

from ...errors import EOFException, FluidError
from ...graph import OpRole
from ...graph.names import EMPTY, GRAD
from ...runtime import CPUPlace, CUDAPinnedPlace, CUDAPlace, LoDTensor, LoDTensorArray, Scope
from ...runtime.places import Place, gpus
from ...values import VarType
from .._missing import missing_name

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "EOFException",
    "LoDTensor",
    "LoDTensorArray",
    "Place",
    "Scope",
]

EnforceNotMet = FluidError
Tensor = LoDTensor
_Scope = Scope


class _VarDescMeta(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, importlib.import_module("fluid_compat.formats.desc").VarDesc)


class VarDesc(metaclass=_VarDescMeta):
    """The type of a Variable's `desc`. Scripts mostly want its VarType, which needs no protobuf."""

    VarType = VarType


class op_proto_and_checker_maker:
    """The names of the attributes that every op has."""

    OpRole = OpRole
    kOpRoleAttrName = staticmethod(lambda: "op_role")
    kOpRoleVarAttrName = staticmethod(lambda: "op_role_var")
    kOpNameScopeAttrName = staticmethod(lambda: "op_namescope")
    kOpCreationCallstackAttrName = staticmethod(lambda: "op_callstack")
    kOpDeviceAttrName = staticmethod(lambda: "op_device")


def is_compiled_with_cuda() -> bool:
    """Whether JAX sees a GPU."""
    return bool(gpus())


def get_cuda_device_count() -> int:
    """How many CUDAPlaces there are. With no GPU there is one, which runs on the CPU."""
    return len(gpus()) or 1


def grad_var_suffix() -> str:
    return GRAD


def empty_var_name() -> str:
    return EMPTY


def __getattr__(name: str) -> Any:
    for home in () if name.startswith("__") else ("formats.desc", "paddle.fluid.predictor"):
        module = importlib.import_module(f"fluid_compat.{home}")
        if name in vars(module):
            return getattr(module, name)
    raise missing_name(__name__, name)
