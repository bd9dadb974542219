"""`paddle.batch`."""

from collections.abc import Iterator
from typing import Any

from fluid_compat.paddle.reader.decorator import Reader, groups

__all__ = ["batch"]


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Reader:
    """Group a reader's samples into lists; `drop_last` leaves out a short last one."""
    size = int(batch_size)
    if size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
    if not callable(reader):
        raise TypeError(
            f"`batch` needs a function that returns samples, not a {type(reader).__name__}. "
            "Pass `reader`, not `reader()`."
        )

    def batches() -> Iterator[list[Any]]:
        return (group for group in groups(reader(), size) if len(group) == size or not drop_last)

    return batches
