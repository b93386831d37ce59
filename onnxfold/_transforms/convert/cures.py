"""Lowerings for the ops whose meaning changed, to forms that both opsets read alike."""

import numpy as np

from ..._dims import bounds
from ..._graph import Node, Value
from ..._graph.op_kinds import SOFTMAX_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import reduced_axes
from ..lower.building import reshape
from ..lower.indexing import from_the_front


@lowering(*SOFTMAX_OPS)
def softmax_on_last_axis(node: Node, patch: Patch) -> Value:
    """Softmax and its kin work on the last axis, which every opset reads alike."""
    op, x = patch.op, node.inputs[0]
    if patch.opset < 13:
        rows = patch.add(node.op, op.Flatten(x, axis=node.attribute("axis", 1)), axis=1)
        return (
            op.Reshape(rows, op.Shape(x))
            if x.fact.shape is None
            else reshape(patch, rows, op.Shape(x))
        )
    order, axis = list(range(x.fact.rank)), x.fact.axis(node.attribute("axis", -1))
    order[axis], order[-1] = order[-1], order[axis]
    swapped = patch.add(node.op, op.Transpose(x, perm=order), axis=len(order) - 1)
    return op.Transpose(swapped, perm=order)


@lowering("Resize")
def shrink_and_then_grow(node: Node, patch: Patch) -> Value | None:
    """Opset 10's nearest Resize rounds by the direction, so each direction gets its own."""
    if patch.opset != 10 or node.attribute("mode") != "nearest":
        return None
    op, (x, scales) = patch.op, node.inputs
    shrunk = patch.remake(node, x, op.Min(scales, 1)).output
    if _lengthens_an_axis(node):
        return op.Resize(shrunk, op.Max(scales, 1), **node.attributes)
    # onnxruntime skips a Resize that changes no size, such as 3 times 1.25. So the axes that
    # shrank are doubled in the same step, and then halved.
    factors = op.Where(op.Less(scales, 1), 2.0, 1.0)
    grown = op.Resize(shrunk, op.Max(op.Max(scales, factors), 1), **node.attributes)
    return op.Resize(grown, op.Min(op.Reciprocal(factors), 1), **node.attributes)


def _lengthens_an_axis(resize: Node) -> bool:
    """Whether that is sure, unless the data is empty."""
    x, scales = resize.inputs
    if scales.tensor is None or x.fact.shape is None:
        return False
    least = np.array([max(bounds(size)[0], 1) for size in x.fact.shape], np.float32)
    return any(
        scale * size >= size + 1 for scale, size in zip(scales.tensor.array(), least, strict=False)
    )


@lowering("Gather", "ScatterElements")
def count_indices_from_the_front(node: Node, patch: Patch) -> Value:
    """A constant negative index has the size of its axis added."""
    x, indices = node.inputs[:2]
    wrapped = from_the_front(patch, indices, x, x.fact.axis(node.attribute("axis")))
    return patch.remake(node, x, wrapped, *node.inputs[2:]).output


@lowering("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceLogSumExp")
def reduce_no_axes(node: Node, patch: Patch) -> Value | None:
    """A reduction over no axes changes nothing."""
    return None if reduced_axes(node) else node.inputs[0]
