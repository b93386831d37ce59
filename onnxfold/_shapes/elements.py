"""Moving the symbolic elements of small tensors about, with numpy doing the indexing."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from .._dims import Dim
from .._graph import MAX_AXES, MAX_KNOWN_ELEMENTS, Array, Fact, integers, static


def as_array(fact: Fact) -> Array:
    array = np.empty(len(fact.elements), object)
    array[:] = fact.elements
    return array.reshape(integers(fact.shape))


def is_small(shape: tuple[Dim, ...] | None) -> bool:
    """Say whether the elements of a tensor of this shape are followed."""
    sizes = static(shape)
    if sizes is None or 0 in sizes:
        return False
    return math.prod(sizes) <= MAX_KNOWN_ELEMENTS and len(sizes) <= MAX_AXES


def rearranged(
    shape: Iterable[Dim], move: Callable[..., object], data: Fact, *others: Fact
) -> Fact:
    """Make a fact of this shape, whose elements are `move` of those of the given facts."""
    result = data.with_shape(shape)
    facts = (data, *others)
    if all(fact.known_elements is not None for fact in facts) and is_small(result.shape):
        moved = np.asarray(move(*map(as_array, facts)), object)
        return result._replace(known_elements=tuple(moved.flat))
    return result


def reshaped(data: Fact, shape: Iterable[Dim]) -> Fact:
    """Make a fact of this shape, with the same elements in the same order."""
    shape = tuple(shape)
    return Fact(
        data.dtype, shape, data.known_elements if data.known_elements and is_small(shape) else None
    )
