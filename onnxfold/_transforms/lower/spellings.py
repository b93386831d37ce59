"""Equal ways of writing a node, for importers that match only some of them."""

from functools import partial, reduce
from typing import Any

from ..._graph import Node, Value, attribute_defaults, integers, operand, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import Proposal, lowering
from ..._shapes.ops.layout import permutation
from .low_rank import working_axis

_MAX_FACTORS = 8


@lowering("Gather", "Pad", "Slice", "Split", "Transpose")
def spell_out_axes(b: Patch, node: Node) -> Proposal:
    """Default axes, the sizes of a Split and the mode of a Pad are written out."""
    if node.op == "Slice":
        bounds = {name: operand_ints(node, name) for name in ("starts", "ends", "axes", "steps")}
        bounds["axes"] = bounds["axes"] or tuple(range(len(bounds["starts"] or ())))
        return b.Slice(node.inputs[0], **bounds)
    if node.op == "Split" and not operand(node, "split"):
        axis = working_axis(node, b.opset)
        sizes = integers(tuple(each.fact.dims[axis] for each in node.outputs))
        return b.add_many("Split", len(sizes), node.inputs[0], axis=axis, split=sizes)
    defaults: dict[str, Any] = {"mode": "constant"} if node.op == "Pad" else {"axis": 0}
    if node.op == "Transpose":
        defaults = {"perm": permutation(node)}
    return b.remake(node, *node.inputs, **(defaults | node.attributes)).outputs


@lowering("Max", "Min")
def extremes_in_pairs(b: Patch, node: Node) -> Value:
    """A Max or a Min of any number of operands is a chain of those of two."""
    return reduce(partial(b.add, node.op), node.inputs)


@lowering("Pow")
def power_as_products(b: Patch, node: Node) -> Value | None:
    """A small whole power is a chain of products."""
    x, exponent = node.inputs[0], scalar(node.inputs[1]) or 0
    if exponent not in range(2, _MAX_FACTORS + 1) or node.inputs[1].fact.rank > x.fact.rank:
        return None
    return reduce(b.Mul, [x] * int(exponent))


@lowering("MaxPool", "AveragePool", "LpPool", "LogSoftmax", "RoiAlign", "Resize")
def spell_out_defaults(b: Patch, node: Node) -> Proposal:
    """Attributes that were left to their defaults are written out."""
    defaults: dict[str, Any] = dict(attribute_defaults(node.op, b.opset))
    if kernel := node.attribute("kernel_shape"):
        defaults["strides"] = (1,) * len(kernel)
    return b.remake(node, *node.inputs, **(defaults | node.attributes)).outputs
