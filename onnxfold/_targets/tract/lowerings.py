"""The lowerings that only tract needs."""

from ..._graph import Node
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering


@lowering("NonMaxSuppression")
def vector_limits(b: Patch, node: Node) -> Proposal:
    """The limit and the thresholds of NonMaxSuppression get the shape [1]."""
    boxes, scores, *limits = node.inputs
    vectors = (b.Reshape(each, [1]) if each.fact.shape == () else each for each in limits)
    return b.remake(node, boxes, scores, *vectors).outputs
