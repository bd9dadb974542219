"""One call of `Executor.run` on several places, several workers, or both."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from ... import settings
from ...errors import OpError, UnsupportedError, located, user_origin
from ...graph import Program
from ...ir import Instruction, Routine, nested, rewritten
from ...ops.base.randomness import next_key
from ...ops.base.rows import NeedsHost
from ...values import Ragged, Value, layout
from .. import runner
from ..checking import settled_at_end
from ..direct import Direct
from ..evaluation import Env, plain
from ..feeding import fetched, with_rows_marked
from ..scope import Scope, tensor_in
from ..shapes.history import History, Run
from ..shapes.policy import FEWEST_SAMPLES
from ..sharing import take_in_turn
from ..step import Binding, Step, padded_state
from ..tensor import Epoch, LoDTensor
from ..xla import KEEPS_BARRIERS, xla_options
from .batches import Feed, with_one_capacity
from .collectives import AXIS, KINDS, Collective, Ring
from .job import join
from .mesh import MeshStep
from .phases import Phases, differing
from .sharding import Lookup, look_up, on_shards
from .sync_norm import Synchronised
from .team import Team
from .workers import exchange


@dataclasses.dataclass
class Copies:
    """A state that differs between places. The rest hold while the Scope still has the `first`."""

    first: Value
    rest: list[Value]

    def hold(self, tensor: LoDTensor) -> bool:
        value, first = tensor.value, self.first
        if value is first or not (isinstance(value, jax.Array) and isinstance(first, jax.Array)):
            return value is first
        # Another program may only have spread it over a mesh.
        return len(value.devices()) > 1 and not first.is_deleted() and np.array_equal(value, first)


def _is_even(values: Mapping[int, Sequence[Value]]) -> bool:
    """Whether each value has one layout on all places."""
    return all(len(set(map(layout, parts))) == 1 for parts in values.values())


class ParallelStep(Step):
    """`apart` names the feeds and the state that differ between the places."""

    def __init__(
        self,
        program: Program,
        feeds: Sequence[str],
        fetches: Sequence[str],
        devices: Sequence[Any],
        team: Team,
        apart: Collection[str],
        sync_batch_norm: bool,
    ) -> None:
        super().__init__(program, feeds, fetches, devices[0])
        self.devices, self.team = devices, team
        self.routine = Routine(self._among_many(sync_batch_norm), self.routine.results)
        self.updates = self.plan.updates
        inputs = self.state | {value: name for name, value, _ in self.feeders}
        seeds = [value for value, name in inputs.items() if name in apart]
        instructions = self.routine.instructions
        self.differs = differing(instructions, seeds, self.updates) if len(devices) > 1 else set()
        self.shared_names = {name for v, name in self.state.items() if v not in self.differs}
        self.phases = Phases(
            self.routine, devices, self.state, self.updates, self.differs, team.workers > 1
        )
        wanted = self.differs.intersection(self.writes).union(dict(self.fetches).values())
        self._wanted = {value: self.phases.numbers(value) for value in wanted}
        self._wanted_numbers = list(itertools.chain(*self._wanted.values()))
        fits_a_mesh = 1 < len(devices) == len(set(devices)) and settings.tier() != "op"
        self.on_mesh: MeshStep | None = None
        if fits_a_mesh and self.phases.is_one_trace:
            # `jit` compiles this one, so it could not be tried again without the barriers.
            options = {name: v for name, v in xla_options().items() if name != KEEPS_BARRIERS}
            self.on_mesh = self.for_mesh(Mesh(np.array(devices), (AXIS,)), options)
        self._history = History()
        # For the layouts of feeds that have been tried on the mesh, whether they can run there.
        self._on_mesh: dict[Hashable, bool] = {}

    def for_mesh(self, mesh: Any, options: dict[str, Any] | None = None) -> MeshStep:
        return MeshStep(self.routine, mesh, self.updates, self.differs, self.writes, options)

    def _among_many(self, sync_batch_norm: bool) -> list[Instruction]:
        """The instructions, with collectives, shards and batch norms that involve the others."""
        places, workers = len(self.devices), self.team.workers

        def among_all(each: Instruction) -> Instruction:
            if each.op_type in KINDS:
                op = self.block.ops[each.position]
                ring = op.attrs.get("ring_id", 0)
                if ring >= 0 and places > 1 and workers > 1:
                    message = f"op {op.type} runs among workers or among places, but not both"
                    raise UnsupportedError(located(message, op.origin))
                collective = Collective.of(op, workers > 1 and ring != Ring.PLACES)
                return dataclasses.replace(each, computation=collective)
            if inner := next((i for i in nested([each]) if i.op_type in KINDS), None):
                message = f"op {inner.op_type} cannot run inside a branch or a loop"
                raise UnsupportedError(located(message, inner.origin))
            return each

        instructions = self.routine.instructions
        if places * workers > 1:
            instructions = rewritten(instructions, among_all)
        instructions, partial = on_shards(self, instructions, self.team)
        for name in (name for name, value in self.fetches if value in partial):
            message = f"{name!r} cannot be fetched: each worker has only some of its rows"
            raise UnsupportedError(located(message, user_origin()))
        sums = [Collective("sum", far) for far, n in ((False, places), (True, workers)) if n > 1]
        if not (sync_batch_norm and sums):
            return instructions
        used = [*self.routine.needed, *(value for each in instructions for value in each.writes)]
        numbers = itertools.count(max(used, default=0) + 1)
        return Synchronised(instructions, sums, numbers).instructions

    def run_on_places(
        self, scope: Scope, feeds: Sequence[Feed], copies: dict[str, Copies], as_numpy: bool
    ) -> list[list[Any]]:
        """Each fetch, on each place."""
        try:
            fed = self._converted(feeds)
            results = self._run_on_mesh(scope, fed, copies) if self.on_mesh else None
            results = self._run_in_phases(scope, fed, copies) if results is None else results
        except OpError as error:
            hints = self._with_feed_hints(error, [parts[0] for parts in fed.values()])
            raise hints from error.__cause__
        for value in self.differs.intersection(self.writes):
            name, rest = self.writes[value], [plain(each) for each in results[value][1:]]
            idle = copies[name].rest[len(rest) :] if name in copies else []
            # A fed array is the user's to change.
            rest = [each.copy() if isinstance(each, np.ndarray) else each for each in rest]
            tensor = tensor_in(scope, name)
            if isinstance(tensor.value, np.ndarray):
                tensor.value = jax.device_put(tensor.value, self.device, may_alias=False)
            copies[name] = Copies(tensor.value, rest + idle)
        return [
            [fetched(name, v, as_numpy) for v in results[value]] for name, value in self.fetches
        ]

    def _converted(self, feeds: Sequence[Feed]) -> dict[int, Sequence[Value]]:
        by_place = [
            [feeder(feed[name], device) for name, _, feeder in self.feeders]
            for feed, device in zip(feeds, self.devices)
        ]
        if any(isinstance(value, Ragged) for value in by_place[0]):
            parts = with_one_capacity(list(zip(*map(with_rows_marked, by_place))), self._history)
            return {value: each for (_, value, _), each in zip(self.feeders, parts)}
        return {value: each for (_, value, _), each in zip(self.feeders, zip(*by_place))}

    def _copies_of(
        self, tensors: Mapping[int, LoDTensor], copies: Mapping[str, Copies]
    ) -> dict[int, list[Value]]:
        """Each place's value of the state that differs. One set in the Scope reaches them all."""
        found = {}
        for value in self.differs.intersection(tensors):
            tensor, held = tensors[value], copies.get(self.state[value])
            first, rest = padded_state(tensor), held.rest if held and held.hold(tensor) else []
            found[value] = [first, *rest, *[first] * len(self.devices)][: len(self.devices)]
        return found

    def _run_on_mesh(
        self, scope: Scope, fed: Mapping[int, Sequence[Value]], copies: Mapping[str, Copies]
    ) -> dict[int, list[Value]] | None:
        """None if this run cannot be one SPMD program, or is not yet worth compiling as one."""
        assert self.on_mesh is not None
        variables = {value: scope.find_var(name) for value, name in self.state.items()}
        tensors = {v: var.tensor for v, var in variables.items() if var and not var.tensor._lod}
        arrays = sum(isinstance(t.value, np.ndarray | jax.Array) for t in tensors.values())
        if runner.observers or arrays < len(variables):
            return None
        own = self._copies_of(tensors, copies)
        if not (_is_even(fed) and _is_even(own)):
            return None
        signature: Any = tuple(layout(parts[0]) for parts in fed.values())
        if signature not in self._on_mesh:
            self._history.add(Run((), signature))
            is_sure = not self._on_mesh or settings.tier() == "whole"
            if is_sure or len(self._history.repeated(True).get(signature, ())) >= FEWEST_SAMPLES:
                self._on_mesh[signature] = True
        if not self._on_mesh.get(signature):
            return None
        try:
            results = self.on_mesh.run(scope.guard, tensors, own, fed)
        except NeedsHost:
            self._on_mesh[signature] = False
            return None
        rest = self.writes.keys() - self.on_mesh.updates.values()
        firsts = {value: results[value][0] for value in rest}
        self._store(scope, firsts, rest, Binding(0, tensors, 0, False, None))
        return results

    def _run_in_phases(
        self, scope: Scope, fed: Mapping[int, Sequence[Value]], copies: Mapping[str, Copies]
    ) -> dict[int, list[Value]]:
        binding = scope.bindings.get(self)
        if binding is None or binding.epoch != Epoch.count:
            binding = self._bind(scope)
        phases, tensors = self.phases, binding.tensors
        feeds = {n: part for v, parts in fed.items() for n, part in zip(phases.numbers(v), parts)}
        direct, given = binding.direct, list(feeds.values())
        key = next_key() if self.routine.random else None
        if direct and not runner.observers and direct.repeats(tensors, given):
            return self._by_place(
                dict(zip(self._wanted_numbers, direct.run(given, key, take_in_turn)))
            )
        env: Env = {value: padded_state(tensor) for value, tensor in tensors.items()} | feeds
        for value, parts in self._copies_of(tensors, copies).items():
            env.update(zip(phases.numbers(value), parts))
        token = tuple(layout(env[v]) for v in tensors) if binding.has_lod else binding.token
        # With uneven feeds, each mix of shapes would compile all the places again.
        if phases.as_one and _is_even(fed):
            with settled_at_end():
                stored = phases.as_one.run(env, key, token, tensors)
            whole, wanted = phases.as_one.whole, self._wanted_numbers
            is_done = len(stored) == len(self.writes) and self.differs.isdisjoint(tensors)
            if whole and is_done and Direct.suits(whole, tensors, feeds, wanted):
                binding.direct = Direct(whole, tensors, feeds, wanted)
        else:
            among_workers = functools.partial(self._among_workers, scope)
            with settled_at_end():
                stored = phases.run(env, token, tensors, among_workers)
        if len(stored) < len(self.writes):
            self._store(scope, env, self.writes.keys() - stored, binding)
        self._finish([env[value] for value in itertools.islice(stored, 1)], binding)
        return self._by_place(env)

    def _by_place(self, env: Env) -> dict[int, list[Value]]:
        return {value: [env[number] for number in held] for value, held in self._wanted.items()}

    def _among_workers(self, scope: Scope, instructions: Sequence[Instruction], env: Env) -> None:
        lookups: dict[str, list[tuple[Instruction, Value, int]]] = collections.defaultdict(list)
        collectives = []
        # In the program's order, which is the same on workers that fetch different things.
        for each in sorted(instructions, key=lambda each: each.position):
            if isinstance(each.computation, Lookup):
                numbers = map(self.phases.numbers, (*each.inputs, *each.outputs))
                pairs = dict.fromkeys(zip(*numbers))
                lookups[each.computation.table] += [(each, env[ids], out) for ids, out in pairs]
            else:
                collectives.append(each)
        for table, requests in lookups.items():
            found = look_up(tensor_in(scope, table).value, [request[:2] for request in requests])
            env.update(zip((request[2] for request in requests), found))
        if collectives:
            inputs = [env[each.inputs[0]] for each in collectives]
            results = exchange(join(self.team), collectives, inputs, self.device)
            env.update(zip((each.outputs[0] for each in collectives), results))
