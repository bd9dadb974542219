"""A whole step as one SPMD program over a mesh, with a device for each place."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from ...ir import Routine
from ...ops.base.checks import Flag
from ...ops.base.randomness import derive_key, next_key
from ...ops.base.rows import NeedsHost
from ...ops.base.settings import paddle_numerics
from ...values import Array, RowUpdate, Value, layout
from ..evaluation import Env, Evaluator, Pinned, failure, plain
from ..sharing import Guard
from ..tensor import Epoch, LoDTensor
from ..tracing import status_of
from .collectives import AXIS

SAME, APART = PartitionSpec(), PartitionSpec(AXIS)


class OnMesh(Evaluator):
    """A check that fails on one device stops the update on all."""

    def healthy(self) -> Array:
        if not self.flags:
            return np.True_
        return jax.lax.pmin(jnp.asarray(super().healthy(), np.int32), AXIS) > 0


class MeshStep:
    """`differs` is the values that differ between devices, and `writes` those that go to a Scope.

    `function` takes the state that it replaces, the other shared values, the state that differs
    (the devices' copies end to end), the feeds (stacked) and a key. It returns the same kinds.
    """

    def __init__(
        self,
        routine: Routine,
        mesh: Any,
        updates: Mapping[int, int],
        differs: Collection[int],
        writes: Collection[int],
        options: dict[str, Any] | None,
    ) -> None:
        self.routine, self.mesh, self.differs, self.writes = routine, mesh, differs, writes
        self.updates = {old: new for old, new in updates.items() if old not in differs}
        specs = SAME, SAME, APART, APART
        mapped = jax.shard_map(
            self._on_device,
            mesh=mesh,
            in_specs=(*specs, SAME),
            out_specs=(*specs, APART, SAME),
            check_vma=False,
        )
        self.function = jax.jit(mapped, donate_argnums=0, compiler_options=options)
        self._same, self._apart = NamedSharding(mesh, SAME), NamedSharding(mesh, APART)

    def _on_device(self, old: Env, shared: Env, own: Env, feeds: Env, key: Array) -> Any:
        env = old | shared | own | jax.tree.map(lambda stacked: stacked[0], feeds)
        key = None if key is None else derive_key(key, jax.lax.axis_index(AXIS))
        evaluator = OnMesh(self.routine, env, key)
        evaluator.deferred = {
            new for new in self.updates.values() if new not in self.routine.last_use
        }
        evaluator.trace()
        results = {value: plain(env[value]) for value in self.routine.results}
        healthy, new = evaluator.healthy(), {}
        for before, after in self.updates.items():
            value = results.pop(after)
            is_safe = not evaluator.flags
            if isinstance(value, RowUpdate):
                value, is_safe = value.applied(healthy), is_safe or value.table is old[before]
            if layout(value) != layout(old[before]):
                raise NeedsHost
            new[before] = value if is_safe else jnp.where(healthy, value, old[before])
        apart = {value: results.pop(value) for value in list(results) if value in self.differs}
        copies = {value: apart.pop(value) for value in self.writes if value in apart}
        if not all(isinstance(value, jax.Array | np.ndarray) for value in copies.values()):
            raise NeedsHost
        stacked = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], apart)
        status = status_of(evaluator.flags)[None] if evaluator.flags else None
        checks = Pinned(tuple((flag.message, flag.source) for flag in evaluator.flags))
        return new, results, copies, stacked, status, checks

    def _replicated(self, tensor: LoDTensor) -> Array:
        sharding = getattr(tensor.value, "sharding", None)
        if sharding is not self._same and sharding != self._same:
            tensor.value = jax.device_put(tensor.value, self._same, may_alias=False)
            Epoch.count += 1
        return tensor.value

    def _end_to_end(self, copies: Sequence[Array]) -> Array:
        parts = jax.device_put(list(copies), list(self.mesh.devices))
        shape = (len(parts) * len(parts[0]), *parts[0].shape[1:])
        return jax.make_array_from_single_device_arrays(shape, self._apart, parts)

    def _stack(self, *parts: Array) -> Array:
        if all(isinstance(part, jax.Array) for part in parts):  # a reader has sent them ahead
            return self._end_to_end([part[None] for part in parts])
        return np.stack([np.asarray(part) for part in parts])

    def run(
        self,
        guard: Guard,
        tensors: Mapping[int, LoDTensor],
        copies: Mapping[int, Sequence[Array]],
        feeds: Mapping[int, Sequence[Value]],
    ) -> dict[int, list[Value]]:
        """Each result on each device. The shared state's updates go straight to `tensors`."""
        shared = {v: self._replicated(t) for v, t in tensors.items() if v not in copies}
        shared |= {v: parts[0] for v, parts in feeds.items() if v not in self.differs}
        shared = {value: array for value, array in shared.items() if value not in self.updates}
        own = {value: self._end_to_end(parts) for value, parts in copies.items()}
        fed = {v: jax.tree.map(self._stack, *p) for v, p in feeds.items() if v in self.differs}
        key = next_key() if self.routine.random else None

        def step(old: list[Array]) -> Any:
            new, *rest = self.function(dict(zip(self.updates, old)), shared, own, fed, key)
            return [new[value] for value in self.updates], *rest

        with paddle_numerics():
            donated = [tensors[value] for value in self.updates]
            new, same, own, stacked, status, checks = guard.replace(donated, step)
        same.update(zip(self.updates.values(), new))
        for number, culprit, _ in () if status is None else np.asarray(status).tolist():
            if number:
                raise failure(Flag(False, culprit, *checks.held[number - 1]), culprit)
        places = range(self.mesh.size)
        results = {value: [result] * len(places) for value, result in same.items()}
        for value, array in own.items():
            by_device = {shard.device: shard.data for shard in array.addressable_shards}
            results[value] = [by_device[device] for device in self.mesh.devices]
        for value, result in jax.device_get(stacked).items():
            results[value] = [jax.tree.map(lambda x, at=at: x[at], result) for at in places]
        return results
