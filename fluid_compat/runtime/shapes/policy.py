"""Choosing the code for each run of a span, and deciding what is worth compiling.

A run takes the cheapest compiled code that fits its sizes, or else the interpreter. From time to
time the recent runs are reviewed, and the code that would have saved most is compiled in the
background. Decisions rest on counts and estimates, never on the clock.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator

from ...primitives.padding import CannotPad
from .. import explain
from ..compiling import Compiler, Job, Target
from ..executable import Call, Executable
from ..recent import Recent
from .capacities import Capacities, row_capacities
from .history import History, Run
from .inputs import Inputs
from .pattern import Pattern
from .sizes import Sizes
from .traces import Traces

MOST_COMPILED, MOST_CALLS = 32, 512
# New code must save this share of all the time, which keeps rare sizes from being compiled.
LEAST_SAVING = 0.05
# Code is compiled once doing without it has cost as much as that will. Time in the interpreter
# counts several times over, as it leaves cores idle; most of all before a span has any code.
INTERPRETER_WEIGHT, FIRST_WEIGHT = 3, 30
# How many runs of changing sizes it takes to guess their range.
FEWEST_SAMPLES = 5
MOST_CAUTION = 3
LONGEST_REVIEW_RUNS, LONGEST_REVIEW_SECONDS = 1024, 2.0


class Mode(enum.Enum):
    # Nothing waits. Compiled code takes over whenever it is ready.
    PROMPT = enum.auto()
    # Compiled code takes over at a run that counts decide, which waits if it is not ready.
    REPEATABLE = enum.auto()
    # As REPEATABLE, but there is no interpreter: sizes that no code fits wait for theirs.
    COMPILED = enum.auto()
    # As COMPILED, and only rows are padded.
    EXACT = enum.auto()


class Policy:
    """For one span, and one kind of inputs. `is_first` says that the span has met no other kind."""

    def __init__(self, inputs: Inputs, mode: Mode, is_first: bool) -> None:
        self.inputs, self._mode, self._is_first = inputs, mode, is_first
        self._compiler = Compiler(inputs)
        self._traces, self._capacities = Traces(self._compiler), Capacities()
        self._waits = mode in (Mode.COMPILED, Mode.EXACT)
        self._history = History(inputs.are_fed, self._waits)
        self._last: tuple[Sizes, Sizes] | None = None
        # Holding its job lets other spans that compute the same find the code.
        self._compiled: Recent[Job] = Recent(MOST_COMPILED)
        # By dense sizes: the compiled code that fits them, cheapest first.
        self._calls: Recent[list[Call]] = Recent(MOST_CALLS)
        self._can_pad = True
        self._job: tuple[Job, float] | None = None
        # The run at which the next review is due, and the estimated seconds since the last one.
        self._next_review, self._spent = 2, 0.0

    def choose(self, sizes: Sizes) -> Call:
        """Raises Isolate, or what tracing these very sizes does."""
        rows, dense, history = self.inputs.rows(sizes), self.inputs.dense(sizes), self._history
        history.make_room(rows)
        if self._job is not None:
            self._take_over(*self._job)
        call = self._compiled_call(rows, dense)
        call = self._cheapest(call, dense) if call else self._on_a_miss(rows, dense)
        weight = INTERPRETER_WEIGHT if call.executable.capacity is None else 1
        history.add(Run(rows, dense, call.seconds, call.least_seconds, weight))
        self._capacities.note(dense, call.least_seconds)
        self._spent += call.seconds
        is_due = history.runs >= self._next_review or self._spent >= LONGEST_REVIEW_SECONDS
        if is_due and self._job is None:
            self._review(call, explain.cause(self.inputs, self._last, (rows, dense)))
        self._last = rows, dense
        return call

    def _compiled_call(self, rows: Sizes, dense: Sizes) -> Call | None:
        calls = self._calls.use(dense)
        if calls is None:
            fitting = filter(None, (each.call_for(dense) for each in self._compiled))
            calls = self._calls.add(dense, sorted(fitting, key=lambda call: call.seconds))
        for call in calls:
            if call.executable.holds(rows):
                self._compiled.use(call.executable)
                return call
        return None

    def _cheapest(self, compiled: Call, dense: Sizes) -> Call:
        """Sizes that are far below the capacity run sooner in the interpreter."""
        if self._waits or compiled.interpreted_seconds >= compiled.seconds:
            return compiled
        return self._traces.ready(self._history.rows, dense) or compiled

    def _on_a_miss(self, rows: Sizes, dense: Sizes) -> Call:
        why, room = explain.cause(self.inputs, self._last, (rows, dense)), self._history.rows
        exact, is_new = Target(room, Pattern.exact(dense), {}), self._last is None
        if is_new and self._mode is Mode.PROMPT:
            if (job := self._compiler.existing(exact, why)) and job.done():
                self._adopt(job)
        elif self._waits and not (self._mode is Mode.COMPILED and self._pad_now(room, dense, why)):
            self._adopt(self._compiler.start(exact, why, waits=True))
        call = self._compiled_call(rows, dense) or self._traces.symbolic(room, dense, why)
        call = call or self._traces.exact(room, dense, why)
        if is_new:
            self._traces.began_with(dense)
        return call

    def _pad_now(self, rows: Sizes, dense: Sizes, why: str) -> bool:
        """Compile padded code that serves these sizes, if there can be any."""
        call = self._traces.symbolic(rows, dense, why) if self._can_pad else None
        if call is None:
            return False
        self._capacities.note(dense, call.least_seconds)
        pattern = call.executable.pattern
        capacity = self._capacities.holding(pattern, call.wiring.work, call.symbols)
        job = self._start(Target(rows, pattern, capacity), why, waits=True)
        return job is not None and self._adopt(job).call_for(dense) is not None

    def _targets(self, latest: Call) -> Iterator[tuple[Target, float, list[Run]]]:
        """What could be compiled, the seconds of a run of it, and the recent runs that it fits."""
        history, pattern = self._history, self._traces.pattern
        if pattern and history.runs < FEWEST_SAMPLES:
            return
        # The slower the interpreter is beside compiled code, the more it costs to outgrow that.
        caution = min(max(latest.interpreted_seconds / latest.least_seconds - 2, 0.5), MOST_CAUTION)
        rooms = row_capacities(history, caution, self._capacities.stretch(pattern, caution))
        for dense, runs in history.repeated(only_frequent=bool(pattern and self._can_pad)).items():
            for rows, scale in rooms:
                yield Target(rows, Pattern.exact(dense), {}), runs[-1].least_seconds * scale, runs
        if pattern and self._can_pad and latest.executable.pattern == pattern:
            work = latest.wiring.work
            for capacity, runs in self._capacities.candidates(
                pattern, latest.wiring, history, caution
            ):
                for rows, scale in rooms:
                    yield Target(rows, pattern, capacity), work.compiled(capacity) * scale, runs

    def _review(self, latest: Call, why: str) -> None:
        history = self._history
        self._next_review = history.runs + min(1 + history.runs // 4, LONGEST_REVIEW_RUNS)
        self._spent, best, most, weighted = 0.0, None, 0.0, 0.0
        for target, seconds, runs in self._targets(latest):
            savings = [(run.seconds - seconds, run.weight) for run in runs if run.fits(target.rows)]
            savings = [(saving, weight) for saving, weight in savings if saving > 0]
            if (total := sum(saving for saving, _ in savings)) > most:
                best, most, weighted = target, total, sum(s * weight for s, weight in savings)
        if best is None or most < LEAST_SAVING * sum(run.seconds for run in history.recent):
            return
        lost = most * FIRST_WEIGHT if self._is_first and not self._compiled else weighted
        cost = latest.wiring.work.seconds_to_compile
        if lost * history.runs / len(history.recent) >= cost:
            job = self._start(best, why, waits=False)
            self._job = (job, cost) if job else None

    def _start(self, target: Target, why: str, waits: bool) -> Job | None:
        try:
            return self._compiler.start(target, why, waits)
        except CannotPad as refusal:
            explain.happened(self.inputs.span, "not padded", f"it has {refusal}")
            self._can_pad = False
            return None

    def _take_over(self, job: Job, cost: float) -> None:
        is_due = job.done() if self._mode is Mode.PROMPT else self._spent >= cost
        if is_due and not job.cancelled():
            self._job = None
            self._adopt(job)

    def _adopt(self, job: Job) -> Executable:
        executable = job.result()
        self._compiled.add(executable, job)
        self._history.rows = tuple(map(max, self._history.rows, executable.rows))
        self._capacities.compiled(executable.pattern, executable.capacity or {})
        self._calls.clear()
        self._history.restart()
        self._next_review, self._spent = 2, 0.0
        return executable
