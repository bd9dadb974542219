"""Sizes that are formulas in a few symbols."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import jax

# A number, or a formula as JAX writes it: "8*n0", "floordiv(n0 + 1, 2)".
Size = int | str
Symbols = Mapping[str, int]
is_symbolic = jax.export.is_symbolic_dim
# Writing one of JAX's symbolic sizes out takes longer than evaluating it.
formula_of = functools.lru_cache(maxsize=4096)(str)
_FUNCTIONS = {"floordiv": operator.floordiv, "mod": operator.mod, "max": max, "min": min}


@functools.lru_cache(maxsize=4096)
def _code(formula: str) -> Any:
    return compile(formula.replace("^", "**"), "<size>", "eval")


def evaluate(size: Any, symbols: Symbols) -> int:
    """The value of a number, a formula or one of JAX's symbolic sizes."""
    if is_symbolic(size):
        size = formula_of(size)
    return eval(_code(size), _FUNCTIONS, symbols) if isinstance(size, str) else size


def substituted(sizes: Any, symbols: Symbols) -> Any:
    """A parameter of a primitive, with a number for each symbolic size in its nested tuples."""
    if type(sizes) is tuple:
        return tuple([substituted(each, symbols) for each in sizes])
    return evaluate(sizes, symbols) if is_symbolic(sizes) else sizes


def symbolic_in(sizes: Any) -> Iterator[Any]:
    """The symbolic sizes in nested tuples."""
    if type(sizes) is tuple:
        for each in sizes:
            yield from symbolic_in(each)
    elif is_symbolic(sizes):
        yield sizes
