"""Sizes, positions and views for lowerings, which work for dynamic shapes too."""

from collections.abc import Sequence
from math import prod
from typing import TypeAlias

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS, MAX_LOWERED_INTERMEDIATE
from ..._dims import Dim, bounds
from ..._graph import Value, dtypes, static
from ..._rewrite.patch import Patch

MAX_PARTS = 64  # of a Concat or a sum that is still cheap

Size: TypeAlias = int | Value
"""A number, or a vector of one int64."""


def lengths(b: Patch, x: Value) -> list[Size]:
    """Give the size of each axis, as a number where it is fixed."""
    dims = enumerate(x.fact.dims)
    return [size if isinstance(size, int) else b.size_of(x, axis) for axis, size in dims]


def plus(b: Patch, size: Size, more: int) -> Size:
    """Add a number to a size."""
    if isinstance(size, int):
        return size + more
    return b.Add(size, more) if more else size


def times(b: Patch, sizes: Sequence[Size]) -> Size:
    """Multiply sizes."""
    fixed = prod(size for size in sizes if isinstance(size, int))
    if not (computed := [size for size in sizes if isinstance(size, Value)]):
        return fixed
    return b.product_of(computed if fixed == 1 else [*computed, b.ints([fixed])])


def regrouped(b: Patch, x: Value, *groups: Size | Sequence[Size]) -> Value:
    """Reshape to an axis for each group, whose size is the product of the group's."""
    sizes = [group if isinstance(group, int | Value) else times(b, group) for group in groups]
    numbers = [size for size in sizes if isinstance(size, int)]
    return b.reshape(x, numbers if len(numbers) == len(sizes) else b.vector(sizes))


def number(b: Patch, size: Size, dtype: int = dtypes.INT64) -> Value:
    """Give a size as a scalar of this type."""
    return b.constant(size, dtype) if isinstance(size, int) else b.cast(b.Gather(size, 0), dtype)


def counting(b: Patch, size: Size, dtype: int = dtypes.INT64, trailing: int = 0) -> Value:
    """Give 0, 1, 2... up to a size, along an axis with `trailing` axes of size 1 behind it."""
    if isinstance(size, Value) and size.tensor:
        size = size.tensor.array().item()
    if isinstance(size, int):
        if size > MAX_LOWERED_INTERMEDIATE:
            b.decline(f"an axis is longer than {MAX_LOWERED_INTERMEDIATE:,}")
        return b.constant(np.arange(size).reshape(size, *[1] * trailing), dtype)
    return b.unsqueeze(b.cast(b.Range(0, number(b, size), 1), dtype), range(1, trailing + 1))


def counting_type(size: Dim) -> int:
    """Return float32, which every runtime has, if it can count to twice the size, or else int64."""
    fits = 2 * bounds(size)[1] <= dtypes.EXACT_RANGES[dtypes.FLOAT][1]
    return dtypes.FLOAT if fits else dtypes.INT64


def places_along(b: Patch, x: Value, axis: int, dtype: int = dtypes.INT64) -> Value:
    """Give the position of each element along an axis, in a shape that broadcasts with the data."""
    return counting(b, lengths(b, x)[axis], dtype, x.fact.rank - 1 - axis)


def moved(rank: int, axis: int, place: int) -> list[int]:
    """Return the permutation that takes one axis to another place."""
    order = [each for each in range(rank) if each != axis]
    order.insert(place, axis)
    return order


def padded(b: Patch, x: Value, axis: int, before: int, after: int, fill: float = 0) -> Value:
    """Give the data with a number added at the ends of one axis."""
    pads = np.zeros((2, x.fact.rank), np.int64)
    pads[:, axis] = before, after
    if not pads.any():
        return x
    return b.Pad(x, pads=pads.ravel().tolist(), mode="constant", value=fill or None)


def afford(b: Patch, dims: Sequence[Dim]) -> None:
    """Decline if a lowering needs too large a tensor. Warn if its size cannot be told."""
    count, is_dynamic = prod(s for s in dims if isinstance(s, int)), static(tuple(dims)) is None
    if count > MAX_LOWERED_INTERMEDIATE:
        b.decline(f"it would need a tensor of over {MAX_LOWERED_INTERMEDIATE:,} elements")
    if (is_dynamic or count > MAX_LOWERED_ELEMENTS) and not any(v.sure for v in b.violations):
        b.decline("it would cost much time, and the node may well run as it is")
    if is_dynamic:
        b.warn(
            f"A lowered {b.node.op} takes time and memory by the product of two sizes, one of them "
            "dynamic. Try it at your largest sizes."
        )
