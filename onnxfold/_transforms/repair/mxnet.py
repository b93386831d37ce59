"""Two habits of MXNet's exporter that no runtime follows."""

from ..._graph import Node, Value, integers, schema
from ..._rewrite.patch import Patch
from ..._rewrite.rules import rule


def says_not_spatial(node: Node, opset: int) -> bool:
    """From opset 9, which has no such attribute, any value of it makes the node malformed."""
    if node.op_type != "BatchNormalization" or node.domain:
        return False
    return node.attribute("spatial") in ((0,) if opset < 9 else (0, 1))


@rule("BatchNormalization", "::BatchNormalization")
def read_as_spatial(b: Patch, node: Node) -> list[Value] | None:
    """A BatchNormalization with one parameter for each channel is spatial, whatever it says."""
    found = schema("BatchNormalization", b.opset)
    if found is None or node.attributes.keys() - {"spatial", *found.attributes}:
        return None
    if [value.fact.rank for value in node.inputs[1:]] != [1] * 4:
        return None
    return b.remake(node, *node.inputs, op="BatchNormalization", spatial=None).outputs


def has_vector_slope(node: Node, opset: int) -> bool:
    if node.op != "PRelu":
        return False
    slope = node.inputs[1].fact
    return len(slope.shape or ()) == 1 and slope.size != 1


@rule("PRelu")
def align_slope(b: Patch, node: Node) -> Value | None:
    """A slope that fits the channels, and not the last axis, is one for each channel."""
    data, slope = node.inputs
    if data.fact.rank < 3:
        return None
    channels, last, count = integers((data.fact.dims[1], data.fact.dims[-1], *slope.fact.dims))
    if count != channels or count == last:
        return None
    aligned = b.Unsqueeze(slope, axes=range(1, data.fact.rank - 1))
    return b.remake(node, data, aligned).output
