"""Lowerings that write a default out, or leave it out, for an importer that takes only one form."""

from typing import Any

from ..._graph import Node, Value, attribute_defaults, integers, operand, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, Proposal, lowering
from ..._shapes.ops.layout import permutation
from .low_rank import working_axis


@lowering(ANY_OP)
def respell_default(b: Patch, node: Node) -> list[Value] | None:
    """An attribute at its default is written out, or left out, as the runtime needs it."""
    if not node.is_standard or node.subgraphs:
        return None
    for name, default in attribute_defaults(node.op, b.opset).items():
        if node.attribute(name, default) == default:
            other_way: dict[str, Any] = {name: None if name in node.attributes else default}
            twin = b.remake(node, *node.inputs, **other_way)
            if set(b.profile.violations(twin)) < set(b.violations):
                return twin.outputs
    return None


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


@lowering("MaxPool", "AveragePool", "LpPool", "LogSoftmax", "RoiAlign", "Resize")
def spell_out_defaults(b: Patch, node: Node) -> Proposal:
    """Attributes that were left to their defaults are written out."""
    defaults: dict[str, Any] = dict(attribute_defaults(node.op, b.opset))
    if kernel := node.attribute("kernel_shape"):
        defaults["strides"] = (1,) * len(kernel)
    return b.remake(node, *node.inputs, **(defaults | node.attributes)).outputs
