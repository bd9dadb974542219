"""Nests of lists, tuples and dicts, and arguments that are one number or one for each axis."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ._arguments import invalid

__all__: list[str] = []


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """`n` values of one type, from one such value or from `n` of them."""
    if isinstance(value, dtype):
        return [value] * n
    try:
        values = list(value)
        for each in values:
            dtype(each)
    except (TypeError, ValueError):
        values = None
    if values is None or len(values) != n:
        raise invalid(f"{name} must be one {dtype.__name__} or a list of {n}, not {value!r}")
    return values


def is_sequence(seq: Any) -> bool:
    """Whether this is a level of a nest: a dict, or any sequence but a string."""
    return isinstance(seq, dict | Sequence) and not isinstance(seq, str)


def _children(nest: Any) -> list[Any]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else list(nest)


def flatten(nest: Any) -> list[Any]:
    """The leaves of a nest, with those of a dict in the order of its sorted keys."""
    if not is_sequence(nest):
        return [nest]
    return [leaf for child in _children(nest) for leaf in flatten(child)]


def _packed(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(structure):
        return next(leaves)
    children = [_packed(child, leaves) for child in _children(structure)]
    if isinstance(structure, dict):
        by_key = dict(zip(sorted(structure), children))
        return type(structure)((key, by_key[key]) for key in structure)
    return (
        type(structure)(*children) if hasattr(structure, "_fields") else type(structure)(children)
    )


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """The inverse of `flatten`: a nest like `structure`, with these leaves."""
    if not is_sequence(flat_sequence):
        raise invalid(f"the leaves must be a sequence, not {flat_sequence!r:.60}", TypeError)
    if len(flatten(structure)) != len(flat_sequence):
        raise invalid(f"the nest has {len(flatten(structure))} leaves, not {len(flat_sequence)}")
    return _packed(structure, iter(flat_sequence))


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """A nest like the first, of what `func` gives for the matching leaves of all."""
    results = [func(*leaves) for leaves in zip(*map(flatten, structure))]
    return pack_sequence_as(structure[0], results)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise unless two nests branch alike and, if asked, are made of the same types."""
    differ = f"the nests differ: one has {nest1!r:.80} where the other has {nest2!r:.80}"
    if len(flatten(nest1)) != len(flatten(nest2)) or is_sequence(nest1) != is_sequence(nest2):
        raise invalid(differ)
    if not is_sequence(nest1):
        return
    if check_types and type(nest1) is not type(nest2):
        raise invalid(differ, TypeError)
    if check_types and isinstance(nest1, dict) and set(nest1) != set(nest2):
        raise invalid(differ)
    for first, second in zip(_children(nest1), _children(nest2)):
        assert_same_structure(first, second, check_types)
