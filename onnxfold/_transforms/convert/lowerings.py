"""Lowerings for the ops whose meaning changed, to forms that both opsets read alike."""

import numpy as np

from ..._dims import bounds
from ..._graph import Node, Value, softmax_axes
from ..._graph.op_kinds import SOFTMAX_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import reduced_axes
from ..lower.slices import from_the_front


@lowering(*SOFTMAX_OPS)
def softmax_on_last_axis(b: Patch, node: Node) -> Value:
    """Softmax, LogSoftmax and Hardmax work on the last axis, which every opset reads alike."""
    x = node.inputs[0]
    axis = softmax_axes(node, b.opset)[0]
    if b.opset < 13:
        rows = b.add(node.op, b.Flatten(x, axis=axis), axis=1)
        return b.reshape(rows, b.Shape(x))
    order = list(range(x.fact.rank))
    order[axis], order[-1] = order[-1], order[axis]
    swapped = b.add(node.op, b.Transpose(x, perm=order), axis=len(order) - 1)
    return b.Transpose(swapped, perm=order)


@lowering("Resize")
def shrink_and_then_grow(b: Patch, node: Node) -> Value | None:
    """Opset 10's nearest Resize rounds by the direction, so each direction gets its own."""
    if b.opset != 10 or node.attribute("mode") != "nearest":
        return None
    x, scales = node.inputs
    shrunk = b.remake(node, x, b.Min(scales, 1)).output
    if _lengthens_an_axis(node):
        return b.Resize(shrunk, b.Max(scales, 1), **node.attributes)
    # onnxruntime skips a Resize that changes no size, such as 3 times 1.25. So the axes that
    # shrank are doubled in the same step, and then halved.
    factors = b.Where(b.Less(scales, 1), 2.0, 1.0)
    grown = b.Resize(shrunk, b.Max(b.Max(scales, factors), 1), **node.attributes)
    return b.Resize(grown, b.Min(b.Reciprocal(factors), 1), **node.attributes)


def _lengthens_an_axis(resize: Node) -> bool:
    """Say whether some axis is sure to get longer, unless the data is empty."""
    x, scales = resize.inputs
    if scales.tensor is None or x.fact.shape is None:
        return False
    least = np.array([max(bounds(size)[0], 1) for size in x.fact.shape], np.float32)
    return any(
        scale * size >= size + 1 for scale, size in zip(scales.tensor.array(), least, strict=False)
    )


@lowering("Gather", "ScatterElements")
def count_indices_from_the_front(b: Patch, node: Node) -> Value:
    """A constant negative index has the size of its axis added."""
    x, indices = node.inputs[:2]
    size = b.Gather(b.Shape(x), x.fact.axis(node.attribute("axis")))
    return b.remake(node, x, from_the_front(b, indices, size), *node.inputs[2:]).output


@lowering("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceLogSumExp")
def reduce_no_axes(b: Patch, node: Node) -> Value | None:
    """A reduction over no axes changes nothing."""
    return None if reduced_axes(node) else node.inputs[0]
