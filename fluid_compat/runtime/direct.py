"""The shortest way to repeat a step that was one compiled call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..values import Array, Value, layout
from .checking import start_copying
from .places import is_on_cpu
from .segment import Segment
from .sharing import Take
from .tensor import LoDTensor


class Direct:
    """Goes from a Scope's `tensors` and the feeds to the call, with no table of values between."""

    def __init__(
        self,
        segment: Segment,
        tensors: Mapping[int, LoDTensor],
        feeds: Mapping[int, Value],
        fetches: Sequence[int],
    ) -> None:
        wiring, self.segment, self.tensors = segment.wiring, segment, tensors
        self.layouts = [layout(value) for value in feeds.values()]
        self.donated = [tensors[value] for value in wiring.donated]
        unset = LoDTensor()  # stands where a feed goes
        self.kept = [tensors.get(value, unset) for value in wiring.kept]
        self.fed = [(wiring.kept.index(v), at) for at, v in enumerate(feeds) if v in wiring.kept]
        self.fetched = [wiring.others.index(value) for value in fetches]
        self.is_remote = not is_on_cpu()

    def repeats(self, tensors: Mapping[int, LoDTensor], fed: list[Value]) -> bool:
        return tensors is self.tensors and self.layouts == list(map(layout, fed))

    def run(self, fed: list[Value], key: Array, take: Take) -> list[Value]:
        kept = take(self.kept)
        for place, at in self.fed:
            kept[place] = fed[at]
        others, status = self.segment.call(self.donated, kept, key)
        results = list(map(others.__getitem__, self.fetched))
        if self.is_remote:
            start_copying([status, results])
        if status is not None:
            self.segment.read_status(status)
        elif self.donated and not self.fetched:
            # The call may still be reading the feeds, which the user is free to change next.
            self.donated[0].value.block_until_ready()
        return results
