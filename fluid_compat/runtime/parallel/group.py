"""Collectives among processes: `shard_map` over a mesh with one device of each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...values import Value, layout
from ..recent import Recent
from .collectives import AXIS, Collective, Together

# A server waits for the whole job, and a worker for another's evaluation. Deaths are found apart.
PATIENCE: dict[str, Any] = {"xla_cpu_collective_timeout_seconds": 365 * 24 * 3600}
FRAMES = "jax_traceback_in_locations_limit"
MOST_COMPILED = 1024
JOINING_SECONDS = 600


class Group:
    """These processes. `on_break` is called, and must raise, when a collective fails."""

    def __init__(
        self, processes: Sequence[int], platform: str, on_break: Callable[[Exception], Any]
    ) -> None:
        first = {device.process_index: device for device in reversed(jax.devices(platform))}
        self.mesh = Mesh(np.array([first[process] for process in processes]), (AXIS,))
        self.device = first[jax.process_index("cpu")]
        self.sharding = NamedSharding(self.mesh, PartitionSpec(AXIS))
        self._options = PATIENCE if platform == "cpu" else None
        self._on_break = on_break
        self._compiled: Recent[Any] = Recent(MOST_COMPILED)

    def _joined(self, part: jax.Array) -> jax.Array:
        shape = (self.mesh.size * part.shape[0], *part.shape[1:])
        return jax.make_array_from_single_device_arrays(shape, self.sharding, [part])

    def _compile(self, function: Together, values: list[Value]) -> Any:
        spec = self.sharding.spec
        mapped = jax.shard_map(
            function, mesh=self.mesh, in_specs=spec, out_specs=spec, check_vma=False
        )
        # Processes get here by different calls. With those in the code, JAX 0.12 never pairs them.
        outer = getattr(jax.config, FRAMES)
        jax.config.update(FRAMES, 0)
        try:
            return jax.jit(mapped).lower(values).compile(self._options)
        finally:
            jax.config.update(FRAMES, outer)

    def run(self, collectives: Sequence[Collective], values: Sequence[Value]) -> list[Value]:
        """This process's result of each collective. All must give values of the same shapes."""
        function = Together(tuple(collectives))
        with jax.enable_x64(True):
            joined = jax.tree.map(self._joined, jax.device_put(list(values), self.device))
            key = function, layout(joined)
            compiled = self._compiled.use(key) or self._compiled.add(
                key, self._compile(function, joined)
            )
            try:
                results = jax.block_until_ready(compiled(joined))
            except (ValueError, jax.errors.JaxRuntimeError) as error:
                self._on_break(error)
        return jax.tree.map(lambda result: result.addressable_data(0), results)

    def one(self, kind: str, value: np.ndarray) -> np.ndarray:
        """One collective of host values. A broadcast comes from the first process."""
        return np.asarray(self.run([Collective(kind)], [value])[0])

    def gather(self, value: np.ndarray) -> np.ndarray:
        """Every process's value, stacked."""
        return self.one("gather", value[None])
