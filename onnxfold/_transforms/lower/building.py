"""Pieces that several lowerings are built from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._dims import Dim, divide_exactly
from ..._graph import Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch


def cast(patch: Patch, value: Value, dtype: int) -> Value:
    if not dtype:
        raise Unknown
    return value if value.fact.dtype == dtype else patch.op.Cast(value, to=dtype)


def number_like(patch: Patch, numbers: Any, value: Value) -> Value:
    if not value.fact.dtype:
        raise Unknown
    return patch.constant(numbers, value.fact.dtype)


def unsqueeze(patch: Patch, value: Value, axes: Sequence[int]) -> Value:
    return patch.op.Unsqueeze(value, axes=axes) if axes else value


def transpose(patch: Patch, value: Value, order: Sequence[int]) -> Value:
    return value if list(order) == sorted(order) else patch.op.Transpose(value, perm=order)


def vector(patch: Patch, sizes: Sequence[int | Value]) -> Value:
    """Numbers and vectors, joined into one vector."""
    parts = [patch.ints([size]) if isinstance(size, int) else size for size in sizes]
    return patch.op.Concat(*parts, axis=0) if parts else patch.ints([])


def product_of(patch: Patch, sizes: Sequence[Value]) -> Value:
    result = sizes[0] if sizes else patch.ints([1])
    for size in sizes[1:]:
        result = patch.op.Mul(result, size)
    return result


def positions(patch: Patch, value: Value, axis: int) -> Value:
    """0, 1, 2 and so on, for each place along an axis."""
    size = value.fact.dims[axis]
    if isinstance(size, int):
        return patch.constant(np.arange(size), dtypes.INT64)
    return patch.op.Range(0, patch.op.Gather(patch.op.Shape(value), value.fact.axis(axis)), 1)


def reshape(patch: Patch, data: Value, target: Value) -> Value:
    """A Reshape in which a 0 is a size, though a plain one would copy the data's size there."""
    op, (rank,) = patch.op, integers(target.fact.shape)
    if sizes := target.fact.contents:
        doubtful = [axis for axis in range(rank) if not _is_safe(patch, data, axis, sizes[axis])]
        if not doubtful:
            return op.Reshape(data, target)
        others = [size for axis, size in enumerate(sizes) if axis != doubtful[0]]
        if all(size != -1 and patch.context.is_nonzero(size, data.fact.dims) for size in others):
            entries = [-1 if a in doubtful else op.Gather(target, [a]) for a in range(rank)]
            return op.Reshape(data, vector(patch, entries))
    if rank == 0:
        return op.Reshape(data, target)
    # Empty data is first given a 0 on every axis, so that copying a size does no harm.
    has_elements = op.Cast(op.Cast(op.Size(data), to=dtypes.BOOL), to=dtypes.INT64)
    column = op.Reshape(data, [-1] + [1] * (rank - 1))
    return op.Reshape(op.Expand(column, op.Mul(has_elements, [1] * rank)), target)


def _is_safe(patch: Patch, data: Value, axis: int, size: Dim) -> bool:
    """Whether a size is not 0, or else the one that would be copied is 0 too."""
    shape = data.fact.shape or ()
    if axis < len(shape):
        if shape[axis] == size or (size != 0 and divide_exactly(shape[axis], size) is not None):
            return True
    return patch.context.is_nonzero(size, shape)
