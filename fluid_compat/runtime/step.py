"""One call of `Executor.run`: from a Scope and feeds to new state and fetches."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from .. import bugs
from ..devices import chosen_device
from ..errors import FeedError, OpError, located, suggestion, user_origin, warn_once
from ..graph import Parameter, Program
from ..ir import Plan
from ..ops.base.randomness import next_key
from ..values import Ragged, Value, layout
from . import cuda, forked
from .checking import settled_at_end, start_copying
from .control import CONTROL_FLOW
from .direct import Direct
from .evaluation import Env, plain
from .feeding import Feeder, fetched, mismatch, with_rows_marked
from .folding import Folded, FoldedWeights, chains_in
from .memory import prefer_huge_pages
from .places import CUDAPlace, Place, device_of, is_forked
from .recent import Recent
from .runner import Runner, observers
from .scope import Scope, tensor_in
from .sharing import Loan, Take, in_turn, take_in_turn, value_of
from .tensor import Epoch, LoDTensor

MOST_STEPS = 64


@dataclasses.dataclass
class Binding:
    """The tensors of one Scope that a step reads, and a number that stands for their layout."""

    epoch: int
    tensors: dict[int, LoDTensor]
    token: int
    has_lod: bool
    folded: FoldedWeights | None
    direct: Direct | None = None


class Step:
    """A program, prepared for one set of feed names and fetches on one device."""

    def __init__(
        self, program: Program, feeds: Sequence[str], fetches: Sequence[str], device: Any
    ) -> None:
        self.plan = plan = Plan(program, feeds, fetches, CONTROL_FLOW, checks_reads=True)
        self.block, self.device, self.fed, variables = plan.block, device, feeds, plan.block.vars
        self.on_first_device = device == jax.local_devices()[0]
        self.feeders = [(n, value, Feeder(variables[n], device)) for n, value in plan.feeds.items()]
        self.fetches, self._fetch_names = list(zip(fetches, plan.fetches)), tuple(fetches)
        self.state, self.writes, self.routine = plan.state, plan.writes, plan.with_host_work()
        self.runner = Runner(self.routine, plan.state, plan.updates)
        self.folded = self._folded()
        self._tokens: dict[Hashable, int] = {}
        for name in sorted(set(feeds) - variables.keys()):
            near = suggestion(name, [other for other, var in variables.items() if var.is_data])
            warn_once(f"the program has no input {name!r}, so that feed is unused.{near}")

    def _folded(self) -> Folded | None:
        """Only for a saved inference model: other programs' weights may change at every step."""
        saved = any(op.type == "feed" for op in self.block.ops) and not self.writes
        if not saved or self.device.platform != "cpu" or self.runner.is_op_by_op:
            return None
        chains = chains_in(self.routine, self.state, self.plan.lowering.numbers)
        return Folded(self.routine, self.state, chains) if chains else None

    def _missing(self, names: list[str]) -> FeedError:
        variables = self.block.vars
        unknown = [name for name in names if name not in variables]
        unfed = [name for name in names if name in variables and not variables[name].persistable]
        if unknown:
            message = f"the program has no variable {unknown[0]!r}."
            return FeedError(located(message + suggestion(unknown[0], variables), user_origin()))
        first = variables[(unfed or names)[0]]
        others = len(unfed or names) - 1
        more = f" (and {others} more)" if others else ""
        if unfed and (first.is_data or first.op is None):
            message = (
                f"feed {first.name!r}{more} is missing: the program needs "
                f"{first.spec.dtype}{list(first.shape)}, and the feed has {sorted(self.fed)}"
            )
        elif unfed:
            message = f"{first.name!r}{more} has no value: op {first.op.type} gives it none here"  # type: ignore[union-attr]
        else:
            kind = "parameter" if isinstance(first, Parameter) else "variable"
            message = (
                f"{kind} {first.name!r}{more} has no value in this Scope. First run the start-up "
                "program, exe.run(fluid.default_startup_program()), or load a checkpoint."
            )
        declared = f"\n  It is declared at {first.origin}" if first.origin else ""
        return FeedError(located(message, user_origin()) + declared)

    def _bind(self, scope: Scope) -> Binding:
        tensors, missing = {}, []
        for value, name in self.state.items():
            found = scope.find_var(name)
            tensor = found.tensor if found else LoDTensor()
            if tensor.value is None and value not in self.plan.optional:
                missing.append(name)
            elif isinstance(tensor.value, np.ndarray | jax.Array):
                tensor.value = _on_device(tensor, self.device)
            tensors[value], tensor.watched = tensor, True
        if missing:
            raise self._missing(missing)
        layouts = tuple(layout(tensor.runtime_value()) for tensor in tensors.values())
        token = self._tokens.setdefault(layouts, len(self._tokens))
        has_lod = any(tensor._lod for tensor in tensors.values())
        folded = FoldedWeights(self.folded, tensors, self.device) if self.folded else None
        scope.bindings[self] = binding = Binding(Epoch.count, tensors, token, has_lod, folded)
        return binding

    def run(self, scope: Scope, feed: Mapping[str, Any], as_numpy: bool) -> list[Any]:
        if self.writes:
            return in_turn(scope.guard, self._run, scope, feed, as_numpy, take_in_turn)
        with Loan(scope.guard) as loan:
            return self._run(scope, feed, as_numpy, loan.take)

    def _run(self, scope: Scope, feed: Mapping[str, Any], as_numpy: bool, take: Take) -> list[Any]:
        fed = []
        try:
            for name, _, feeder in self.feeders:
                fed.append(feeder(feed[name]))
            given = with_rows_marked(fed) if len(fed) > 1 and Ragged in map(type, fed) else fed
            binding = scope.bindings.get(self)
            if binding is None or binding.epoch != Epoch.count:
                with scope.guard.gate, scope.guard.swap:
                    binding = self._bind(scope)
            runner, tensors, direct = self.runner, binding.tensors, binding.direct
            if binding.folded and not observers:
                with scope.guard.gate, scope.guard.swap:
                    if folded := binding.folded.current():
                        runner, tensors = binding.folded.folded.runner, folded
            key = next_key() if self.routine.random else None
            if direct and not observers and direct.repeats(tensors, given):
                results = direct.run(given, key, take)
            else:
                results = self._through(runner, tensors, given, key, scope, binding, take)
        except OpError as error:
            raise self._with_feed_hints(error, fed) from error.__cause__
        return list(map(fetched, self._fetch_names, results, itertools.repeat(as_numpy)))

    def _through(
        self,
        runner: Runner,
        tensors: dict[int, LoDTensor],
        fed: list[Value],
        key: Any,
        scope: Scope,
        binding: Binding,
        take: Take,
    ) -> list[Value]:
        feeds = {value: given for (_, value, _), given in zip(self.feeders, fed)}
        env, wanted = dict(feeds), [value for _, value in self.fetches]
        read = padded_state if binding.has_lod else value_of
        env.update(zip(tensors, take(tensors.values(), read)))
        # State with a LoD is padded anew at each step, perhaps to another capacity.
        token = tuple(layout(env[v]) for v in tensors) if binding.has_lod else binding.token
        with settled_at_end():
            stored = runner.run(env, key, token, tensors)
            start_copying([env[value] for value in wanted])
        if len(stored) < len(self.writes):
            self._store(scope, env, self.writes.keys() - stored, binding)
        elif runner.whole and Direct.suits(runner.whole, tensors, feeds, wanted):
            binding.direct = Direct(runner.whole, tensors, feeds, wanted)
        self._finish([env[value] for value in itertools.islice(stored, 1)], binding)
        return [env[value] for value in wanted]

    def _finish(self, updated: list[Value], binding: Binding) -> None:
        """`updated` has one of the values that the step has replaced in place, if there are any."""
        if updated and isinstance(updated[0], np.ndarray):
            # The interpreter leaves NumPy arrays, which other steps must move to their device.
            binding.epoch += 1
            Epoch.count += 1
        elif not self.fetches:
            # The call may still be reading the feeds, which the user is free to change next.
            jax.block_until_ready(updated)

    def _store(self, scope: Scope, env: Env, values: set[int], binding: Binding) -> None:
        # An op may hand an array on as it is. Two names must not share one: it will be donated.
        holders = {id(tensor.value): tensor for tensor in binding.tensors.values()}
        changes = []
        for value in sorted(values):
            name, result = self.writes[value], plain(env[value])
            tensor = tensor_in(scope, name)
            shared = holders.setdefault(id(result), tensor) is not tensor or name in self.fed
            if shared and isinstance(result, np.ndarray | jax.Array):
                result = result.copy()
            if result is not None:
                changes.append((tensor, jax.block_until_ready(result)))
        scope.guard.store(changes)

    def _with_feed_hints(self, error: OpError, fed: list[Value]) -> OpError:
        reasons = ((name, mismatch(f.var, v)) for (name, _, f), v in zip(self.feeders, fed))
        hints = [f"Note: feed {name!r} {reason}" for name, reason in reasons if reason]
        return OpError("\n".join([str(error), *hints[:3]])) if hints else error


def padded_state(tensor: LoDTensor) -> Value:
    value = tensor.runtime_value()
    return value.padded() if isinstance(value, Ragged) else value


def _on_device(tensor: LoDTensor, device: Any) -> Any:
    value = tensor.value
    if isinstance(value, jax.Array) and value.devices() == {device}:
        return value
    Epoch.count += tensor.watched  # a step on another device may hold it
    placed = jax.device_put(value, device, may_alias=False)
    prefer_huge_pages(placed)
    return placed


def run_program(
    program: Program,
    scope: Scope,
    place: Place,
    feed: Mapping[str, Any],
    fetches: Sequence[str],
    as_numpy: bool = True,
) -> list[Any]:
    """Run a program once. Its preparation is kept until the program is next edited."""
    if is_forked():
        return forked.run_program(program, scope, place, feed, fetches, as_numpy)
    # A Place hashes slowly.
    identity = (tuple(feed), tuple(fetches), type(place), place._id, cuda.is_deterministic)
    steps = program.derived.get(Step) or program.derived.setdefault(Step, Recent(MOST_STEPS))
    step = steps.use(identity)
    if step is None:
        device = device_of(place)
        with jax.default_device(device), bugs.on_cuda(isinstance(place, CUDAPlace)):
            step = steps.add(identity, Step(program, *identity[:2], device))
    with jax.enable_x64(True):
        if step.on_first_device and chosen_device() is None:
            return step.run(scope, feed, as_numpy)
        with jax.default_device(step.device):
            return step.run(scope, feed, as_numpy)
