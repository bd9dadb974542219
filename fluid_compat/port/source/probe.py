"""What each value of a model is like, from one trace that computes nothing."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ...ir import Instruction
from ...ops.base.checks import collecting
from ...ops.base.computation import Forward, Known
from ...ops.base.rows import NeedsHost
from ...ops.base.settings import paddle_numerics
from ...runtime.control.loop import While
from ...runtime.control.recurrent import Recurrent
from ...runtime.evaluation import Env, blamed_on, folded, plain
from ...values import Ragged, Value
from ..function import NEEDS_VALUES, as_ragged, draws
from ..model import Model, Plan, refusal
from .bodies import BodyPlan, has_class

NO_SOURCE = "has no form as source code on sequences or rows; to_jax and to_flax take it"
_KEY = np.zeros(2, np.uint32)


class Seen(NamedTuple):
    """Only weights' sizes may go into the source: the others change with the inputs."""

    shape: tuple[int, ...]
    dtype: Any
    # Whether it is a size that later ops need as a number, and so must stay in NumPy.
    known: bool = False
    # Equal for ragged values whose rows are grouped alike; None for a plain array.
    layout: Hashable = None
    padded: bool = False
    levels: int = 0

    @property
    def ndim(self) -> int:
        return len(self.shape)


def _seen(value: Value) -> Seen | None:
    if isinstance(value, Ragged):
        layout = tuple(map(id, (value.rows, value.sequences, *value.offsets))), value.exact
        return Seen(value.shape, value.dtype, False, layout, not value.exact, len(value.offsets))
    array = plain(value)
    if not isinstance(array, jax.Array | np.ndarray | np.generic):
        return None
    return Seen(array.shape, array.dtype, isinstance(value, Known))


class Probe:
    """`returned` is what each op's function gave, with True for a Ragged and False for an array."""

    def __init__(self, model: Model, plan: Plan, inputs: Sequence[Any]) -> None:
        self.seen: dict[int, Seen] = {}
        self.returned: dict[Instruction, Any] = {}
        self.measured: set[Instruction] = set()  # ops that took an attribute from their inputs
        self.steps: dict[Instruction, Probe] = {}
        self._model, self._plan = model, plan
        weights = {value: model.weight(name) for name, value in plan.weights.items()}
        with paddle_numerics(), collecting():
            jax.eval_shape(self._trace, weights, list(inputs))

    def _trace(self, weights: Env, inputs: list[Any]) -> None:
        env = dict.fromkeys(self._plan.unfed.values()) | weights
        for value, given in zip(self._plan.feeds.values(), inputs):
            env[value] = as_ragged(given[0], given[1:], True) if isinstance(given, tuple) else given
        for instruction in self._plan.routine.instructions:
            arguments = [env[value] for value in instruction.inputs]
            try:
                with blamed_on(instruction, arguments):
                    env.update(zip(instruction.outputs, self._run(instruction, arguments)))
            except NeedsHost:
                raise refusal(instruction, NEEDS_VALUES) from None
        self.seen = {number: seen for number, value in env.items() if (seen := _seen(value))}

    def _run(self, instruction: Instruction, arguments: list[Value]) -> list[Value]:
        computation, values = instruction.computation, [plain(value) for value in arguments]
        if has_class(instruction) and not any(map(_is_ragged, values)):
            return self._run_body(instruction, arguments)
        if not isinstance(computation, Forward):
            raise refusal(instruction, NO_SOURCE)
        if draws(instruction):
            raise refusal(instruction, "is random even in inference; to_jax and to_flax take it")
        if computation.needs_values:
            attrs, computation = computation.attrs, computation.specialised(values)
            if computation.attrs != attrs:
                self.measured.add(instruction)
        function = computation.definition.function

        def watched(*given: Any, **attrs: Any) -> Any:
            result = function(*given, **attrs)
            self.returned[instruction] = jax.tree.map(_is_ragged, result, is_leaf=_is_ragged)
            return result

        definition = dataclasses.replace(computation.definition, function=watched)
        computation = dataclasses.replace(computation, definition=definition)
        outputs = (
            folded(computation, arguments) if instruction in self._plan.routine.folds else None
        )
        return outputs or computation(values, _KEY)

    def _run_body(self, instruction: Instruction, arguments: list[Value]) -> list[Value]:
        op, plan = instruction.computation, BodyPlan(instruction, self._plan)
        given, outputs = dict(zip(instruction.inputs, arguments)), op(arguments, _KEY)
        if any(map(_is_ragged, outputs)):
            raise refusal(instruction, NO_SOURCE)
        changing: list[Value] = []
        if isinstance(op, Recurrent):
            starts, sequences = ([plain(given[v]) for v in each] for each in plan.arguments)
            changing = [*starts, *(sequence[0] for sequence in sequences)]
        elif isinstance(op, While):  # as after a pass, since a value may start unwritten
            changing = [plain(given[value]) for value in plan.arguments[0]]
            for place, value in zip(plan.places, outputs):
                changing[place] = value
        inputs = [*changing, *map(given.get, plan.constants)]
        self.steps[instruction] = Probe(self._model, plan, inputs)
        return outputs


def _is_ragged(value: Value) -> bool:
    return isinstance(value, Ragged)
