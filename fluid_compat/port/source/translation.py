"""From instructions to statements. Images stay channels-last for as long as the ops allow."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection, Hashable
from typing import Any

import numpy as np
from flax import nnx

from ...ir import Instruction
from ...ops.base.computation import Forward, grouped
from ...values import Ragged, is_floating
from ..function import as_ragged, own_copy, rows_and_lengths
from ..model import Model, Plan, refusal
from ..module import variable_kinds
from .code import Cell, Member, Statement, dtype_code, expression, new_name, returning
from .extraction import Extractor
from .naming import stem_of
from .probe import Probe


class Last(str):
    """The code of a value that has its second axis moved to the end."""


class Op:
    """An instruction as rules see it: `op["Slot"]` is a value, and `op.name` an attribute."""

    def __init__(self, instruction: Instruction) -> None:
        self.instruction, self.type = instruction, instruction.op_type
        assert isinstance(instruction.computation, Forward)
        self.forward = forward = instruction.computation
        slots = forward.definition.inputs
        self.arguments = grouped(slots, forward.input_counts, instruction.inputs)
        self._by_slot = {slot.name: held for slot, held in zip(slots, self.arguments)}
        self.attrs = dict(forward.attrs)
        self.x: Any = next(iter(self.arguments), None)
        self.out = instruction.outputs[0]

    def __getitem__(self, slot: str) -> Any:
        return self._by_slot.get(slot)

    def __getattr__(self, name: str) -> Any:
        return self.attrs[name]

    def takes(self, count: int) -> bool:
        """Whether it has just this many inputs, and so no attribute that is given as a tensor."""
        return len(self.instruction.inputs) == count


# A rule gives the code of the op's first output, or None where it does not apply.
Rule = Callable[["Translator", Op], str | None]
RULES: dict[str, Rule] = {}
ANY_RANK: set[str] = set()
# The rules of these give the code of a list, with an item for each output.
SEVERAL = frozenset({"split"})


def rule(op_types: str, any_rank: bool = False) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types.split(), function))
        ANY_RANK.update(op_types.split() if any_rank else ())
        return function

    return register


class Context:
    """What the translators of a model and of its loops' bodies have in common."""

    def __init__(self, model: Model, ragged: bool, shared: Collection[str]) -> None:
        self.model, self.kinds, self.extractor = model, variable_kinds(model), Extractor(ragged)
        self.shared = shared  # weights that serve several layers, and so must belong to none
        self.switchable = {op.identity for op in model.switchable()}
        self.members: dict[str, Member] = {}
        self.cells: list[Cell] = []


class Translator:
    """The statements of one block, and the name that each value has in them."""

    def __init__(self, context: Context, plan: Plan, probe: Probe) -> None:
        self.context, self.plan, self.probe, self.seen = context, plan, probe, probe.seen
        self.statements: list[Statement] = []
        self.weights = {value: name for name, value in plan.weights.items()}
        self.readers = collections.defaultdict(list)
        for instruction in plan.routine.instructions:
            for value in instruction.inputs:
                self.readers[value].append(instruction)
        self.absorbed: set[Instruction] = set()  # additions that became a layer's bias
        by_op = plan.lowering.by_op.items()
        self.frozen = {each for op, each in by_op if op.identity not in context.switchable}
        self.scalars: dict[int, str] = {}
        self.sizes: dict[int, list[str]] = {}  # shapes and parts of them, as a code for each size
        self.points: set[int] = set()  # images of one pixel
        self._names: dict[tuple[int, bool], str] = {}
        self._last: set[int] = set()
        self._layouts: dict[Hashable, str] = {}
        self._layers: dict[Hashable, Member] = {}
        self._learned = set(self.weights)
        self._any_rank: set[int] = set()
        self.inputs = [self._feed(value) for value in plan.feeds.values()]

    def emit(self, code: str) -> str:
        """The name of a new statement's value."""
        if code.startswith("_v") and code[2:].isdigit():
            return str(code)
        self.statements.append(Statement((new_name(),), expression(code)))
        return self.statements[-1].targets[0]

    def ndim(self, value: int) -> int:
        return self.seen[value].ndim

    def is_last(self, value: int) -> bool:
        return value in self._last

    def xp(self, op: Op) -> str:
        return "np" if op.out in self.seen and self.seen[op.out].known else "jnp"

    def plain(self, value: int) -> str:
        """The value, with Fluid's order of axes."""
        if (value, False) not in self._names:
            if value in self.weights:
                return self.emit(f"{self._bare_weight(value).id}[...]")
            order = (0, self.ndim(value) - 1, *range(1, self.ndim(value) - 1))
            self._names[value, False] = self.emit(f"{self.last(value)}.transpose{order}")
        return self._names[value, False]

    def last(self, value: int) -> str:
        """The value, with its channels last."""
        if self.ndim(value) < 3:
            return self.plain(value)
        if (value, True) not in self._names:
            order = (0, *range(2, self.ndim(value)), 1)
            self._names[value, True] = self.emit(f"{self.plain(value)}.transpose{order}")
        return self._names[value, True]

    def each(self, value: int, template: str) -> str:
        """Code that does the same to each element, and so takes either order of axes."""
        if self.is_last(value):
            return Last(template.replace("{x}", self.last(value)))
        return template.replace("{x}", self.plain(value))

    def own(self, value: int | None, ndim: int | None = None) -> np.ndarray | None:
        """The array of a weight that a layer may take for its own."""
        name = self.weights.get(value)  # type: ignore[arg-type]
        if name is None or name in self.context.shared or self.seen[value].dtype.itemsize < 4:  # type: ignore[index]
            return None
        array = np.asarray(self.context.model.weight(name))
        return array if is_floating(array.dtype) and ndim in (None, array.ndim) else None

    def layer(self, constructor: str, arguments: dict[str, Any], **weights: Any) -> str:
        """The name of a layer. Each weight is a value with its array, as the layer holds it."""
        held = {attribute: (self.weights[v], array) for attribute, (v, array) in weights.items()}
        names = tuple(name for name, _ in held.values())
        identity = (constructor, repr(arguments), names) if names else new_name()
        if identity not in self._layers:
            member = Member(constructor, arguments, stem_of(names[0]) if names else "", held)
            self._layers[identity] = self.context.members[member.id] = member
        return self._layers[identity].id

    def _bare_weight(self, value: int) -> Member:
        name = self.weights[value]
        if name not in self._layers:
            array = np.asarray(own_copy(self.context.model.weight(name)))
            kind = self.context.kinds.get(name, nnx.Param).__name__
            arguments = {"shape": array.shape, "dtype": dtype_code(array.dtype)}
            member = Member(f"nnx.{kind}", arguments, name.removesuffix("_0"), {"": (name, array)})
            self._layers[name] = self.context.members[member.id] = member
        return self._layers[name]

    def _feed(self, value: int) -> str:
        name = new_name()
        if value not in self.seen or self.seen[value].layout is None:  # the former is None
            self._names[value, False] = name
        else:
            convert = self.context.extractor.reference(as_ragged, "as_ragged")
            self.define(value, f"{convert}({name}[0], {name}[1:], True)", ragged=True)
        return name

    def define(self, value: int, code: str, ragged: bool = False) -> None:
        name, last = self.emit(code), isinstance(code, Last) and self.ndim(value) > 2
        if ragged:
            self._layouts.setdefault(self.seen[value].layout, name)
            name = self.emit(f"{name}.data")
        if value in self.plan.stopped and value in self._learned:
            name = self.emit(f"jax.lax.stop_gradient({name})") if self.is_float(value) else name
        self._names[value, last] = name
        if last:
            self._last.add(value)

    def is_float(self, value: int) -> bool:
        return is_floating(self.seen[value].dtype)

    def whole(self, value: int) -> str:
        """The value, as a Ragged if it is one."""
        layout = self.seen[value].layout
        return (
            f"{self._layouts[layout]}.with_data({self.plain(value)})"
            if layout
            else self.plain(value)
        )

    def begin(self, instruction: Instruction) -> list[int]:
        """Note what its outputs take over from its inputs, and give those that are needed."""
        wanted = [value for value in instruction.outputs if value in self.plan.routine.needed]
        if not all(value in self.seen for value in wanted):
            raise refusal(instruction, "gives a kind of value that has no form as source code")
        if not self._learned.isdisjoint(instruction.inputs):
            self._learned.update(wanted)
        # With no axes named, a batch of one is squeezed away too.
        squeezes = instruction.op_type.startswith("squeeze") and not Op(instruction).attrs.get(
            "axes"
        )
        if squeezes or not self._any_rank.isdisjoint(instruction.inputs):
            self._any_rank.update(wanted)
        return wanted

    def by_rule(self, op: Op, wanted: list[int]) -> bool:
        """Translate it if a rule applies."""
        code = None
        if op.instruction in self.absorbed:
            code = self.each(op.x, "{x}")
        elif op.type in RULES and (wanted == [op.out] or op.type in SEVERAL) and self._is_dense(op):
            fits = op.type in ANY_RANK or self._any_rank.isdisjoint(op.instruction.inputs)
            code = RULES[op.type](self, op) if fits else None
        if code is not None and op.type in SEVERAL:
            parts = self.emit(code)
            for index, value in enumerate(op.instruction.outputs):
                self.define(value, type(code)(f"{parts}[{index}]"))
        elif code is not None:
            self.define(op.out, code)
        return code is not None

    def _is_dense(self, op: Op) -> bool:
        """Whether the op may be given plain arrays, with nothing to do about their rows."""
        minded = [
            op.instruction.inputs[at] for at in op.forward.positions(op.forward.definition.ragged)
        ]
        layouts = [self.seen[v] for v in minded if v in self.seen and self.seen[v].layout]
        same = self.seen[op.out].layout in (None, *self._layouts)
        return not layouts or (same and not any(seen.padded for seen in layouts))

    def require_layout(self, instruction: Instruction, value: int) -> None:
        """A row-wise op that passes no LoD on still passes its row count."""
        seen = self.seen[value]
        if seen.layout is None or seen.layout in self._layouts:
            return
        sources = [self.seen[v] for v in instruction.inputs if v in self.seen]
        lead = next((each for each in sources if each.padded), None)
        if lead is None or lead.shape[0] != seen.shape[0] or seen.levels:
            raise refusal(instruction, "regroups padded rows, which source code cannot follow")
        ragged, rows = (
            self.context.extractor.reference(Ragged, "Ragged"),
            self._layouts[lead.layout],
        )
        self._layouts[seen.layout] = self.emit(f"{ragged}({self.plain(value)}, {rows}.rows)")

    def finish(self) -> list[Statement]:
        """The statements that the outputs need, then the one that returns them."""
        results = []
        for value in self.plan.fetches:
            if self.seen[value].padded or self.seen[value].levels:
                convert = self.context.extractor.reference(rows_and_lengths, "rows_and_lengths")
                results.append(self.emit(f"{convert}({self.whole(value)})"))
            else:
                results.append(self.plain(value))
        kept = [returning(results)]
        needed = set(results)
        for statement in reversed(self.statements):
            if not needed.isdisjoint(statement.targets):
                kept.append(statement)
                needed.update(statement.reads)
        return kept[::-1]
