"""The capacities that are worth considering, for a span's rows and for its symbols."""

from __future__ import annotations

from collections.abc import Iterator

from ...primitives.formulas import Symbols
from ...primitives.work import Work
from ...values.buckets import SMALLEST_BUCKET, rounded_up
from .history import GROWTH, RUNGS, History, Run
from .pattern import SMALLEST, Pattern
from .sizes import Sizes

# With fewer runs than this, a tight capacity would fit them and not the next ones.
ENOUGH_RUNS = 32
MOST_TRIED = 12
# Room for all sizes at once may cost this many times the costliest run. It costs far more where
# one size grows as another shrinks, as in batches with a budget of tokens.
AFFORDABLE = 3.0
# A symbol gets all the room that it could need if that adds no more than this share to a run.
CHEAP = 0.1
# The share of a run's time that is taken to follow the number of its rows.
BY_ROWS = 0.6


def row_capacities(history: History) -> list[tuple[Sizes, float]]:
    """Capacities for all rows together, each with its cost beside that of the roomiest."""
    found, runs = [history.rows], sorted((run.rows for run in history.recent), key=sum)
    if history.rows and len(runs) >= 2 * ENOUGH_RUNS:
        for count in (len(runs) // 2, len(runs) * 7 // 8):
            most = map(max, zip(*runs[:count]))
            found.append(tuple(rounded_up(size, SMALLEST_BUCKET, RUNGS) for size in most))
    room = max(sum(history.rows), 1)
    return [(rows, 1 - BY_ROWS * (sum(history.rows) - sum(rows)) / room) for rows in {*found}]


class Capacities:
    """For the symbols of a pattern, from the range of the dense sizes so far."""

    def __init__(self) -> None:
        self._least: Sizes = ()
        self._most: Sizes = ()
        self._count, self._costliest = 0, 0.0
        self._largest_compiled: Sizes = ()

    def note(self, dense: Sizes, seconds: float) -> None:
        self._least = tuple(map(min, self._least or dense, dense))
        self._most = tuple(map(max, self._most or dense, dense))
        self._count, self._costliest = self._count + 1, max(self._costliest, seconds)

    def compiled(self, pattern: Pattern, capacity: Symbols) -> None:
        if capacity:
            sizes = pattern.at(capacity)
            self._largest_compiled = tuple(map(max, self._largest_compiled or sizes, sizes))

    def _cover(self, pattern: Pattern) -> Symbols:
        """Room for every size so far, and for those that are likely to follow."""
        found, before = {}, self._largest_compiled
        is_outgrown = any(size > room for size, room in zip(self._most, before))
        for name, at, _ in pattern.symbols:
            least, most = self._least[at], self._most[at]
            room = most + (most - least) // self._count
            room = max(room, int(before[at] * GROWTH)) if is_outgrown else room
            found[name] = rounded_up(-(-room // pattern.terms[at].factor), SMALLEST, RUNGS)
        return found

    def _is_affordable(self, work: Work, cover: Symbols) -> bool:
        return work.compiled(cover) <= AFFORDABLE * self._costliest

    def _around(self, work: Work, symbols: Symbols, cover: Symbols) -> Symbols:
        """The next rung above these values, with full room where that is cheap."""
        found = {name: min(rounded_up(n, SMALLEST), cover[name]) for name, n in symbols.items()}
        most = work.compiled(found) * (1 + CHEAP)
        for name in symbols:
            wider = found | {name: cover[name]}
            found = wider if work.compiled(wider) <= most else found
        return found

    def holding(self, pattern: Pattern, work: Work, symbols: Symbols) -> Symbols:
        """A capacity for values that must be compiled now."""
        cover = self._cover(pattern)
        return cover if self._is_affordable(work, cover) else self._around(work, symbols, cover)

    def candidates(
        self, pattern: Pattern, work: Work, history: History
    ) -> Iterator[tuple[Symbols, list[Run]]]:
        """Capacities, each with the recent runs that it holds."""
        values = {dense: pattern.solve(dense) for dense in {run.dense for run in history.recent}}
        solved = [(run, found) for run in history.recent if (found := values[run.dense])]
        capacities = [cover := self._cover(pattern)]
        if len(solved) >= ENOUGH_RUNS or not self._is_affordable(work, cover):
            capacities += [self._around(work, each, cover) for _, each in solved[-MOST_TRIED:]]
        for capacity in {tuple(each.values()): each for each in capacities}.values():
            yield capacity, [run for run, s in solved if all(s[n] <= capacity[n] for n in s)]
