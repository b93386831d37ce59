"""For runtimes whose only use for an integer is to look up a row of a constant matrix."""

from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .as_floats import Floats
from .building import cast
from .integer_tables import looked_up, rows_indexed
from .low_rank import sizes_of, working_axis


@lowering("Cast")
def cast_by_table(node: Node, patch: Patch) -> Value | None:
    """An integer input that is also an index becomes a float by being looked up in a table."""
    (x,) = node.inputs
    if x.producer or node.output.fact.dtype != dtypes.FLOAT:
        return None
    rows = rows_indexed(x, node.graph)
    if rows is None or 2 * rows > MAX_LOWERED_ELEMENTS:
        return None
    numbers = np.roll(np.arange(-rows, rows), rows)  # a negative index counts from the end
    return looked_up(patch, patch.constant(numbers, dtypes.FLOAT), x)


@lowering("Gather")
def look_up_by_matmul(node: Node, patch: Patch) -> Value | None:
    """Rows of a small table, at computed positions, are its product with one-hot vectors."""
    op, (table, indices) = patch.op, node.inputs
    rows, *rest = table.constant.shape
    if len(rest) != 1 or working_axis(node, patch.opset):
        return None
    if rows * prod(sizes_of(indices)) > MAX_LOWERED_ELEMENTS:
        return None
    if not indices.made_by("Add", "Cast", "Clip", "CumSum", "Max", "Min", "Mul", "Sub", "Where"):
        return None
    if table.fact.dtype not in dtypes.FLOATS or not patch.ranges.of(table).is_finite:
        return None
    column = op.Unsqueeze(Floats(patch).of(indices), axes=[indices.fact.rank])
    if patch.ranges.of(indices).low >= 0:
        distances = op.Sub(column, np.arange(rows))
    else:  # a row has two indices, which are equally far from their middle
        distances = op.Sub(op.Abs(op.Sub(column, np.arange(rows) - rows / 2)), rows / 2)
    one_hot = op.Relu(op.Sub(1.0, op.Abs(distances)))
    return op.MatMul(cast(patch, one_hot, table.fact.dtype), table)


@lowering("Gather")
def look_up_rows(node: Node, patch: Patch) -> Value | None:
    """A lookup in a constant table has a matrix for the table, and one for the indices."""
    table, indices = node.inputs
    if table.tensor is None or working_axis(node, patch.opset):
        return None
    return looked_up(patch, table, indices)


@lowering("Gather")
def bound_indices(node: Node, patch: Patch) -> Value:
    """Indices are clipped to their valid range, for a converter that tries the model on noise."""
    table, indices = node.inputs
    size = sizes_of(table)[working_axis(node, patch.opset)]
    return patch.remake(node, table, patch.op.Clip(indices, -size, size - 1)).output
