"""The lowerings that only TVM needs."""

import numpy as np

from ..._dims import bounds
from ..._graph import Node, Value, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering

LEAST_SCORE = -1  # TVM selects only boxes that score more
_MAX_BOXES = 2**16


@lowering("Resize")
def drop_empty_operands(b: Patch, node: Node) -> Proposal:
    """The empty `roi` and `scales` of a Resize are left out."""
    data, *rest = node.inputs
    given = (Value.omitted() if each.fact.size == 0 else each for each in rest)
    return b.remake(node, data, *given).output if b.opset >= 13 else None


@lowering("NonMaxSuppression")
def spell_out_score_threshold(b: Patch, node: Node) -> Value | None:
    """NonMaxSuppression gets a score threshold that every score is proved to pass."""
    if len(node.inputs) != 4 or b.ranges.of(node.inputs[1]).low <= LEAST_SCORE:
        return None
    return b.remake(node, *node.inputs, b.constant_like([LEAST_SCORE], node.inputs[1])).output


@lowering("NonMaxSuppression")
def recount_boxes(b: Patch, node: Node) -> Value | None:
    """What NonMaxSuppression selects is filled up to its bound, and found again by NonZero."""
    most = int(bounds(node.output.fact.dims[0])[1])
    if node.input(2) is None or most > _MAX_BOXES:
        return None
    if node.graph and node.graph.owner:
        return None  # the If around it is lowered first, and must still find it
    boxes, scores, limit, *thresholds = node.inputs
    fewer = b.ints([min(most, *integers(limit.fact.known_elements))])
    selected = b.remake(node, boxes, scores, fewer, *thresholds).output
    filled = b.Concat(b.Gather(selected, [0, 1, 2], axis=1), np.full((most, 3), -1), axis=0)
    rows = b.Slice(filled, starts=[0], ends=[most], axes=[0])
    found = b.NonZero(b.Greater(b.Gather(rows, 0, axis=1), -1))
    return b.Gather(rows, b.Squeeze(found, axes=[0]))
