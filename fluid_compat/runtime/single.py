"""One computation as a routine of its own, to be called like a function."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import jax

from ..devices import chosen_device
from ..errors import Origin
from ..ir import Instruction, Routine
from ..ops.base.computation import Computation
from ..values import Array, Value, layout
from .executable import Call
from .recent import Recent
from .runner import Runner
from .shapes.policy import Mode
from .span import Span

MOST_LAYOUTS = 4096


class Single:
    """It gets the shape policy, the compile cache and `--explain` as any routine does."""

    def __init__(
        self,
        computation: Computation,
        inputs: int,
        outputs: int,
        origin: Origin | None = None,
        mode: Mode | None = None,
    ) -> None:
        self._inputs, self._outputs = range(inputs), range(inputs, inputs + outputs)
        saved = inputs + outputs if computation.has_body else None
        wiring = tuple(self._inputs), tuple(self._outputs), computation.name, origin
        instruction = Instruction(computation, *wiring, saved=saved)
        routine = Routine([instruction], self._outputs)
        self._runner = Runner(routine, mode=mode, is_observed=False)
        self._exact: Recent[tuple[Span, Call]] = Recent(MOST_LAYOUTS)

    def __call__(self, values: Sequence[Value], key: Array) -> list[Value]:
        signature: Hashable = chosen_device(), *map(layout, values)
        with jax.enable_x64(True):
            if found := self._exact.use(signature):
                return found[1].apply(found[0], values, key)
            env = dict(zip(self._inputs, values))
            self._runner.run(env, key, signature[0])  # type: ignore[index]
        if self._runner.whole:
            self._exact.add(signature, self._runner.whole)
        return [env[value] for value in self._outputs]
