"""TensorFlow's tensor lists, where tf2onnx converted the loop but not what reads it."""

from ..._graph import Loop, Node, Value
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, rule


def stacks_a_list(node: Node, opset: int) -> bool:
    return node.op_type == "TensorListStack" and bool(node.inputs) and len(node.outputs) == 1


@rule(ANY_OP)
def drop_list_stack(b: Patch, node: Node) -> Value | None:
    """A Loop's scan output is stacked already."""
    source = node.inputs[0]
    while identity := source.made_by("Identity"):
        source = identity.inputs[0]
    loop = source.made_by("Loop")
    if loop is None or all(source is not each.stack for each in Loop(loop).scan_outputs):
        return None
    return node.inputs[0]
