"""The body of a StaticRNN, a While or a branch as a class, and the functions that run one.

Those functions are copied into the ported source, so they use only JAX and Flax.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from ...graph.inference import bind
from ...ir import Instruction
from ...ops import lookup
from ...runtime.control.conditional import Conditional
from ...runtime.control.loop import While
from ...runtime.control.recurrent import Recurrent
from ..model import Model, Plan, stopped_values


def scan_steps(cell: Any, states: Any, sequences: Any, *constants: Any, reverse: bool) -> Any:
    """Run a cell along the first axis. It gives its new states, then its outputs."""

    def step(carry: Any, slices: Any) -> Any:
        cell, states = carry
        results = jax.tree.leaves(cell(*states, *slices, *constants))
        return (cell, results[: len(states)]), results[len(states) :]

    return nnx.scan(step, reverse=reverse)((cell, states), sequences)[1]


def or_zeros(module: Any, values: Any, *inputs: Any) -> Any:
    """The values, with zeros like the module's results in place of each None."""
    likes = jax.tree.leaves(nnx.eval_shape(lambda module: module(*inputs), module))
    return [jnp.zeros_like(like) if old is None else old for old, like in zip(values, likes)]


def run_if(branch: Any, taken: Any, otherwise: Any, *inputs: Any) -> Any:
    """The branch's results if it is taken, and the other values if not."""
    otherwise = or_zeros(branch, otherwise, *inputs)
    return nnx.cond(
        taken.reshape(()),
        lambda branch: jax.tree.leaves(branch(*inputs)),
        lambda branch: otherwise,
        branch,
    )


def run_while(step: Any, values: Any, *constants: Any) -> Any:
    """Have the step renew the values for as long as the first of them is true."""

    def renew(carry: Any) -> Any:
        step, values = carry
        return step, jax.tree.leaves(step(*values, *constants))

    start = step, or_zeros(step, values, *values, *constants)
    return nnx.while_loop(lambda carry: carry[1][0].reshape(()), renew, start)[1]


def has_class(instruction: Instruction) -> bool:
    """Whether it has a body that can become a class. IfElse's runs on a share of the rows."""
    op = instruction.computation
    return isinstance(op, Recurrent | While) or (isinstance(op, Conditional) and op.is_scalar)


def without_idle_writes(model: Model) -> Model:
    """In place. A body that names batch norm's statistics as outputs would seem to change them."""
    idle: set[str] = set()
    for op in (op for block in model.program.blocks[1:] for op in block.ops):
        if (definition := lookup(op.type)) and definition.unwritten:
            for slot in definition.unwritten(**dict(bind(op, definition).attrs)).split():
                idle.update(op.outputs.pop(slot, ()))
    for op in (op for block in model.program.blocks for op in block.ops if op.sub_blocks):
        op.outputs = {slot: [n for n in op.output(slot) if n not in idle] for slot in op.outputs}
    model.program.edited()
    return model


class BodyPlan(Plan):
    """One run of a body. It is fed what changes from run to run, and then its `constants`.

    `runner` is called with the body's module, `arguments`, `constants` and `options`, and gives a
    list that has the op's outputs at `places`. Those values are numbered as in the outer block.
    """

    def __init__(self, instruction: Instruction, outer: Plan, shared: Collection[str] = ()) -> None:
        op: Any = instruction.computation
        body, given = op.body, dict(zip(op.reads, instruction.inputs))
        self.lowering, self.routine = body.lowering, body.routine
        self.stopped = stopped_values(body.lowering)
        self.runner: Callable[..., Any]
        self.options: dict[str, Any] = {}
        self.places = list(range(len(op.writes)))

        def values(names: list[str]) -> list[int]:
            return [given[name] for name in names]

        if isinstance(op, Recurrent):
            changing, results = [*op.before, *op.sequences], [*op.after, *op.writes]
            self.noun, self.runner, self.options = "cell", scan_steps, {"reverse": op.reverse}
            self.arguments: list[Any] = [values(op.starts), values(op.sequences)]
        elif isinstance(op, While):
            changing = results = list(dict.fromkeys([op.condition, *op.writes]))
            self.noun, self.runner, self.arguments = "step", run_while, [values(changing)]
            self.places = [results.index(name) for name in op.writes]
        else:
            changing, results = [], op.writes
            self.noun, self.runner = "branch", run_if
            self.arguments = [given[op.conditions[0]], values(results)]

        needed = {n: v for n, v in body.inputs.items() if v in body.routine.needed}
        read = [name for name in needed if name in given and name not in changing]
        own = [name for name in read if outer.weights.get(name) == given[name]]
        self.weights = {name: needed[name] for name in own if name not in shared}
        constants = [name for name in read if name not in self.weights]
        # The rest are the body's own variables, which a branch in it may leave unwritten.
        self.unfed = {n: v for n, v in needed.items() if n not in changing + constants}
        self.constants = values(constants)
        self.feeds = {n: body.inputs.get(n, -1 - at) for at, n in enumerate(changing + constants)}
        self.fetches = [body.outputs[name] for name in results]
