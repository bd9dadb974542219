"""Inputs that differ only in the sizes of dense arrays, and the padded segments that they share."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ...values import Array, is_dense, layout
from ...values.buckets import rounded_up
from .. import disk_cache, explain
from ..compiling import Candidate
from ..evaluation import Env
from ..recent import Recent
from ..routine import nested
from ..segment import Segment
from ..span import Span
from ..tensor import LoDTensor
from .sizes import SMALLEST, Size, Symbols, common_pattern, evaluate, solve
from .template import SIZES, Shapes, Template, shape_at

# Two shapes are often all there are: a batch, and the last one.
SHAPES_BEFORE_PADDING = 3
SMALLEST_CAPACITY = 4
MOST_CAPACITIES = 32
# The share of a step that masks are taken to cost.
MASKING = 0.05
# What the padding holds does not matter, but zeros are never slow to compute with.
blank = np.zeros


def kinship(span: Span, env: Env) -> Hashable:
    """What the inputs of one family have in common."""
    values = (env[value] for value in span.varying)
    return tuple((v.ndim, v.dtype) if is_dense(v) else layout(v) for v in values)


@dataclasses.dataclass
class Padded:
    """A padded segment, set up for one set of true sizes. `tighter` would suit them better."""

    segment: Segment
    sizes: np.ndarray
    inputs: Mapping[int, tuple[int, ...]]
    outputs: Mapping[int, tuple[int, ...]]
    waste: float
    tighter: Candidate | None = None

    def run(self, env: Env, key: Array, tensors: Mapping[int, LoDTensor]) -> None:
        # In NumPy, because JAX would compile each pad and each slice for each shape.
        given = {value: env[value] for value in self.inputs}
        for value, array in given.items():
            env[value] = blank(self.inputs[value], array.dtype)
            env[value][tuple(map(slice, array.shape))] = array
        env[SIZES] = self.sizes
        self.segment.run(env, key, tensors)
        env.update(given)
        for value, shape in self.outputs.items():
            env[value] = np.ascontiguousarray(np.asarray(env[value])[tuple(map(slice, shape))])

    def ran(self, seconds: float) -> float:
        """Returns how much of that time the padding took."""
        if self.tighter is not None:
            self.tighter.lost += seconds * self.waste
        return seconds * (self.waste + MASKING)


class Family:
    def __init__(self, span: Span, updates: Mapping[int, int]) -> None:
        self.span, self.updates = span, updates
        self.samples: list[tuple[int, ...]] = []
        self.pattern: tuple[Size, ...] = ()
        self.template: Template | None = None
        self.compiled: Recent[Any] = Recent(MOST_CAPACITIES)
        self.candidates: Recent[Candidate] = Recent(MOST_CAPACITIES**2)
        self.refused = False

    def _dense(self, env: Env) -> dict[int, Array]:
        return {value: env[value] for value in self.span.varying if is_dense(env[value])}

    def _sizes(self, env: Env) -> tuple[int, ...]:
        return tuple(size for array in self._dense(env).values() for size in array.shape)

    def note(self, env: Env) -> None:
        """Widen the pattern, if these shapes need it."""
        sizes = self._sizes(env)
        if self.refused or 0 in sizes or sizes in self.samples:
            return
        if not self.pattern or solve(self.pattern, sizes) is None:
            samples = [*self.samples, sizes]
            pattern = common_pattern(samples) if len(samples) >= SHAPES_BEFORE_PADDING else ()
            if not pattern or pattern != self.pattern:
                self.samples, self.pattern, self.template = samples, pattern, None
                self.compiled.clear()
                self.candidates.clear()

    def _shapes(self, env: Env) -> Shapes:
        sizes = iter(self.pattern)
        shapes = {v: tuple(next(sizes) for _ in a.shape) for v, a in self._dense(env).items()}
        return {v: shape for v, shape in shapes.items() if str in map(type, shape)}

    def padded(self, env: Env, key: Array, why: str, last: Padded | None = None) -> Padded | None:
        """A way to run these inputs, if padding serves them. `last` is their last one."""
        if last is not None and last.tighter is None:
            return last
        symbols = None if self.refused else solve(self.pattern, self._sizes(env))
        if symbols is None:
            return None
        try:
            capacity, tighter = self._choose(symbols, env, key, why)
        except Exception as error:
            # The same work on exact shapes either succeeds, or raises what the user should see.
            self.refused = True
            explain.happened(self.span, "not padded", str(error).strip().partition("\n")[0])
            return None
        return self._set_up(symbols, capacity, tighter, env)

    def _choose(
        self, symbols: Symbols, env: Env, key: Array, why: str
    ) -> tuple[tuple[int, ...], Candidate | None]:
        """The tightest compiled capacity that holds these sizes, and a tighter one that waits."""
        wanted, compiled = _capacity_for(symbols), self.compiled
        if not compiled:
            # The sizes seen so far will come again, so one compilation should hold them too.
            seen = (solve(self.pattern, sample) for sample in self.samples)
            holding = (c for each in seen if each and _holds(c := _capacity_for(each), wanted))
            wanted = max(holding, key=math.prod, default=wanted)
        best = min((each for each in compiled if _holds(each, wanted)), key=math.prod, default=None)
        # Tighter ones leave half of the table free, or they would push out those that hold all.
        if best and (best == wanted or len(compiled) >= MOST_CAPACITIES // 2):
            return best, None
        capacity = dict(zip(symbols, wanted))
        lower = functools.partial(self._lower, capacity, env, key)
        found = self.candidates.pop(wanted, None) or self._candidate(capacity, env, why)
        if isinstance(found, Candidate):
            segment = found.once_earned(lower) if best else found.compiled(*lower())
            if best and segment is None:
                return best, self.candidates.add(wanted, found)
            found = segment
        compiled.add(wanted, found)
        return wanted, None

    def _candidate(self, capacity: Symbols, env: Env, why: str) -> Any:
        shapes, span = self._shapes(env), self.span
        layouts = [
            (shapes[v], env[v].dtype) if v in shapes else layout(env[v]) for v in span.inputs
        ]
        entry = disk_cache.entry_for(span, [*layouts, tuple(capacity.items())], self.updates)
        room = list(shape_at(next(iter(shapes.values())), capacity))
        candidate = Candidate(span, entry, why, f" for shapes up to {room}")
        return candidate.from_disk() or candidate

    def _lower(self, capacity: Symbols, env: Env, key: Array) -> Any:
        if self.template is None:
            # A symbol compares unequal to every number, which someone's own op may not expect.
            if any(
                each.computation.fingerprint() is None for each in nested(self.span.instructions)
            ):
                raise ValueError("it holds an op of your own")
            self.template = Template(self.span, self._shapes(env), env, key)
        return self.template.lower(capacity, env, key, self.updates)

    def _set_up(
        self, symbols: Symbols, sizes: tuple[int, ...], tighter: Candidate | None, env: Env
    ) -> Padded | None:
        segment: Any = self.compiled.use(sizes)
        capacity, wiring = dict(zip(symbols, sizes)), segment.wiring
        lengths = ((evaluate(n, symbols), evaluate(n, capacity)) for n in wiring.lengths)
        if not all(SMALLEST <= true <= room for true, room in lengths):
            return None
        return Padded(
            segment,
            np.array([evaluate(formula, symbols) for formula in wiring.formulas], np.int64),
            {value: shape_at(shape, capacity) for value, shape in self._shapes(env).items()},
            {value: shape_at(shape, symbols) for value, shape in wiring.trimmed.items()},
            1 - math.prod(symbols.values()) / math.prod(sizes),
            tighter,
        )


def _capacity_for(symbols: Symbols) -> tuple[int, ...]:
    return tuple(rounded_up(size, SMALLEST_CAPACITY) for size in symbols.values())


def _holds(capacity: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return all(room >= size for room, size in zip(capacity, other))
