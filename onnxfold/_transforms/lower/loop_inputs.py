"""Loops whose bodies read the counter or the condition that the Loop itself leaves out."""

from ..._graph import Loop, Node, Value, copy_node, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering

_NO_LIMIT = 2**31 - 1


def has_no_limit(loop: Node) -> bool:
    """Exporters write a while loop with no number of trips, or with the largest integer."""
    limit = loop.input(0)
    return limit is None or bool(limit.tensor and (limit.tensor.array() >= _NO_LIMIT).any())


@lowering("Loop")
def spell_out_condition(b: Patch, node: Node) -> list[Value] | None:
    """A Loop with no condition, whose body never asks to stop, has the condition true."""
    loop = Loop(node)
    passes_it_on = loop.condition_after is loop.condition_before
    if loop.initial_condition or not (
        passes_it_on or loop.condition_after.fact.known_elements == (1,)
    ):
        return None
    twin = copy_node(node, {})
    twin.set_inputs([node.inputs[0], b.constant(True), *node.inputs[2:]])
    Loop(twin).condition_before.fact = loop.condition_before.fact._replace(known_elements=(1,))
    return b.insert(twin).outputs


@lowering("Loop")
def carry_own_counter(b: Patch, node: Node) -> list[Value] | None:
    """The body of a while loop counts its trips in a carried value."""
    if not has_no_limit(node):
        return None
    twin, counter = Loop(copy_node(node, {})), Value()
    results = list(twin.node.outputs)
    start = Value(tensor=b.ints(0).constant.reshaped(integers(twin.counter.fact.shape)))
    twin.counter.replace_with(counter)
    following = twin.body.insert(Node("Add", [counter, b.ints(1)])).output
    counter.fact = following.fact = start.fact._replace(known_elements=None)
    twin.add_state(start, counter, following)
    b.insert(twin.node)
    return results
