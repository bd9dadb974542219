"""The table of op types. docs/adding-an-op.md explains each option."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from .schema import Slot, parse_slots, schema_of

Function = TypeVar("Function", bound=Callable[..., Any])
# Keyword parameters that the runtime supplies.
INJECTED = frozenset({"xp", "rng"})
# Attributes that choose a device, a library or a label, and so cannot change a result.
HARMLESS = frozenset(
    {
        "exhaustive_search",
        "force_cpu",
        "is_test",
        "mkldnn_data_type",
        "op_callstack",
        "op_device",
        "op_namescope",
        "op_role",
        "op_role_var",
        "skip_eager_deletion_vars",
        "use_addto",
        "use_cudnn",
        "use_mkldnn",
        "use_quantizer",
        "with_quant_attr",
        "workspace_size_MB",
    }
)
# What quantization notes on an op for other engines. Some are named after a variable.
NOTES = re.compile(
    r"activation_bits|out_(threshold|min|max)|quantization_type|quantize_weight_bits|skip_quant"
    r"|.+(\.min|\.max|_quant_scale)"
)


@dataclasses.dataclass(eq=False)
class OpDef:
    """An op type: its function, and what the graph and the runtime must know about it."""

    type: str
    function: Callable[..., Any]
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    attrs: dict[str, Any]
    injected: frozenset[str]
    infer: Callable[..., Any] | None
    static: str | Callable[..., str]
    shape_only: frozenset[str]
    measure: Callable[..., dict[str, Any]] | None
    unwritten: Callable[..., str] | None
    unset: frozenset[str]
    lod_from: str | None
    lod_to: frozenset[str]
    rowwise: str | Callable[..., str | None]
    ragged: frozenset[str]
    sparse: bool
    sparse_tensors: bool
    host: bool
    effects: bool
    differentiable: bool
    ignore: frozenset[str]
    choices: Mapping[str, Collection[Any]]
    gradient: Callable[..., Any] | None = None

    def refusals(self, attrs: Mapping[str, Any], slots: Collection[str]) -> list[str]:
        """What this op cannot honour among the given attributes and filled input slots."""
        schema = schema_of(self.type)
        paddle_defaults = schema.defaults if schema else {}
        found = [f"input {slot}" for slot in slots if all(s.name != slot for s in self.inputs)]
        for name, value in attrs.items():
            if name in self.attrs:
                honoured = name not in self.choices or value in self.choices[name]
            else:
                untouched = name in paddle_defaults and paddle_defaults[name] == value
                honoured = untouched or name in HARMLESS or name in self.ignore
            if not honoured and not NOTES.fullmatch(name):
                found.append(f"attribute {name}={value!r:.60}")
        return found


_definitions: dict[str, OpDef] = {}


def op(
    op_type: str,
    inputs: str = "X",
    outputs: str = "Out",
    *,
    infer: Callable[..., Any] | None = None,
    static: str | Callable[..., str] = "",
    shape_only: str = "",
    measure: Callable[..., dict[str, Any]] | None = None,
    unwritten: Callable[..., str] | None = None,
    unset: str = "",
    lod: str = "",
    rowwise: str | Callable[..., str | None] = "",
    ragged: str = "",
    sparse: bool = False,
    sparse_tensors: bool = False,
    host: bool = False,
    effects: bool = False,
    differentiable: bool | None = None,
    ignore: str = "",
    choices: Mapping[str, Collection[Any]] | None = None,
    replace: bool = False,
) -> Callable[[Function], Function]:
    """Register a JAX function as an op: one argument per input slot, one keyword per attribute."""

    def register(function: Function) -> Function:
        if op_type in _definitions and not replace:
            raise ValueError(f"op {op_type!r} is already registered; pass replace=True to swap it")
        parameters = inspect.signature(function).parameters.values()
        keywords = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
        schema, output_slots = schema_of(op_type), parse_slots(outputs)
        source, _, targets = lod.partition("->")
        as_in_paddle = schema.differentiable if schema else not host
        _definitions[op_type] = OpDef(
            type=op_type,
            function=function,
            inputs=parse_slots(inputs),
            outputs=output_slots,
            attrs={name: value for name, value in keywords.items() if name not in INJECTED},
            injected=INJECTED.intersection(keywords),
            infer=infer,
            static=static,
            shape_only=frozenset(shape_only.split()),
            measure=measure,
            unwritten=unwritten,
            unset=frozenset(unset.split()),
            lod_from=source.strip() or None,
            lod_to=frozenset(targets.split() or [slot.name for slot in output_slots[:1]]),
            rowwise=rowwise,
            ragged=frozenset(ragged.split()),
            sparse=sparse,
            sparse_tensors=sparse_tensors,
            host=host,
            effects=effects,
            differentiable=as_in_paddle if differentiable is None else differentiable,
            ignore=frozenset(ignore.split()),
            choices=choices or {},
        )
        return function

    return register


def gradient_of(*op_types: str) -> Callable[[Function], Function]:
    """Give ops a gradient that `jax.vjp` cannot: sparse rows, or one computed on the host.

    The function takes the op's inputs, then one gradient per output slot, then the attributes. It
    returns a dict of input slot to gradient, or NotImplemented to leave the job to `jax.vjp`.
    With a keyword `outputs=()`, it gets the op's outputs too.
    """

    def register(function: Function) -> Function:
        for op_type in op_types:
            _definitions[op_type].gradient = function
            _definitions[op_type].differentiable = True
        return function

    return register


def lookup(op_type: str) -> OpDef | None:
    return _definitions.get(op_type)


def registered() -> list[str]:
    """The op types that can run."""
    return sorted(_definitions)
