"""The same op, with its operands spelled as some runtime wants them."""

from ..._graph import Node
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering


@lowering("NonMaxSuppression")
def vector_limits(node: Node, patch: Patch) -> Proposal:
    """The limit and the thresholds of NonMaxSuppression get the shape [1]."""
    boxes, scores, *limits = node.inputs
    vectors = (patch.op.Reshape(each, [1]) if each.fact.shape == () else each for each in limits)
    return patch.remake(node, boxes, scores, *vectors).outputs
