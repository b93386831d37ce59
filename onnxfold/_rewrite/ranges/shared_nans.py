"""NaN that reaches attention's scores and its values alike.

In self-attention, a NaN in the input makes all the values of its position NaN. Even a weight of 0
passes that on, so the result for that item of the batch is NaN whatever becomes of its scores.
"""

import math
from contextlib import suppress

from ..._dims import product
from ..._graph import Node, Unknown, Value, bounded_recursion, operand_ints, reachable
from ..._graph.op_kinds import VIEW_OPS
from ..._shapes import permutation
from . import Ranges

_CUTS = ("Split", "Slice", "Gather")
_TRACKED_OPS = VIEW_OPS | {*_CUTS, "MatMul", "Transpose"}  # `_axis_before` follows their axes
# With finite operands and a finite result, these make no NaN of their own.
_CARRYING_OPS = _TRACKED_OPS | {
    *("Add", "Concat", "Div", "Mul", "Neg", "RotaryEmbedding", "Sub", "Tanh", "Where"),
}


def nan_can_matter(scores: Value, values: Value, ranges: Ranges) -> bool:
    """Say whether a score may be NaN although its item's product with `values` is not all NaN."""
    if not ranges.of(scores).may_be_nan:
        return False
    with suppress(Unknown):
        source = _projected_input(values, 0, values.fact.rank - 2)
        if scores.fact.rank == values.fact.rank and scores.fact.dims[0] == values.fact.dims[0]:
            _check_nans_come_from(source, scores, ranges)
            return False
    return True


@bounded_recursion
def _projected_input(values: Value, batch: int, position: int) -> Value:
    """Return the [batch, positions, features] input of the MatMul that gives the values."""
    if (node := values.made_by(*_TRACKED_OPS, "Add", "Mul")) is None:
        raise Unknown
    data = next((each for each in node.inputs if each.tensor is None), node.inputs[0])
    batch, position = (_axis_before(node, data, axis) for axis in (batch, position))
    if node.op != "MatMul":
        return _projected_input(data, batch, position)
    if (batch, position, data.fact.rank) != (0, 1, 3):
        raise Unknown
    return data


def _check_nans_come_from(source: Value, scores: Value, ranges: Ranges) -> None:
    """Raise Unknown unless each NaN of the scores comes from one in the same item of `source`."""

    def carriers(item: tuple[Value, int]) -> list[tuple[Value, int]]:
        if item == (source, 0):
            return []
        node = item[0].made_by(*_CARRYING_OPS)
        if node is None or _may_make_nan(node, ranges):
            raise Unknown
        inputs = (each for each in node.inputs if not each.absent and ranges.of(each).may_be_nan)
        return [(each, _axis_before(node, each, item[1])) for each in inputs]

    list(reachable([(scores, 0)], carriers))


def _may_make_nan(node: Node, ranges: Ranges) -> bool:
    operands = ranges.each(*(each for each in node.inputs if not each.absent))
    if node.op in ("Add", "Where"):  # a mask brings minus infinity
        return any(each.high == math.inf for each in operands)
    return any(each.magnitude == math.inf for each in (*operands, ranges.of(node.output)))


def _axis_before(node: Node, operand: Value, axis: int) -> int:
    """Return the operand's axis that an axis of the result runs along, index for index."""
    old, new = operand.fact.dims, node.output.fact.dims
    found = axis + len(old) - len(new)  # as in broadcasting
    if node.op == "Transpose":
        found = permutation(node)[axis]
    elif node.op in VIEW_OPS:
        same = (a for a in range(len(old)) if old[a] == new[axis])
        found = next((a for a in same if product(old[:a]) == product(new[:axis])), -1)
    elif node.op == "MatMul":
        is_rows = axis == len(new) - 2 and operand is not node.inputs[1]
        if min(each.fact.rank for each in node.inputs) < 2 or not (is_rows or axis < len(new) - 2):
            raise Unknown
    elif node.op == "RotaryEmbedding" and (axis or operand is not node.inputs[0]):
        raise Unknown
    elif node.op in (*_CUTS, "Concat"):
        found = _axis_beside_cut(node, operand, axis)
    if not 0 <= found < len(old) or old[found] != new[axis]:
        raise Unknown
    return found


def _axis_beside_cut(node: Node, operand: Value, axis: int) -> int:
    given = operand_ints(node, "axes") if node.op == "Slice" else [node.attribute("axis")]
    if not given or (node.op == "Gather" and node.inputs[1].fact.rank):
        raise Unknown
    cut = [operand.fact.axis(each) for each in given]
    found = axis + 1 if node.op == "Gather" and axis >= cut[0] else axis
    if found in cut:
        raise Unknown
    return found
