"""The same op, with its operands spelled as some runtime wants them."""

from typing import Any

import numpy as np

from ..._dims import bounds
from ..._graph import Node, Value, attribute_defaults, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering

_MAX_BOXES = 2**16


@lowering("NonMaxSuppression")
def vector_limits(b: Patch, node: Node) -> Proposal:
    """The limit and the thresholds of NonMaxSuppression get the shape [1]."""
    boxes, scores, *limits = node.inputs
    vectors = (b.Reshape(each, [1]) if each.fact.shape == () else each for each in limits)
    return b.remake(node, boxes, scores, *vectors).outputs


@lowering("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min")
def scalar_operand(b: Patch, node: Node) -> Proposal:
    """An operand of one element, which adds no axes to the result, becomes a scalar."""
    first, *rest = node.inputs
    if first.fact.size != 1 or first.fact.rank > max((each.fact.rank for each in rest), default=0):
        return None
    return b.remake(node, b.Reshape(first, []), *rest).output


@lowering("Resize")
def drop_empty_operands(b: Patch, node: Node) -> Proposal:
    """The empty `roi` and `scales` of a Resize are left out."""
    data, *rest = node.inputs
    given = (Value.omitted() if each.fact.size == 0 else each for each in rest)
    return b.remake(node, data, *given).output if b.opset >= 13 else None


@lowering("MaxPool", "AveragePool", "LpPool", "LogSoftmax", "RoiAlign", "Resize")
def spell_out_defaults(b: Patch, node: Node) -> Proposal:
    """Attributes that were left to their defaults are written out."""
    defaults: dict[str, Any] = dict(attribute_defaults(node.op, b.opset))
    if kernel := node.attribute("kernel_shape"):
        defaults["strides"] = (1,) * len(kernel)
    return b.remake(node, *node.inputs, **(defaults | node.attributes)).outputs


@lowering("GRU", "LSTM", "RNN")
def spell_out_outputs(b: Patch, node: Node) -> Proposal:
    """A recurrent layer is given all its outputs, read or not."""
    return b.add_many(node.op, 3 if node.op == "LSTM" else 2, *node.inputs, **node.attributes)


@lowering("Erf")
def mirror_erf(b: Patch, node: Node) -> Value:
    """`Erf(x)` is `-Erf(-x)`, in which a runtime does not find a Gelu to approximate."""
    return b.Neg(b.Erf(b.Neg(node.inputs[0])))


@lowering("Reshape")
def reshape_like_source(b: Patch, node: Node) -> Value | None:
    """A Reshape that undoes the one before an InstanceNormalization reads its input's Shape."""
    norm = node.inputs[0].made_by("InstanceNormalization")
    grouping = norm and norm.inputs[0].made_by("Reshape")
    if not grouping or grouping.inputs[0].fact.dims != node.output.fact.dims:
        return None
    with b.without_folding():
        shape = b.Shape(grouping.inputs[0])
    return b.reshape(node.inputs[0], shape)


@lowering("NonMaxSuppression")
def recount_boxes(b: Patch, node: Node) -> Value | None:
    """What NonMaxSuppression selects is filled up to its bound, and found again by NonZero."""
    most = int(bounds(node.output.fact.dims[0])[1])
    if node.input(2) is None or most > _MAX_BOXES:
        return None
    if node.graph and node.graph.owner:
        return None  # the If around it is cured first, and must still find it
    boxes, scores, limit, *thresholds = node.inputs
    fewer = b.ints([min(most, *integers(limit.fact.known_elements))])
    selected = b.remake(node, boxes, scores, fewer, *thresholds).output
    filled = b.Concat(b.Gather(selected, [0, 1, 2], axis=1), np.full((most, 3), -1), axis=0)
    rows = b.Slice(filled, starts=[0], ends=[most], axes=[0])
    found = b.NonZero(b.Greater(b.Gather(rows, 0, axis=1), -1))
    return b.Gather(rows, b.Squeeze(found, axes=[0]))
