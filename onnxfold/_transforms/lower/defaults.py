"""Lowerings that write a default out, or leave it out, for an importer that takes only one form."""

from typing import Any

from ..._graph import Node, Value, attribute_defaults, integers, operand_ints
from ..._graph.op_kinds import POOLING_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, Proposal, lowering
from ..._shapes import permutation


@lowering(ANY_OP)
def respell_default(b: Patch, node: Node) -> list[Value] | None:
    """An attribute at its default is written out, or left out, as the runtime needs it."""
    if node.subgraphs:  # untestable: If, Loop and Scan have no attribute with a default
        return None
    for name, default in attribute_defaults(node.op, b.opset).items():
        if node.attribute(name, default) == default:
            other_way: dict[str, Any] = {name: None if name in node.attributes else default}
            twin = b.remake(node, *node.inputs, **other_way)
            if set(b.profile.violations(twin)) < set(b.violations):
                return twin.outputs
    return None


@lowering(
    *POOLING_OPS,
    *("Conv", "ConvTranspose", "Gather", "Gemm", "LogSoftmax", "Pad", "Resize", "RoiAlign"),
    *("Slice", "Split", "Transpose"),
)
def spell_out_defaults(b: Patch, node: Node) -> Proposal:
    """Attributes that were left to their defaults are written out, and so are a Slice's axes."""
    if node.op == "Slice":
        bounds = {name: operand_ints(node, name) for name in ("starts", "ends", "axes", "steps")}
        bounds["axes"] = bounds["axes"] or tuple(range(len(bounds["starts"] or ())))
        return if_it_helps(b, b.Slice(node.inputs[0], **bounds).node)
    defaults: dict[str, Any] = dict(attribute_defaults(node.op, b.opset))
    if node.op in POOLING_OPS:
        defaults["strides"] = (1,) * len(node.attribute("kernel_shape"))
    if node.op in ("Conv", "ConvTranspose"):
        kernel = integers(node.inputs[1].fact.dims[2:])
        ones = (1,) * len(kernel)
        defaults |= {"kernel_shape": kernel, "strides": ones, "dilations": ones}
    if node.op == "Transpose":
        defaults["perm"] = permutation(node)
    return if_it_helps(b, b.remake(node, *node.inputs, **(defaults | node.attributes)))


def if_it_helps(b: Patch, twin: Node) -> list[Value] | None:
    """Return the outputs of a twin that ends a violation by itself, with no further lowering."""
    return twin.outputs if set(b.violations) - set(b.profile.violations(twin)) else None
