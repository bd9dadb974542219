"""Run a generator ahead of its consumer, in a thread that never holds up the exit."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any


class _Channel:
    """What the two threads share. The producer must not keep the `Prefetcher` itself alive."""

    def __init__(self, capacity: float) -> None:
        self.capacity = capacity
        self.items: deque[Any] = deque()
        self.changed = threading.Condition()
        self.error: BaseException | None = None
        self.finished = self.closed = False

    def produce(self, source: Callable[[], Iterable[Any]]) -> None:
        try:
            for item in source():
                with self.changed:
                    self.changed.wait_for(lambda: self.closed or len(self.items) < self.capacity)
                    if self.closed:
                        return
                    self.items.append(item)
                    self.changed.notify_all()
        except BaseException as error:
            self.error = error
        finally:
            with self.changed:
                self.finished = True
                self.changed.notify_all()

    def close(self) -> None:
        with self.changed:
            self.closed = True
            self.items.clear()
            self.changed.notify_all()


class Prefetcher:
    """An iterator over `source()` that keeps up to `capacity` items ready; 0 sets no limit.

    An exception in the source is raised here, after the items that came before it. The thread
    ends when the iterator is closed or dropped.
    """

    def __init__(self, source: Callable[[], Iterable[Any]], capacity: int) -> None:
        self._channel = channel = _Channel(capacity if capacity > 0 else float("inf"))
        self._thread = threading.Thread(
            target=channel.produce, args=(source,), name="fluid-reader", daemon=True
        )
        self._thread.start()
        weakref.finalize(self, channel.close).atexit = False

    def __iter__(self) -> "Prefetcher":
        return self

    def __next__(self) -> Any:
        channel = self._channel
        with channel.changed:
            channel.changed.wait_for(lambda: channel.items or channel.finished or channel.closed)
            if channel.items:
                channel.changed.notify_all()
                return channel.items.popleft()
            error, channel.error = channel.error, None
        if isinstance(error, StopIteration):
            raise RuntimeError("The reader raised StopIteration instead of returning.") from error
        raise error or StopIteration

    def ready(self) -> int:
        """How many items are waiting."""
        return len(self._channel.items)

    def close(self, wait: float = 0) -> None:
        """Stop, and give the source up to `wait` seconds to finish the item that it is making."""
        self._channel.close()
        self._thread.join(wait)
