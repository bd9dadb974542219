"""What several lists of sizes have in common, written with as few symbols as will do."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from ...primitives.formulas import Symbols
from .sizes import Sizes

# An op may treat a size of 1 differently, by broadcasting or dropping it.
SMALLEST = 2
# Paddle writes an open end of a slice as ten million, which must lie beyond any size.
LARGEST = 2**22
# The usual total stride of a convolutional net, whose windows fit only in an image this large.
STRIDE = 32


# A symbol, plus a number.
Part = tuple[str, int]


class Term(NamedTuple):
    """A factor times the product of some parts. A fixed size has none."""

    factor: int
    parts: tuple[Part, ...] = ()

    def at(self, values: Any) -> Any:
        size = self.factor
        for name, offset in self.parts:
            size = size * (values[name] + offset)
        return size


class Anchor(NamedTuple):
    """A symbol, the position of the size that it is read off, and its least value."""

    name: str
    position: int
    least: int


class Pattern(NamedTuple):
    """A term for each size, and an anchor for each symbol."""

    terms: tuple[Term, ...]
    anchors: tuple[Anchor, ...] = ()

    @classmethod
    def exact(cls, sizes: Sizes) -> Pattern:
        return cls(tuple(Term(size) for size in sizes))

    def at(self, symbols: Any) -> tuple[Any, ...]:
        return tuple([term.at(symbols) for term in self.terms])

    def solve(self, sizes: Sizes) -> Symbols | None:
        """The symbols' values that make the pattern these sizes, if there are any."""
        values = {name: sizes[at] // self.terms[at].factor for name, at, _ in self.anchors}
        in_range = all(least <= values[name] <= LARGEST for name, _, least in self.anchors)
        return values if in_range and self.at(values) == sizes else None

    def symbolic(self) -> tuple[Any, ...]:
        """The sizes, in JAX's symbols."""
        return self.at(_jax_symbols(tuple((name, least) for name, _, least in self.anchors)))


@functools.lru_cache(maxsize=256)
def _jax_symbols(bounds: tuple[tuple[str, int], ...]) -> dict[str, Any]:
    """Kept, since JAX reuses an op's trace only for the very same symbols."""
    limits = [
        f"{name} {limit}" for name, least in bounds for limit in (f">= {least}", f"<= {LARGEST}")
    ]
    scope = jax.export.SymbolicScope(limits)
    return {name: jax.export.symbolic_shape(name, scope=scope)[0] for name, _ in bounds}


def _in_terms_of(column: Sizes, known: dict[Part, Sizes]) -> Term | None:
    """A multiple of one known part or of two, as are the labels of [batch, length] words.

    Or else a symbol plus a number, as are the offsets of some sequences. That becomes known too.
    """
    for count in (1, 2):
        for parts in itertools.combinations_with_replacement(known, count):
            products = [math.prod(sizes) for sizes in zip(*map(known.__getitem__, parts))]
            factor = column[0] // products[0]
            if column == tuple(factor * each for each in products):
                return Term(factor, parts)
    for (name, offset), sizes in known.items():
        if len(gaps := {size - other for size, other in zip(column, sizes)}) == 1:
            known[part := (name, offset + gaps.pop())] = column
            return Term(1, (part,))
    return None


def common_pattern(samples: Sequence[Sizes], spatial: Sequence[bool], narrow: bool) -> Pattern:
    """`spatial` marks the sizes that may be an image's.

    A `narrow` pattern assumes all that the samples allow: that later sizes are no smaller, and have
    the same power of two as a factor. More ops can be traced so, and fewer sizes fit.
    """
    columns = list(zip(*samples))
    known: dict[Part, Sizes] = {}
    terms: dict[Sizes, Term] = {}
    anchors: list[Anchor] = []
    for column in sorted(set(columns)):
        term = Term(column[0]) if len(set(column)) == 1 else _in_terms_of(column, known)
        if term is None:
            is_image = any(mark for mark, other in zip(spatial, columns) if other == column)
            factor = math.gcd(*column, 4 * STRIDE if narrow else STRIDE)
            factor = factor if narrow or (is_image and factor == STRIDE) else 1
            least = min(column) if narrow else min(*column, STRIDE if is_image else SMALLEST)
            name = f"size{len(anchors)}"
            known[name, 0] = tuple(size // factor for size in column)
            term = Term(factor, ((name, 0),))
            anchors.append(Anchor(name, columns.index(column), least // factor))
        terms[column] = term
    return Pattern(tuple(terms[column] for column in columns), tuple(anchors))
