"""The shortest way to repeat a step that was one compiled call on dense arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..values import Array, Value, is_dense, layout
from .checking import start_copying
from .executable import Call, key_for
from .places import is_on_cpu
from .sharing import Take
from .span import Span
from .tensor import LoDTensor


class Direct:
    """Goes from a Scope's `tensors` and the feeds to the call, with no table of values between."""

    def __init__(
        self,
        whole: tuple[Span, Call],
        tensors: Mapping[int, LoDTensor],
        feeds: Mapping[int, Value],
        fetches: Sequence[int],
    ) -> None:
        (self.span, self.call), self.tensors = whole, tensors
        span, wiring = self.span, self.call.wiring
        self.layouts = [layout(value) for value in feeds.values()]
        self.replaced = [tensors[span.inputs[at]] for at in self.call.replaced]
        kept = [span.inputs[at] for at in wiring.kept if at < len(span.inputs)]
        self.takes_key = len(kept) < len(wiring.kept)
        unset = LoDTensor()  # stands where a feed goes
        self.kept = [tensors.get(value, unset) for value in kept]
        self.fed = [(kept.index(value), at) for at, value in enumerate(feeds) if value in kept]
        others = [span.outputs[at] for at in wiring.others]
        self.fetched = [wiring.sources[others.index(value)] for value in fetches]
        self.is_remote = not is_on_cpu()

    @staticmethod
    def suits(
        whole: tuple[Span, Call],
        tensors: Mapping[int, LoDTensor],
        feeds: Mapping[int, Value],
        fetches: Sequence[int],
    ) -> bool:
        """Whether each input and output is one array, and the call gives all the fetches."""
        span, wiring = whole[0], whole[1].wiring
        inputs = [*feeds.values(), *(tensor.runtime_value() for tensor in tensors.values())]
        is_flat = wiring.structure.num_leaves + 1 == wiring.structure.num_nodes
        others = {span.outputs[at] for at in wiring.others}
        return is_flat and all(map(is_dense, inputs)) and others.issuperset(fetches)

    def repeats(self, tensors: Mapping[int, LoDTensor], fed: list[Value]) -> bool:
        return tensors is self.tensors and self.layouts == list(map(layout, fed))

    def run(self, fed: list[Value], key: Array, take: Take) -> list[Value]:
        kept = take(self.kept)
        for place, at in self.fed:
            kept[place] = fed[at]
        if self.takes_key:
            kept.append(key_for(self.span, key))
        leaves, status = self.call.launch(self.replaced, kept)
        results = list(map(leaves.__getitem__, self.fetched))
        if self.is_remote:
            start_copying([status, results])
        if status is not None:
            self.call.read_status(self.span, status)
        elif self.replaced and not self.fetched:
            # The call may still be reading the feeds, which the user is free to change next.
            self.replaced[0].value.block_until_ready()
        return results
