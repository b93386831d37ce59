"""If, Loop and Scan in the forms that TensorRT builds."""

from ...._graph import Loop, Node, Scan, Value, copy_node, dtypes, integers
from ...._graph.op_kinds import RECURRENT_OPS
from ...._rewrite.patch import Patch
from ...._rewrite.rules import Proposal, lowering
from ...._transforms.lower.branches import run_both_branches

_HEAVY_OPS = RECURRENT_OPS | {"Conv", "Gemm", "MatMul"}
_NO_LIMIT = 2**31 - 1


def has_no_limit(loop: Node) -> bool:
    """Exporters write a while loop with no trip count, or with the largest integer."""
    limit = loop.input(0)
    return limit is None or bool(limit.tensor and (limit.tensor.array() >= _NO_LIMIT).any())


@lowering("Loop")
def spell_out_condition(b: Patch, node: Node) -> list[Value] | None:
    """A Loop with no condition, whose body never asks to stop, has the condition true."""
    loop = Loop(node)
    result = loop.condition_after
    never_stops = result is loop.condition_before or result.fact.known_elements == (1,)
    if loop.initial_condition or not never_stops:
        return None
    twin = copy_node(node, {})
    twin.set_inputs([node.inputs[0], b.constant(True), *node.inputs[2:]])
    Loop(twin).condition_before.fact = loop.condition_before.fact._replace(known_elements=(1,))
    return b.insert(twin).outputs


@lowering("Loop")
def carry_own_counter(b: Patch, node: Node) -> list[Value] | None:
    """The body of a while loop counts its iterations in a carried value."""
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


@lowering("Scan")
def count_scan_axes_from_front(b: Patch, node: Node) -> list[Value] | None:
    """The negative axes of a Scan are counted from the front."""
    scan, twin = Scan(node), copy_node(node, {})
    for name, scanned in (
        ("scan_input_axes", scan.scan_inputs),
        ("scan_output_axes", scan.scan_outputs),
    ):
        if node.attribute(name):
            twin.attributes[name] = tuple(each.stack.fact.axis(each.axis) for each in scanned)
    return b.insert(twin).outputs


@lowering("Scan")
def give_scan_a_state(b: Patch, node: Node) -> list[Value] | None:
    """A Scan with no state carries a number that nothing reads."""
    if Scan(node).states:
        return None
    twin, start, before = Scan(copy_node(node, {})), b.constant([0], dtypes.FLOAT), Value()
    after = twin.body.insert(Node("Identity", [before])).output
    before.fact = after.fact = start.fact._replace(known_elements=None)
    twin.add_state(start, before, after)
    return b.insert(twin.node).outputs[1:]


@lowering("If")
def run_both_light_branches(b: Patch, node: Node) -> Proposal:
    """An If runs both branches if they cannot fail, and have no layer that takes much time."""
    is_heavy = any(inner.op in _HEAVY_OPS for inner in node.walk())
    return None if is_heavy else run_both_branches(b, node)
