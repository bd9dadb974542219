"""`paddle.batch`."""

from collections.abc import Iterator
from typing import Any

from fluid_compat.errors import located, user_origin
from fluid_compat.paddle.reader.decorator import Reader, groups

__all__ = ["batch"]


def checked_reader(reader: Any) -> Reader:
    """The reader. Anything else fails only when read, since scripts pass None for unused data."""
    if callable(reader):
        return reader
    message = (
        f"a reader is a function that returns an iterator, not a {type(reader).__name__}. "
        "Pass `reader`, not `reader()`."
    )
    error = TypeError(located(message, user_origin()))

    def fail() -> Iterator[Any]:
        raise error

    return fail


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Reader:
    """Group a reader's samples into lists; `drop_last` leaves out a short last one."""
    size, reader = int(batch_size), checked_reader(reader)
    if size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}.")

    def batches() -> Iterator[list[Any]]:
        return (group for group in groups(reader(), size) if len(group) == size or not drop_last)

    return batches
