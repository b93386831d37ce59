"""Reading and writing rows by a product with zeros and ones, for runtimes that cannot index."""

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Value, behind, dtypes
from ..._graph.op_kinds import MOVING_OPS
from ..._rewrite.patch import Patch
from .as_floats import LARGEST, Floats, looked_up, minus_infinity_at
from .axes import counting, counting_type, lengths, number
from .slices import from_the_front


def one_hot(b: Patch, indices: Value, data: Value, axis: int) -> Value:
    """Give float32 with a new last axis like that of the data, which is 1 at each valid index."""
    rows, last = lengths(b, data)[axis], indices.fact.rank
    if not isinstance(rows, int) or counting_type(rows) != dtypes.FLOAT:
        column = b.unsqueeze(from_the_front(b, indices, number(b, rows)), [last])
        return b.Cast(b.Equal(column, counting(b, rows)), to=dtypes.FLOAT)
    if rows**2 <= MAX_LOWERED_ELEMENTS and _cannot_cast(b, indices):
        return looked_up(b, b.constant(np.eye(rows), dtypes.FLOAT), indices)
    column = b.unsqueeze(Floats(b).of(indices), [last])
    if b.ranges.of(indices).low >= 0:
        distances = b.Sub(column, np.arange(rows))
    else:  # a row has two indices, which are equally far from their middle
        distances = b.Sub(b.Abs(b.Sub(column, np.arange(rows) - rows / 2)), rows / 2)
    return b.Relu(b.Sub(1.0, b.Abs(distances)))


def _cannot_cast(b: Patch, indices: Value) -> bool:
    """Say whether the indices are an input's, which the runtime cannot turn into floats."""
    origin = behind(indices, MOVING_OPS)
    if origin.producer or origin.tensor:
        return False
    with b.without_folding():
        return bool(b.profile.violations(b.Cast(origin, to=dtypes.FLOAT).node))


def chosen_sum(b: Patch, choice: Value, rows: Value) -> Value:
    """Give `choice @ rows` for zeros and ones, as if the rows that are not chosen were absent.

    0 times an infinity would be NaN. So those are counted apart, and NaN as one of each sign.
    """
    dtype = rows.fact.dtype
    if b.ranges.of(rows).is_finite:
        return b.MatMul(b.cast(choice, dtype), rows)
    if not dtypes.holds_all(dtypes.FLOAT, dtype):
        b.decline("its data may hold infinities, and is wider than float32")
    rows = b.cast(rows, dtypes.FLOAT)
    half = b.Mul(rows, 0.5)
    sides = b.Less(half, LARGEST), b.Greater(half, -LARGEST)
    above, below = (b.MatMul(choice, b.Sub(1.0, b.Cast(each, to=dtypes.FLOAT))) for each in sides)
    numbers = b.MatMul(choice, b.Where(b.And(*sides), rows, 0))
    return b.cast(
        b.Add(b.Sub(numbers, minus_infinity_at(b, above)), minus_infinity_at(b, below)), dtype
    )
