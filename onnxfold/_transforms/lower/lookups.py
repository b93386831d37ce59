"""For runtimes whose only use for an integer is to look up a row of a constant matrix."""

from math import prod

import numpy as np

from ..._graph import Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering
from ..._shapes import Assumption
from .building import cast
from .float_masks import COMPARISONS, MOVING_OPS, Floats
from .low_rank import sizes_of, viewed, working_axis

_TABLE_SIZE = 2**16
_MAX_ROWS = 4096


@lowering("Cast")
def cast_by_table(node: Node, patch: Patch) -> Value | None:
    """An integer input becomes a float by being looked up in a table."""
    (x,) = node.inputs
    if x.producer or node.output.fact.dtype != dtypes.FLOAT or _expects_negatives(node.output):
        return None
    if x.fact.dtype not in (dtypes.INT32, dtypes.INT64):
        return None
    patch.context.assumptions.add(Assumption.SMALL_INTEGERS)
    vocabularies = (user.inputs[0].tensor for user in x.users if user.op == "Gather")
    size = max([_TABLE_SIZE, *(table.shape[0] for table in vocabularies if table)])
    return _looked_up(patch, patch.constant(np.arange(size), dtypes.FLOAT), x)


@lowering("Gather")
def look_up_by_matmul(node: Node, patch: Patch) -> Value | None:
    """Rows of a small table, at computed positions, are its product with one-hot vectors."""
    op, (table, indices) = patch.op, node.inputs
    rows, *rest = table.constant.shape
    if rows > _MAX_ROWS or len(rest) != 1 or working_axis(node, patch.opset):
        return None
    if not indices.made_by("Add", "Cast", "CumSum", "Mul", "Sub"):
        return None
    if table.fact.dtype == dtypes.STRING or not np.isfinite(table.constant.array()).all():
        return None
    patch.context.assumptions.add(Assumption.SMALL_INTEGERS)
    column = op.Unsqueeze(Floats(patch).of(indices), axes=[indices.fact.rank])
    one_hot = op.Relu(op.Sub(1.0, op.Abs(op.Sub(column, np.arange(rows)))))
    return op.MatMul(cast(patch, one_hot, table.fact.dtype), table)


@lowering("Gather")
def look_up_rows(node: Node, patch: Patch) -> Value | None:
    """A lookup in a constant table has a matrix for the table, and one for the indices."""
    table, indices = node.inputs
    if table.tensor is None or working_axis(node, patch.opset):
        return None
    return _looked_up(patch, table, indices)


@lowering("Gather")
def bound_indices(node: Node, patch: Patch) -> Value:
    """Indices are clipped to their valid range, for a converter that tries the model on noise."""
    table, indices = node.inputs
    size = sizes_of(table)[working_axis(node, patch.opset)]
    return patch.remake(node, table, patch.op.Clip(indices, -size, size - 1)).output


def _looked_up(patch: Patch, table: Value, indices: Value) -> Value:
    (rows, *rest), front = sizes_of(table), indices.fact.dims
    if indices.fact.rank != 2:
        indices = viewed(patch, indices, [1, prod(sizes_of(indices))])
    found = patch.op.Gather(viewed(patch, table, [rows, prod(rest)]), indices)
    if len(front) == 2 and len(rest) == 1:
        return found
    return viewed(patch, found, [*integers(front), *rest])


def _expects_negatives(value: Value) -> bool:
    """Whether the model holds the numbers against a negative one, as it would a label of -1."""
    for user in value.users:
        if user.op in (*COMPARISONS, "Sub"):
            if any((scalar(each) or 0) < 0 for each in user.inputs):
                return True
        elif user.op in (*MOVING_OPS, "Concat") and _expects_negatives(user.output):
            return True
    return False
