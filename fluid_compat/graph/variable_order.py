"""The order in which Paddle lists the variables of a `clone(for_test=True)`.

It is that of a C++ hash table after six copies. It looks random but is the same on every run, so
scripts that number a test program's parameters, or draw a random value for each, depend on it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item")

_COPIES = 6
# The table's bucket counts. It moves on to the next just before it would fill the last.
_BUCKETS = (11, 23, 47, 97, 199, 409, 823, 1741, 3739, 7517, 15173, 30727, 62233, 126271)
_SEED, _FACTOR, _MASK = 0xC70F6907, 0xC6A4A7935BD1E995, (1 << 64) - 1


def _murmur(data: bytes) -> int:
    """MurmurHash64A, which is C++'s hash of a string on Linux."""

    def mixed(value: int) -> int:
        return (value ^ value >> 47) * _FACTOR & _MASK

    state = _SEED ^ len(data) * _FACTOR & _MASK
    for start in range(0, len(data), 8):
        word = int.from_bytes(data[start : start + 8], "little")
        is_whole = start + 8 <= len(data)
        state = (state ^ (mixed(word * _FACTOR & _MASK) if is_whole else word)) * _FACTOR & _MASK
    state = mixed(state)
    return state ^ state >> 47


def _laid_out(names: Iterable[str], hashes: Mapping[str, int], count: int) -> list[str]:
    """A new name goes to the front of its bucket, and a new bucket to the front of the table."""
    buckets: dict[int, list[str]] = {}
    for name in names:
        buckets.setdefault(hashes[name] % count, []).append(name)
    return [name for bucket in buckets.values() for name in bucket][::-1]


def _copied(names: list[str], hashes: Mapping[str, int]) -> list[str]:
    table: list[str] = []
    for count in _BUCKETS:
        table = _laid_out(table + names[len(table) : count - 1], hashes, count)
        if len(table) == len(names):
            return table
    return names


def in_test_clone_order(variables: Mapping[str, Item]) -> dict[str, Item]:
    """A block's variables, given in the order of their creation, as its test clone lists them."""
    names, hashes = list(variables), {name: _murmur(name.encode()) for name in variables}
    for _ in range(_COPIES):
        names = _copied(names, hashes)
    return {name: variables[name] for name in names}
