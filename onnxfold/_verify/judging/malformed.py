"""What is wrong with nodes that bear the name of a standard op, but do not fit its schema."""

from typing import cast

from onnx import AttributeProto, defs

from ..._graph import Model, Node, node_proto, schema


def faults_of(model: Model) -> list[str]:
    """A sentence for each such node."""
    odd = (n for n in model.graph.walk() if not n.is_standard and n.domain in ("", "ai.onnx"))
    return [
        f"In opset {model.opset}, {node} {_fault(node, found)}."
        for node in odd
        if (found := schema(node.op_type, model.opset))
    ]


def _fault(node: Node, found: defs.OpSchema) -> str:
    known = found.attributes
    for name in node.attributes.keys() - known.keys():
        return f"may not have the attribute '{name}'"
    for name in (name for name in known.keys() - node.attributes.keys() if known[name].required):
        return f"lacks the attribute '{name}'"
    for given in node_proto(node, [], []).attribute:
        if given.type != (wanted := int(cast("int", known[given.name].type))):
            kind = AttributeProto.AttributeType.Name(wanted).lower()
            return f"must have its attribute '{given.name}' as {kind}"
    if not found.min_input <= len(node.inputs) <= found.max_input:
        return f"may not have {len(node.inputs)} inputs"
    if not found.min_output <= len(node.outputs) <= found.max_output:
        return f"may not have {len(node.outputs)} outputs"
    return "leaves out an input or an output that it must have"
