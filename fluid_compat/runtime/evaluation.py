"""Running instructions, singly or inside a trace. Every way of running starts here."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from .. import bugs
from ..errors import EOFException, FluidError, OpError, user_origin
from ..graph.inference import op_error
from ..ir import Instruction, Routine
from ..ops.base.checks import Flag, collecting, noticing
from ..ops.base.computation import Computation, Forward, Known, is_traced, on_host
from ..ops.base.gradient import Gradient, Pullback, zeros_like
from ..ops.base.randomness import derive_key
from ..ops.base.rows import NeedsHost
from ..ops.base.shapes import has_symbols
from ..values import Array, Ragged, RowUpdate, Value, is_dense
from .size_arithmetic import folded_sizes

Env = dict[int, Value]
LARGEST_FOLD = 4096


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Pinned:
    """A hashable object that passes through `jax.jit` as part of the structure."""

    held: Any


@jax.tree_util.register_static
@dataclasses.dataclass(eq=False)
class Tape:
    """What a host-driven body keeps for its gradient: the values of each time that it ran.

    If all of those were one compiled call, `swept` has them stacked instead.
    """

    runs: list[Env]
    swept: Any = None


class StoppedAt(NeedsHost):
    """Tracing could not go past the instruction at `position`."""

    def __init__(self, position: int) -> None:
        self.position = position


def computed_once(value: Value) -> Value:
    """Keep XLA from copying the work behind a value into each of its readers.

    Along a residual stream it would copy every earlier layer, and from a global norm every
    gradient, so that compiling and running take time quadratic in the depth. Images are left
    alone: this would hold them to the user's layout between convolutions.
    """
    if isinstance(value, Ragged):
        return value.with_data(computed_once(value.data))
    worth_it = isinstance(value, jax.core.Tracer) and value.ndim < 4
    return jax.lax.optimization_barrier(value) if worth_it else value


def plain(value: Value) -> Value:
    return value.as_array() if isinstance(value, Known) else value


@functools.lru_cache(maxsize=4096)
def kernel(computation: Computation, *options: tuple[str, Any]) -> Callable[..., Any]:
    """The jitted computation. Equal layers share it, and so are traced and compiled once."""

    def run(inputs: list[Value], key: Array) -> Any:
        with collecting() as flags, noticing() as noticed:
            outputs = computation(inputs, key)
        failed = [flag for flag in flags if not is_traced(flag.passed) and not flag.passed]
        if failed and any(has_symbols(np.shape(leaf)) for leaf in jax.tree.leaves(inputs)):
            # Two symbols compare as unequal, though their values may be equal.
            raise ValueError(f"a check cannot be decided yet: {failed[0].message}")
        positions = {id(value): at for at, value in enumerate(inputs)}

        def without_table(update: RowUpdate) -> Value:
            """With the position of its table among the inputs, as returning a table copies it."""
            at = positions.get(id(update.table))
            return update.applied() if at is None else dataclasses.replace(update, table=Pinned(at))

        outputs = [without_table(v) if isinstance(v, RowUpdate) else v for v in outputs]
        return outputs, (flags, noticed)

    run.__name__ = computation.name
    return jax.jit(run, compiler_options=dict(options) or None)


@contextlib.contextmanager
def blamed_on(instruction: Instruction, inputs: Sequence[Value]) -> Iterator[None]:
    """Turn whatever an op raises into an error that names it and the user's line."""
    try:
        yield
    except (NeedsHost, FluidError, EOFException):
        raise
    except Exception as error:
        computation = instruction.computation
        if computation.name == "py_func":
            raise  # it runs the user's own Python, whose traceback they need
        shown = [
            (name, getattr(value, "array", value))
            for name, value in zip(instruction.input_names, inputs)
        ]
        optional = computation.optional_positions()
        absent = [name for at, (name, v) in enumerate(shown) if v is None and at not in optional]
        reason = f"{absent[0]!r} has no value: no op that ran has written it" if absent else error
        raise op_error(instruction.op_type, instruction.origin, shown, reason) from error


def failure(flag: Flag, culprit: Any) -> OpError:
    return op_error(
        flag.source.op_type, flag.source.origin or user_origin(), [], flag.text(culprit)
    )


def specialise(instruction: Instruction, env: Env) -> Computation:
    """The computation, with whatever it must know of its inputs' values fixed."""
    if instruction.saved is None or not instruction.computation.needs_values:
        return instruction.computation
    if instruction.saved not in env:
        computation, forward = instruction.computation, instruction.forward
        if isinstance(computation, Gradient) and forward and forward.saved is not None:
            computation = dataclasses.replace(computation, of=env[forward.saved].held)
        else:
            inputs = [env[value] for value in instruction.inputs]
            with blamed_on(instruction, inputs):
                computation = computation.specialised(inputs)
        env[instruction.saved] = Pinned(computation)
    return env[instruction.saved].held


def _without_gradient(value: Value) -> Value:
    return jax.lax.stop_gradient(value) if is_traced(value) else value


def folded(computation: Computation, inputs: list[Value]) -> list[Value] | None:
    """The outputs, worked out now, if all that they depend on is known."""
    assert isinstance(computation, Forward)
    shapes, numbers = computation.positions(computation.definition.shape_only), []
    for position, value in enumerate(inputs):
        if isinstance(value, Known):
            if value.is_symbolic:
                return folded_sizes(computation, inputs)
            numbers.append(value.array)
        elif position in shapes and is_dense(value):
            if has_symbols(value.shape):
                return folded_sizes(computation, inputs)
            numbers.append(np.broadcast_to(np.zeros((), value.dtype), value.shape))
        else:
            return None
    with jax.ensure_compile_time_eval(), collecting() as flags:
        outputs = computation(numbers, None, np)
        if not all(flag.passed for flag in flags):
            return None
    small = (isinstance(v, jax.Array | np.ndarray) and v.size <= LARGEST_FOLD for v in outputs)
    return [Known(value) if fits else value for value, fits in zip(outputs, small)]


class Evaluator:
    """Runs a routine's instructions on the values in `env`, eagerly or inside a trace.

    Only an eager one may have `options` for XLA.
    """

    # The values that may stay a RowUpdate, for the caller to apply.
    deferred: Collection[int] = ()
    # The random stream that `key` itself stands for.
    first_stream = 0

    def __init__(
        self, routine: Routine, env: Env, key: Array, options: dict[str, Any] = {}
    ) -> None:
        self.routine, self.env, self.key, self._options = routine, env, key, tuple(options.items())
        self.flags: list[Flag] = []
        # Each op's bugs of Paddle's, and whether they would change its result.
        self.notices: list[tuple[str, Instruction, Array]] = []
        self._pullbacks: dict[Instruction, Pullback] = {}

    def healthy(self) -> Array:
        return functools.reduce(operator.and_, (flag.passed for flag in self.flags), np.True_)

    def key_for(self, instruction: Instruction) -> Array:
        is_random = instruction.computation.random
        return derive_key(self.key, instruction.stream - self.first_stream) if is_random else None

    def trace(self, start: int = 0, stop: int | None = None, in_body: bool = False) -> None:
        """Run instructions inside a trace. Bodies get no barriers: small loops cannot hold any."""
        routine = self.routine
        stop = len(routine.instructions) if stop is None else stop
        for position in range(start, stop):
            instruction = routine.instructions[position]
            gradient_at = routine.gradient_at.get(instruction, stop)
            try:
                if instruction.host:
                    raise NeedsHost
                self.run(
                    instruction, routine.instructions[gradient_at] if gradient_at < stop else None
                )
            except NeedsHost:
                raise StoppedAt(position) from None
            except OpError as error:
                error.position = position
                raise
            for value in instruction.outputs:
                if value in routine.junctions and not in_body:
                    self.env[value] = computed_once(self.env[value])

    def run(self, instruction: Instruction, gradient: Instruction | None = None) -> None:
        """Run it through its kernel. Naming its `gradient` lets the two share one forward pass."""
        computation = specialise(instruction, self.env)
        inputs = [self.env[value] for value in instruction.inputs]
        if computation.has_body:
            self._require_no_tape(instruction)
        if instruction.flows is not None:
            flows = instruction.flows
            inputs = [v if at in flows else _without_gradient(v) for at, v in enumerate(inputs)]
        with blamed_on(instruction, inputs):
            outputs = folded(computation, inputs) if instruction in self.routine.folds else None
            if outputs is None:
                inputs = inputs if computation.has_body else [plain(v) for v in inputs]
                outputs = self._compute(instruction, computation, inputs, gradient)
        self.env.update(zip(instruction.outputs, outputs))

    def _require_no_tape(self, instruction: Instruction) -> None:
        """A body that the host drove forwards must be driven backwards too."""
        forward = instruction.forward
        if forward and forward.saved is not None and self.env[forward.saved] is not None:
            raise NeedsHost
        assert instruction.saved is not None
        self.env[instruction.saved] = None

    def _compute(
        self,
        instruction: Instruction,
        computation: Computation,
        inputs: list[Value],
        gradient: Instruction | None,
    ) -> list[Value]:
        if instruction in self._pullbacks and gradient is None:
            assert isinstance(computation, Gradient)
            return self._pullbacks.pop(instruction)(
                [plain(v) for v in computation.split(inputs)[1]]
            )
        key = self.key_for(instruction)

        def call(values: list[Value]) -> Any:
            return kernel(computation, *self._options)(values, key)

        shared = gradient.computation if gradient else None
        if gradient and isinstance(shared, Gradient) and not shared.custom:
            outputs, (flags, noticed), self._pullbacks[gradient] = shared.linearise(call, inputs)
        else:
            outputs, (flags, noticed) = call(inputs)
        self._note(instruction, noticed)
        self.flags += [dataclasses.replace(f, source=f.source or instruction) for f in flags]
        for at, update in enumerate(outputs):
            if isinstance(update, RowUpdate):
                update = dataclasses.replace(update, table=inputs[update.table.held])
                is_deferred = instruction.outputs[at] in self.deferred
                outputs[at] = update if is_deferred else update.applied()
        return outputs

    def _note(self, instruction: Instruction, noticed: dict[str, Array]) -> None:
        self.notices += [(b, instruction, noticed[b]) for b in instruction.watched if b in noticed]

    def run_exact(self, instruction: Instruction) -> None:
        """Run it on the host's side of a split, on rows without padding."""
        computation = specialise(instruction, self.env)
        inputs = [plain(self.env[value]) for value in instruction.inputs]
        if instruction.host:
            inputs = inputs if instruction.objects else [on_host(value) for value in inputs]
            with blamed_on(instruction, inputs), noticing() as noticed:
                outputs = computation(inputs, self.key_for(instruction), np)
            self._note(instruction, noticed)
        else:
            inputs = [value.trimmed() if isinstance(value, Ragged) else value for value in inputs]
            with blamed_on(instruction, inputs):
                outputs = self._compute(instruction, computation, inputs, None)
        self.env.update(zip(instruction.outputs, outputs))

    def drive(self, instruction: Instruction, keep_tape: bool) -> None:
        """Run an op with a body that cannot be traced, with the host deciding what runs next."""
        computation: Any = instruction.computation
        inputs, key = [self.env[value] for value in instruction.inputs], self.key_for(instruction)
        assert instruction.saved is not None
        with (
            blamed_on(instruction, inputs) if not computation.effects else contextlib.nullcontext()
        ):
            if instruction.forward is None:
                tape = Tape([]) if keep_tape else None
                outputs = computation.driven(inputs, key, tape)
            elif isinstance(computation.of, Gradient):
                raise ValueError("there is no second derivative of a body that the host drives")
            else:
                primals, given = computation.split(inputs)
                tape = self.env[instruction.forward.saved or 0]
                if tape is None:
                    computation.of.driven(primals, key, tape := Tape([]))
                seeds = dict(zip(computation.seeded, map(plain, given)))
                found = computation.of.driven_gradient(primals, seeds, key, tape)
                outputs = [
                    zeros_like(plain(primals[at])) if found.get(at) is None else found[at]
                    for at in computation.wanted
                ]
        self.env.update(zip(instruction.writes, [*outputs, tape]))

    def raise_failures(self) -> None:
        """Only outside a trace."""
        flags, notices, self.flags, self.notices = self.flags, self.notices, [], []
        for bug, source, differs in notices:
            if differs:
                bugs.met(bug, source.origin)
        for flag in flags:
            if not flag.passed:
                raise failure(flag, flag.culprit)
