"""The decorators that spread a reader's work over threads or processes."""

import multiprocessing
import pickle
import queue
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from multiprocessing.connection import wait
from typing import Any

from fluid_compat.paddle.reader.prefetch import Prefetcher
from fluid_compat.systems import can_fork

Reader = Callable[[], Iterable[Any]]


def xmap_readers(
    mapper: Callable[[Any], Any],
    reader: Reader,
    process_num: int,
    buffer_size: int,
    order: bool = False,
) -> Reader:
    """Map samples in `process_num` threads. They keep their order, whatever `order` says."""
    if process_num < 1:
        raise ValueError(f"xmap_readers needs a process_num of at least 1, not {process_num}.")

    def mapped() -> Iterator[Any]:
        # Not a ThreadPoolExecutor: Python waits for its threads at exit.
        jobs: queue.SimpleQueue = queue.SimpleQueue()
        stopped = threading.Event()

        def work() -> None:
            while (job := jobs.get()) and not stopped.is_set():
                future, sample = job
                try:
                    future.set_result(mapper(sample))
                except BaseException as error:
                    future.set_exception(error)

        def submit() -> Iterator[Future]:
            for sample in reader():
                future: Future = Future()
                jobs.put((future, sample))
                yield future

        for _ in range(process_num):
            threading.Thread(target=work, name="fluid-mapper", daemon=True).start()
        try:
            with closing(Prefetcher(submit, max(buffer_size, process_num))) as futures:
                for future in futures:
                    yield future.result()
        finally:
            stopped.set()
            for _ in range(process_num):
                jobs.put(None)

    return mapped


def multiprocess_reader(
    readers: Sequence[Reader], use_pipe: bool = True, queue_size: int = 1000
) -> Reader:
    """Run each reader in a forked process and yield their samples as they arrive.

    Where there is no fork, the readers run in one thread, one after another.
    """
    if not isinstance(readers, list | tuple) or not readers:
        raise ValueError("multiprocess_reader needs a list of one or more readers.")

    if not can_fork():
        return lambda: Prefetcher(lambda: (each for read in readers for each in read()), queue_size)

    def merged() -> Iterator[Any]:
        context = multiprocessing.get_context("fork")  # Readers are mostly closures.
        processes: dict[Any, Any] = {}
        try:
            for reader in readers:
                receiver, sender = context.Pipe(duplex=False)
                arguments = (reader, sender, [receiver, *processes])
                process = context.Process(target=_send, args=arguments, daemon=True)
                with closing(sender), warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # About JAX's threads, which no child uses.
                    process.start()
                processes[receiver] = process
            with closing(Prefetcher(lambda: _receive(list(processes)), queue_size)) as samples:
                yield from samples
        finally:
            # At exit, multiprocessing has ended them itself, and can no longer be called.
            for process in () if sys.is_finalizing() else processes.values():
                process.kill()
                process.join()

    return merged


def _send(reader: Reader, sender: Any, inherited: list[Any]) -> None:
    # The parent still ends it at exit, and the reader may start processes of its own.
    multiprocessing.current_process().daemon = False
    for receiver in inherited:
        receiver.close()  # So that sending fails once the parent is gone.
    with suppress(BrokenPipeError, KeyboardInterrupt):
        try:
            for sample in reader():
                sender.send(("sample", sample))
            sender.send(("end", None))
        except Exception as error:
            trace = traceback.format_exc()
            try:
                failure = pickle.loads(pickle.dumps(error))
            except Exception:
                failure = RuntimeError(repr(error))
            failure.add_note(f"In a process of multiprocess_reader:\n{trace}")
            sender.send(("error", failure))


def _receive(receivers: list[Any]) -> Iterator[Any]:
    while receivers:
        ready: list[Any] = wait(receivers)
        for receiver in ready:
            try:
                what, value = receiver.recv()
            except (EOFError, OSError):
                message = "A process of multiprocess_reader died; was it out of memory?"
                raise RuntimeError(message) from None
            if what == "error":
                raise value
            if what == "end":
                receivers.remove(receiver)
            else:
                yield value
