"""The shapes of results, for tracers, whose extents may be symbols.

As in the bindings, any operands give some shape, and the operator itself names a wrong one.
"""

from typing import Any, TypeAlias

Shape: TypeAlias = tuple[Any, ...]


def broadcast(first: Shape, second: Shape) -> Shape:
    rank = max(len(first), len(second))
    first, second = ((1,) * (rank - len(shape)) + tuple(shape) for shape in (first, second))
    return tuple(b if a == 1 else a for a, b in zip(first, second, strict=True))


def product(a: Shape, b: Shape) -> Shape:
    columns = b[-1:] if len(b) > 1 else ()
    return (*broadcast(a[:-2], b[:-2]), *a[-2:-1], *columns)


def projected(x: Shape, weight: Shape) -> Shape:
    return (*x[:-1], *weight[:1])


def attended(q: Shape, v: Shape) -> Shape:
    return (*q[:-1], *v[-1:])


def pooled(x: Shape, starts: Shape) -> Shape:
    return (*(max(edges - 1, 0) for edges in starts[:1]), *x[-1:])
