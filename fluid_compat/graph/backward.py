"""Appending gradient ops to a block.

A name may be written many times, so gradients are gathered per version: a name, with the position
of the op that wrote it. They get their own names once it is known how many parts each has.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any

from .. import bugs
from ..values import VarType
from . import names
from .block import Block
from .gradient_ops import carries_gradient, has_gradient, recipe, with_side_outputs
from .links import Links, flat
from .names import EMPTY, GRAD
from .operator import Operator, OpRole
from .variable import Variable

Version = tuple[str, int]
UNWRITTEN = -1
INHERITS = "overwritten_variable_gradient"


@dataclasses.dataclass(eq=False)
class _Part:
    """A gradient, or one of the terms that add up to it."""

    version: Version
    name: str = ""
    sparse: bool = False


@dataclasses.dataclass
class _Draft:
    """An op whose slots hold names and parts."""

    type: str
    inputs: dict[str, list[Any]]
    outputs: dict[str, list[Any]]
    attrs: dict[str, Any]
    forward: int | None = None


class Backward:
    """One backward pass over a block. Seed its targets, then call `append`."""

    def __init__(self, block: Block, frozen: Collection[str]) -> None:
        self.block, self.frozen, self.links = block, frozen, Links(block)
        self.drafts: list[_Draft] = []
        self.parts: dict[Version, list[_Part]] = collections.defaultdict(list)
        self.totals: dict[Version, _Part] = {}
        self.writer: dict[str, int] = {}
        self.versions_read: dict[Operator, list[Version]] = {}
        self.replaced: dict[Operator, list[Version]] = {}
        self.overwritten: dict[Version, Operator] = {}
        for position, op in enumerate(block.ops):
            signature = self.links.signature(op)
            inherited = self.versions_read[signature.forward] if signature.forward else []
            own = flat(signature.inputs)[len(inherited) :]
            self.versions_read[op] = inherited + [self._latest(name) for name in own]
            self.replaced[op] = [self._latest(name) for name in flat(signature.outputs)]
            self.writer.update(dict.fromkeys(flat(signature.outputs), position))

    def _latest(self, name: str) -> Version:
        return name, self.writer.get(name, UNWRITTEN)

    def _new_part(self, version: Version, name: str = "") -> _Part:
        self.parts[version].append(_Part(version, name))
        return self.parts[version][-1]

    def seed_loss(self, loss: Variable) -> None:
        attrs = {"shape": [1], "value": 1.0, "dtype": loss.dtype}
        attrs["op_role"] = OpRole.Backward | OpRole.Loss
        seed = self._new_part(self._latest(loss.name))
        self.drafts.append(_Draft("fill_constant", {}, {"Out": [seed]}, attrs))

    def seed(self, target: Variable, gradient: Variable | None) -> None:
        """Start from the given gradient of the target, or from ones."""
        part = self._new_part(self._latest(target.name), gradient.name if gradient else "")
        if gradient is None:
            ones = _Draft("fill_any_like", {"X": [target.name]}, {"Out": [part]}, {"value": 1.0})
            self.drafts.append(ones)

    def _total(self, version: Version) -> _Part | None:
        parts = self.parts.get(version)
        if parts and version not in self.totals:
            self.totals[version] = parts[0]
            if len(parts) > 1:
                self.totals[version] = _Part(version, sparse=all(part.sparse for part in parts))
                self.drafts.append(_Draft("sum", {"X": parts}, {"Out": [self.totals[version]]}, {}))
        return self.totals.get(version)

    def _flows_on(self, version: Version) -> bool:
        if version[1] == UNWRITTEN:
            return False
        writer = self.block.ops[version[1]]
        return has_gradient(writer) and any(
            self._wants_gradient(v, writer) for v in self.versions_read[writer]
        )

    def _inherit(self, op: Operator, position: int, counts: list[int]) -> None:
        """Paddle's bug adds gradients up by name, so an old value also gets its replacement's.

        `counts` has the old values' parts from before this op. One more means it works in place.
        """
        for old, count in zip(self.replaced[op], counts):
            new, var = (old[0], position), self.block._find_var_recursive(old[0])
            if op.sub_blocks or not self.parts.get(new) or len(self.parts.get(old, ())) > count:
                continue
            if var is not None and var.type == VarType.LOD_TENSOR and self._wants_gradient(old, op):
                self.overwritten[old] = op
                if bugs.is_on(INHERITS):
                    self.parts[old].append(self._total(new))  # type: ignore[arg-type]

    def _wants_gradient(self, version: Version, op: Operator) -> bool:
        name, position = version
        var = self.block._find_var_recursive(name)
        if var is None or not carries_gradient(var) or name in self.frozen:
            return False
        given = var.persistable or var.is_data or var.block is not self.block
        # An output that nothing wrote before has no old value to take a gradient.
        return position != UNWRITTEN or given or name not in op.output_arg_names

    def _differentiate(self, op: Operator, position: int) -> None:
        signature = self.links.signature(op)
        template, attrs, linked, zeros = recipe(op, signature)
        outputs_by_slot = signature.outputs.items()
        used = [
            s for s, held in outputs_by_slot if any(self.parts.get((n, position)) for n in held)
        ]
        template = with_side_outputs(template, op, used)
        remaining = iter(self.versions_read[op])
        versions = {
            slot: [next(remaining) for _ in held] for slot, held in signature.inputs.items()
        }

        def slot_of(source: str) -> str:
            return source.partition(":")[2].removesuffix(GRAD)

        def written(source: str) -> list[Version]:
            return [(name, position) for name in signature.outputs.get(slot_of(source), ())]

        seeds = {s: written(source) for s, source in template.inputs.items() if GRAD in source}
        wanted = {s: versions.get(slot_of(source), []) for s, source in template.outputs.items()}
        if not any(self.parts.get(version) for held in seeds.values() for version in held):
            return
        if not any(self._wants_gradient(v, op) for held in wanted.values() for v in held):
            return
        inputs: dict[str, list[Any]] = {}
        for slot, source in template.inputs.items():
            if slot in seeds:
                inputs[slot] = [self._total(v) or self._absent(v, zeros) for v in seeds[slot]]
            elif source.startswith("in:"):
                inputs[slot] = signature.inputs.get(slot_of(source), [])
            else:
                inputs[slot] = op.outputs.get(slot_of(source), [])
        outputs: dict[str, list[Any]] = {}
        for slot, held in sorted(wanted.items()):
            found = [self._new_part(v) if self._wants_gradient(v, op) else EMPTY for v in held]
            outputs[slot] = found if any(part != EMPTY for part in found) else []
        if attrs.get("is_sparse"):
            for part in outputs.get("W" + GRAD) or outputs.get("Weight" + GRAD, []):
                part.sparse = True
        if op.type == "sum":
            parts = [part for part in outputs["Out"] if part != EMPTY]
            self.drafts += [_Draft(template.type, inputs, {"Out": [p]}, attrs) for p in parts]
        else:
            forward = op.identity if linked else None
            self.drafts.append(_Draft(template.type, inputs, outputs, attrs, forward))

    def _absent(self, version: Version, zeros: bool) -> _Part | str:
        """The gradient of an output that nothing used."""
        if not zeros:
            return EMPTY
        part = self.totals[version] = _Part(version)
        self.drafts.append(_Draft("fill_zeros_like", {"X": [version[0]]}, {"Out": [part]}, {}))
        return part

    def _downstream_of(self, sources: Collection[str]) -> set[Operator]:
        reached, found = set(sources), set()
        for op in self.block.ops:
            signature = self.links.signature(op)
            if not reached.isdisjoint(flat(signature.inputs)):
                found.add(op)
                reached.update(flat(signature.outputs))
        return found

    def _declare(self, part: _Part, name: str) -> None:
        like = self.block._var_recursive(part.version[0])
        part.name = names.generate(name) if self.block._find_var_recursive(name) else name
        kind = VarType.SELECTED_ROWS if part.sparse else like.type
        Variable(self.block, kind, part.name, like.shape, like.dtype, like.lod_level)

    def _name_parts(self) -> dict[str, str]:
        """Name every gradient. A variable's earliest version is the one called `name@GRAD`."""
        gradients: dict[str, str] = {}
        for (name, position), total in sorted(self.totals.items()):
            base = name + GRAD + (f"@AT@{position}" if name in gradients else "")
            terms = [part for part in self.parts.get((name, position), ()) if part is not total]
            for index, part in enumerate(terms):
                if not part.name:
                    self._declare(part, f"{base}@RENAME@block{self.block.idx}@{index}")
            if not total.name:
                self._declare(total, base)
            gradients.setdefault(name, total.name)
        return gradients

    def append(
        self, sources: Collection[str] | None = None, callbacks: Sequence[Callable[..., Any]] = ()
    ) -> dict[str, str]:
        """Append the ops, and return each variable's gradient by name.

        With `sources`, only ops that depend on one of them are differentiated.
        """
        relevant = set(self.block.ops) if sources is None else self._downstream_of(sources)
        for position, op in reversed(list(enumerate(self.block.ops))):
            counts = [len(self.parts.get(old, ())) for old in self.replaced[op]]
            if op in relevant and has_gradient(op):
                self._differentiate(op, position)
            self._inherit(op, position, counts)
        for old, op in self.overwritten.items():
            if len(self.parts.get(old, ())) > bugs.is_on(INHERITS) or self._flows_on(old):
                bugs.met(INHERITS, op.origin)
        for version in list(self.parts):
            self._total(version)
        gradients = self._name_parts()
        owners = {total.name: name for (name, _), total in self.totals.items()}
        with self.block.program._backward_role_guard():
            for draft in self.drafts:
                self._emit(draft)
                for callback in callbacks:
                    callback(block=self.block, context=owners)
        self.block.program._appending_grad_times += 1
        return gradients

    def _emit(self, draft: _Draft) -> None:
        op = Operator(self.block, draft.type, draft.inputs, draft.outputs, draft.attrs)
        op.forward = draft.forward
        op.complete()
        self.block.ops.append(op)
        self.block.program.edited()
        for name in op.output_arg_names:
            if name in self.block.vars:
                self.block.vars[name].op = op
