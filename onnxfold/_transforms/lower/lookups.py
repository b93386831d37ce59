"""For runtimes whose only use for an integer is to look up a row of a constant matrix."""

from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .as_floats import Floats
from .integer_tables import looked_up
from .low_rank import sizes_of, working_axis


@lowering("Gather")
def look_up_by_matmul(b: Patch, node: Node) -> Value | None:
    """Rows of a small table, at computed positions, are its product with one-hot vectors."""
    table, indices = node.inputs
    rows, *rest = table.constant.shape
    if len(rest) != 1 or working_axis(node, b.opset):
        return None
    if rows * prod(sizes_of(indices)) > MAX_LOWERED_ELEMENTS:
        return None
    if not indices.made_by("Add", "Cast", "Clip", "CumSum", "Max", "Min", "Mul", "Sub", "Where"):
        return None
    if table.fact.dtype not in dtypes.FLOATS or not b.ranges.of(table).is_finite:
        return None
    column = b.Unsqueeze(Floats(b).of(indices), axes=[indices.fact.rank])
    if b.ranges.of(indices).low >= 0:
        distances = b.Sub(column, np.arange(rows))
    else:  # a row has two indices, which are equally far from their middle
        distances = b.Sub(b.Abs(b.Sub(column, np.arange(rows) - rows / 2)), rows / 2)
    one_hot = b.Relu(b.Sub(1.0, b.Abs(distances)))
    return b.MatMul(b.cast(one_hot, table.fact.dtype), table)


@lowering("Gather")
def look_up_rows(b: Patch, node: Node) -> Value | None:
    """A lookup in a constant table has a matrix for the table, and one for the indices."""
    table, indices = node.inputs
    if table.tensor is None or working_axis(node, b.opset):
        return None
    return looked_up(b, table, indices)
