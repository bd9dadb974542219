"""Before each exchange, workers agree on which operation it is, in one small all-gather.

So a worker that is out of step is named and does not hang the rest, and one worker alone can
read a sharded table or save: the others answer from wherever they wait.
"""

from __future__ import annotations

import collections
import enum
import hashlib
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import FluidError, located, user_origin
from .group import Group
from .team import Team

SLOTS = 8
# Given the ids of rows, those that this worker holds, and zeros for the others.
RowSource = Callable[[np.ndarray], Any]


class Purpose(enum.IntEnum):
    STEP, EXCHANGE, BARRIER, ROWS, SAVING, RESTING, DONE, FAILED = range(8)


DOINGS = {
    Purpose.STEP: "begins a step",
    Purpose.EXCHANGE: "is inside a step",
    Purpose.BARRIER: "waits at a barrier",
    Purpose.DONE: "has finished, or run out of data",
    Purpose.FAILED: "has failed",
}


def digest(subject: Any) -> int:
    """A number above 0 that is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(subject).encode(), digest_size=7).digest()) + 1


def capacity(count: int) -> int:
    """`count`, rounded up by at most a quarter, so that nearby sizes share compiled code."""
    unit = 1 << max(int(count).bit_length() - 3, 3)
    return max(-(-int(count) // unit), 1) * unit


class Meetings:
    """One worker's side. A call is its purpose, a subject, some numbers and its latest saves."""

    def __init__(self, team: Team, group: Group) -> None:
        self.team, self.group = team, group
        self.steps = 0
        self.sources: dict[int, RowSource] = {}
        # In an asynchronous job: what this worker does when others take a step without it.
        self.idle_step: Callable[[], None] | None = None
        self._saved: collections.deque[int] = collections.deque(maxlen=SLOTS)
        self._lock = threading.RLock()
        # Gloo connects on first use, and gives up if another worker is half a minute late.
        self._call(Purpose.BARRIER)

    def _call(self, purpose: Purpose, subject: int = 0, numbers: Sequence[int] = ()) -> np.ndarray:
        call = np.zeros(2 + 2 * SLOTS, np.int64)
        call[: 2 + len(numbers)] = purpose, subject, *numbers
        call[2 + SLOTS :][: len(self._saved)] = self._saved
        return self.group.gather(call)

    def _past_requests(self, *call: Any) -> np.ndarray:
        """Everyone's calls, once no worker is asking for rows."""
        while Purpose.ROWS in (calls := self._call(*call))[:, 0]:
            self._serve_rows(calls)
        return calls

    def _past_steps(self, purpose: Purpose, *call: Any) -> np.ndarray:
        """As `_past_requests`. In an asynchronous job, waiting workers join others' steps."""
        while True:
            calls = self._past_requests(purpose, *call)
            stepping = calls[:, 0] == Purpose.STEP
            if (
                not self.idle_step
                or Purpose.FAILED in calls[:, 0]
                or stepping.all()
                or not stepping.any()
            ):
                return calls
            if purpose != Purpose.STEP:
                self.idle_step()

    def outlast_steps(self) -> None:
        """Return once no other worker is about to take a step."""
        with self._lock:
            while Purpose.SAVING in self._past_steps(Purpose.RESTING)[:, 0]:
                pass

    def _serve_rows(self, calls: np.ndarray, ids: np.ndarray | None = None) -> np.ndarray | None:
        """Serve one of the tables that are asked for. Returns this worker's rows, if it is its."""
        asking = calls[:, 0] == Purpose.ROWS
        table = calls[asking, 1].min()
        asking &= calls[:, 1] == table
        wanted = np.full(capacity(calls[asking, 2].max()), -1, np.int64)
        if ids is not None and asking[self.team.index]:
            wanted[: len(ids)] = ids
        rows = self.group.one("scatter", self.sources[table](self.group.one("gather", wanted)))
        return rows[: len(ids)] if ids is not None and asking[self.team.index] else None

    def read_rows(self, table: str, ids: np.ndarray) -> np.ndarray:
        with self._lock:
            rows = None
            while rows is None:
                rows = self._serve_rows(self._call(Purpose.ROWS, digest(table), [len(ids)]), ids)
            return rows

    def meet(self, purpose: Purpose, subject: int = 0, numbers: Sequence[int] = ()) -> np.ndarray:
        """Wait until all workers have announced the same operation, and return their numbers."""
        with self._lock:
            calls = self._past_steps(purpose, subject, numbers)
            while Purpose.SAVING in calls[:, 0] or Purpose.RESTING in calls[:, 0]:
                calls = self._past_steps(purpose, subject, numbers)
        if (calls[:, :2] != (purpose, subject)).any():
            raise FluidError(located(self._disagreement(calls), user_origin()))
        if purpose == Purpose.STEP:
            self.steps += 1
            self._saved.clear()
        return calls[:, 2 : 2 + len(numbers)]

    def _disagreement(self, calls: np.ndarray) -> str:
        mine = calls[self.team.index]
        others = np.flatnonzero((calls[:, :2] != mine[:2]).any(1)).tolist()
        other = max(others, key=lambda worker: calls[worker, 0])
        them, me = (self.team.name_of(len(self.team.servers) + w) for w in (other, self.team.index))
        purpose = Purpose(calls[other, 0])
        if purpose == mine[0]:
            return f"{them} and {me} run different programs, or exchange tensors of other shapes"
        found = f"at step {self.steps}, {them} {DOINGS[purpose]}, but {me} {DOINGS[mine[0]]}."
        advice = " Every worker needs the same number of batches."
        return found + ("" if purpose == Purpose.FAILED else advice)

    def note_saved(self, what: Any) -> None:
        self._saved.append(digest(what))

    def first_has_saved(self, what: Any) -> bool:
        """Whether worker 0 has saved this since the last step. It waits for that to be known."""
        with self._lock:
            return digest(what) in self._past_requests(Purpose.SAVING)[0, 2 + SLOTS :]

    def leave(self, failed: bool) -> None:
        """Wait until all leave."""
        purpose = Purpose.FAILED if failed else Purpose.DONE
        with self._lock:
            while (self._past_steps(purpose)[:, 0] < Purpose.DONE).any():
                pass
