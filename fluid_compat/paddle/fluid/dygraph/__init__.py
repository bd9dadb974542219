"""Dygraph's names, which static projects often import. Those that need eager mode are refused."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

from ..._missing import lazy_attributes
from ..._refusing import DYGRAPH, refused_class, refused_function
from ._embedding import Embedding
from .layers import Layer
from .parallel import DataParallel, ParallelEnv, prepare_context

# Paddle's modules. A name with a capital is a class.
_MODULES = {
    "backward_strategy": "BackwardStrategy",
    "base": """disable_dygraph disable_imperative enable_dygraph enable_imperative enabled grad
        guard no_grad to_variable""",
    "checkpoint": "load_dygraph save_dygraph",
    "container": "LayerList ParameterList Sequential",
    "dygraph_to_static": "ProgramTranslator",
    "jit": "TracedLayer declarative dygraph_to_static_func",
    "layer_object_helper": "LayerObjectHelper",
    "learning_rate_scheduler": """CosineDecay ExponentialDecay InverseTimeDecay LambdaDecay
        LearningRateDecay LinearLrWarmup MultiStepDecay NaturalExpDecay NoamDecay PiecewiseDecay
        PolynomialDecay ReduceLROnPlateau StepDecay""",
    "nn": """BCELoss BatchNorm BilinearTensorProduct Conv2D Conv2DTranspose Conv3D Conv3DTranspose
        Dropout Embedding FC GRUUnit GroupNorm InstanceNorm L1Loss LayerNorm Linear MSELoss NCE
        NLLLoss PRelu Pool2D RowConv SequenceConv SpectralNorm TreeConv""",
    "static_runner": "StaticModelRunner",
    "tracer": "Tracer",
}


def enabled() -> bool:
    """False: `fluid` always builds a graph here."""
    return False


def disable_dygraph() -> None:
    """Dygraph is always off here."""


def no_grad(func: Callable[..., Any] | None = None) -> Any:
    """A decorator or a `with` block. As in Paddle, it does nothing to a static graph."""
    return contextlib.nullcontext() if func is None else func


def declarative(dygraph_func: Callable[..., Any]) -> Any:
    """Decorating a function works, so that its module imports. Calling it is refused."""
    return refused_function(dygraph_func.__name__, DYGRAPH)


vars(declarative)["_refusal"] = DYGRAPH
disable_imperative, dygraph_to_static_func = disable_dygraph, declarative


def _add_module(path: str, names: list[str]) -> None:
    module = importlib.util.module_from_spec(ModuleSpec(f"{__name__}.{path}", None))
    for name in names:
        refused = refused_class if name[0].isupper() else refused_function
        setattr(module, name, globals().setdefault(name, refused(name, DYGRAPH)))
    vars(module)["__all__"] = names
    sys.modules[module.__name__] = globals()[path] = module


for _path, _names in _MODULES.items():
    _add_module(_path, _names.split())
__all__ = [
    "DataParallel",
    "Layer",
    "ParallelEnv",
    "prepare_context",
    *" ".join(_MODULES.values()).split(),
]
__getattr__ = lazy_attributes(__name__)
