"""What is ported: a program with its inputs, its outputs and the Scope of its weights."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from .. import ir
from ..errors import FeedError, UnsupportedError, located, suggestion, user_origin
from ..graph import Operator, Program, Variable, pruning
from ..graph.links import flat
from ..graph.operator import OpRole
from ..ir import Instruction, Lowering, nested
from ..ops import lookup
from ..paddle.fluid.compiler import CompiledProgram
from ..paddle.fluid.executor import global_scope
from ..runtime import Scope
from ..runtime.control import CONTROL_FLOW
from ..values import Value, data_of


@dataclasses.dataclass(frozen=True)
class Model:
    program: Program
    feeds: tuple[str, ...]
    fetches: tuple[str, ...]
    scope: Scope
    # Whether it was cut from a training program.
    trains: bool = False

    def var(self, name: str) -> Variable:
        return self.program.global_block().var(name)

    def weight(self, name: str) -> Value:
        """The Scope's own value of a variable, or None."""
        found = self.scope.find_var(name)
        return data_of(found.get_tensor().value) if found else None

    def forward(self) -> Model:
        """A copy with only the ops that lead to the fetches, and no gradients or updates."""
        program = self.program.clone()
        pruning.drop_readers(program)
        trains = any(op.role & OpRole.Backward for op in program.global_block().ops)
        pruning.drop_training_ops(program)
        if lost := [name for name in self.fetches if not program.global_block().has_var(name)]:
            message = f"{lost[0]!r} is part of training, not of the model; to_jax can give it"
            raise FeedError(located(message, user_origin()))
        pruning.keep_only(program, self.feeds, self.fetches)
        for name in self.feeds:  # one that nothing reads is still an argument
            program.global_block().vars.setdefault(name, self.var(name))
        return dataclasses.replace(self, program=program, trains=trains or self.trains)

    def for_test(self) -> Model:
        return dataclasses.replace(self, program=self.program._inference_optimize())

    def switchable(self) -> list[Operator]:
        """The ops that differ in training. Those that a training program holds fixed stay so."""
        ops = [op for block in self.program.blocks for op in block.ops if op.has_attr("is_test")]
        ops = [op for op in ops if "is_test" in getattr(lookup(op.type), "attrs", ())]
        live = [op for op in ops if not op.attrs["is_test"]]
        return live if live or self.trains else ops


def _names(given: Any, program: Program, what: str) -> tuple[str, ...]:
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, Variable | str) for item in items):
        message = f"{what} must be a list of Variables or names, not {given!r:.60}"
        raise TypeError(located(message, user_origin()))
    names = tuple(item if isinstance(item, str) else item.name for item in items)
    known = program.global_block().vars
    for name in names:
        if name not in known:
            message = f"the program has no variable {name!r}.{suggestion(name, known)}"
            raise FeedError(located(message, user_origin()))
    return names


def _saved(path: Any) -> Model:
    from ..formats import desc, layouts, versions
    from ..formats.diagnosis import BadFileError
    from ..paddle.fluid.io import state

    found, scope = layouts.find(path), Scope()
    if found.program is None:
        raise BadFileError(f"'{path}' holds weights but no program; use the script that builds it.")
    program = versions.runnable(found.program, found.program_path)
    state.put(found.weights, scope)
    feeds, fetches = (tuple(desc.end_names(program, end)) for end in ("feed", "fetch"))
    feeds = feeds or tuple(var.name for var in program.list_vars() if var.need_check_feed)
    return Model(program, feeds, fetches, scope)


def model_of(source: Any, feeds: Any = None, fetches: Any = None, scope: Any = None) -> Model:
    """From a program, or from the path of a saved model, which knows its feeds and fetches."""
    if isinstance(source, str | os.PathLike):
        if scope is not None:
            raise TypeError(located("a saved model has its own weights; omit scope", user_origin()))
        saved = _saved(source)
        source, scope = saved.program, saved.scope
        feeds, fetches = saved.feeds if feeds is None else feeds, fetches or saved.fetches
    program = source._program if isinstance(source, CompiledProgram) else source
    if not isinstance(program, Program):
        message = f"expected a Program or a saved model's path, not a {type(program).__name__}"
        raise TypeError(located(message, user_origin()))
    if fetches is None or (isinstance(fetches, list | tuple) and not fetches):
        raise FeedError(located("name the variables to fetch: none is marked", user_origin()))
    feeds, fetches = _names(feeds, program, "feeds"), _names(fetches, program, "fetches")
    return Model(program.clone(), feeds, fetches, scope or global_scope())


def refusal(instruction: Instruction, reason: str) -> UnsupportedError:
    return UnsupportedError(located(f"op {instruction.op_type} {reason}", instruction.origin))


def stopped_values(lowering: Lowering) -> set[int]:
    """The results of ops through which the program lets no gradient pass."""
    variables = lowering.block.vars
    return {
        value
        for op, instruction in lowering.by_op.items()
        for name, value in zip(flat(lowering.links.signature(op).outputs), instruction.outputs)
        if name in variables and variables[name].stop_gradient
    }


class Plan(ir.Plan):
    """A model's plan. `unfed`, `weights` and `written` map names to values."""

    def __init__(self, model: Model) -> None:
        given = model.program, model.feeds, model.fetches, CONTROL_FLOW
        super().__init__(*given, is_kept=lambda name: model.weight(name) is not None)
        lowering = self.lowering
        read = {value for each in lowering.instructions for value in each.inputs}
        for name in sorted(
            n for n, v in self.feeds.items() if n in lowering.written and v not in read
        ):
            message = f"the program computes {name!r}, so it would ignore that feed"
            raise FeedError(located(f"{message}; to_flax cuts the program there", user_origin()))
        _refuse_host_ops(self.routine.instructions)
        self.written = {
            name: value for value, name in self.writes.items() if name in lowering.written
        }
        self.unfed = {name: value for value, name in self.state.items()}
        self.weights = {n: v for n, v in self.unfed.items() if model.weight(n) is not None}
        self.stopped = stopped_values(lowering)
        for name in sorted(self.unfed.keys() - self.weights.keys()):
            if self.unfed[name] in self.optional:
                continue
            if model.var(name).persistable:
                advice = "has no value: run the start-up program or load a checkpoint first"
            else:
                advice = f"is needed, but is not among the feeds {list(model.feeds)}"
            raise FeedError(located(f"{name!r} {advice}", user_origin()))


def _refuse_host_ops(instructions: Sequence[Instruction]) -> None:
    hosted = [each for each in nested(instructions) if each.host]
    # A loop is on the host because of an op inside it, which is the one to name.
    for instruction in sorted(hosted, key=lambda each: each.computation.has_body):
        raise refusal(instruction, "runs on the host, so it cannot be part of a JAX function")
