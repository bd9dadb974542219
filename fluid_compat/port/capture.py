"""A script's model, taken at its first run."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..paddle.fluid import executor
from ..paddle.fluid.compiler import CompiledProgram
from .examples import Feed, from_tensor
from .model import Model, model_of


@dataclasses.dataclass
class Captured(BaseException):
    """Ends the script. It is no Exception, so that the script's own handlers let it pass."""

    model: Model
    feed: Feed


@contextlib.contextmanager
def first_run(fetches: Sequence[str]) -> Iterator[None]:
    """Raise `Captured` from the first run that is fed and fetches. Earlier ones go ahead."""

    def watched(given: executor.Request) -> Any:
        program, feed, names = given.program, given.feed, list(fetches)
        if not names and given.fetch_list is not None:
            executor._split_fetches(given.fetch_list, names, [])
        feed = feed[0] if isinstance(feed, list | tuple) and feed else feed
        if names and (feed is None or isinstance(feed, Mapping)):
            program = program._program if isinstance(program, CompiledProgram) else program
            program = executor._checked(program, feed)
            feed = executor._with_read_batches(program, feed or {})
            if fed := [name for name in feed if program.global_block().has_var(name)]:
                # In the order that the script declares them, whichever way it writes its feed.
                fed.sort(key=list(program.global_block().vars).index)
                model = model_of(program, fed, names, given.scope)
                raise Captured(model, {name: from_tensor(feed[name]) for name in fed})
        return given.run()

    outer, executor.hook = executor.hook, watched
    try:
        yield
    finally:
        executor.hook = outer
