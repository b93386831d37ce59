"""Loops whose bodies read the counter or the condition that the Loop itself leaves out."""

from onnx import ValueInfoProto

from ..._graph import Node, Value, copy_node, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..simplify.control_flow import body_of

_NO_LIMIT = 2**31 - 1


def has_no_limit(loop: Node) -> bool:
    """Exporters write a while loop with no number of trips, or with the largest integer."""
    limit = loop.input(0)
    return limit is None or bool(limit.tensor and (limit.tensor.array() >= _NO_LIMIT).any())


@lowering("Loop")
def spell_out_condition(node: Node, patch: Patch) -> list[Value] | None:
    """A Loop with no condition, whose body never asks to stop, has the condition true."""
    body = body_of(node)
    passes_it_on = body.outputs[0] is body.inputs[1]
    if node.input(1) or not (passes_it_on or body.outputs[0].fact.contents == (1,)):
        return None
    twin = copy_node(node, {})
    twin.set_inputs([node.inputs[0], patch.constant(True), *node.inputs[2:]])
    body_of(twin).inputs[1].fact = body.inputs[1].fact._replace(contents=(1,))
    return patch.insert(twin).outputs


@lowering("Loop")
def carry_own_counter(node: Node, patch: Patch) -> list[Value] | None:
    """The body of a while loop counts its trips in a carried value."""
    if not has_no_limit(node):
        return None
    twin, count = copy_node(node, {}), len(node.inputs) - 2
    body, results = body_of(twin), list(twin.outputs)
    counter, total = Value(), Value()
    start = Value(tensor=patch.ints(0).constant.reshaped(integers(body.inputs[0].fact.shape)))
    body.inputs[0].replace_with(counter)
    following = body.insert(Node("Add", [counter, patch.ints(1)])).output
    counter.fact = following.fact = total.fact = start.fact._replace(contents=None)
    body.inputs.append(counter)
    outputs, ports = list(body.outputs), list(body.ports)
    outputs.insert(1 + count, following)
    ports.insert(1 + count, ValueInfoProto())
    body.set_outputs(outputs, ports)
    twin.set_inputs([*node.inputs, start])
    twin.outputs.insert(count, total)
    total.producer = patch.insert(twin)
    return results
