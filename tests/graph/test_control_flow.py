import pytest
from facts import graph_of

from onnxfold._graph import If, Loop, Scan, Unknown, Value, inconsistencies

INPUTS = "int64 n, bool c, float[2] x, float[2,3] rows"
LOOP = """y, all = Loop(n, c, x) <body = b (int64 i, bool go, float[2] s) => (bool on, t, item) {
    on = Identity(go) t = Neg(s) item = Abs(s) }>"""
SCAN = """y, all, more = Scan(x, rows) <num_scan_inputs = 1, scan_input_axes = [1],
    scan_output_axes = [0, 1], scan_output_directions = [0, 1],
    body = b (float[2] s, float[2] row) => (t, item, other) {
    t = Add(s, row) item = Abs(s) other = Neg(s) }>"""
IF = """y, z = If(c) <then_branch = a () => (p, q) { p = Neg(x) q = Abs(x) },
    else_branch = b () => (r, s) { r = Relu(x) s = Sin(x) }>"""


def view(kind, text):
    return kind(graph_of(INPUTS, text).outputs[0].node)


def names(values):
    return [value.name for value in values]


def test_the_parts_of_a_loop():
    loop = view(Loop, LOOP)
    assert list(map(names, loop.states)) == [["x", "s", "t", "y"]]
    assert [names(each[:2]) for each in loop.scan_outputs] == [["all", "item"]]
    assert names([loop.limit, loop.initial_condition, loop.counter]) == ["n", "c", "i"]
    assert names([loop.condition_before, loop.condition_after]) == ["go", "on"]


@pytest.mark.parametrize(("kind", "text"), [(Loop, LOOP), (Scan, SCAN)], ids=["Loop", "Scan"])
def test_a_state_is_added_after_the_others_and_dropped_again(kind, text):
    loop, before = view(kind, text), Value()
    states, stacks = loop.states, loop.scan_outputs
    final = loop.add_state(states[0].initial, before, before)
    assert loop.states == [*states, (states[0].initial, before, before, final)]
    assert loop.scan_outputs == stacks
    assert not list(inconsistencies(loop.node.graph))
    loop.drop_outputs([1])
    assert (loop.states, loop.scan_outputs) == (states, stacks)


def test_a_dropped_scan_output_takes_its_axis_and_its_nodes_along():
    scan = view(Scan, SCAN)
    scan.drop_outputs([1])
    assert [(each.stack.name, *each[2:]) for each in scan.scan_outputs] == [("more", 1, True)]
    assert [(each.item.name, *each[2:]) for each in scan.scan_inputs] == [("row", 1, False)]
    assert [node.op for node in scan.body] == ["Add", "Neg"]


def test_an_if_drops_an_output_from_both_branches():
    choice = view(If, IF)
    choice.drop_outputs([1])
    assert list(map(names, choice.choices)) == [["p", "r"]]
    assert [node.op for node in choice.node.walk()] == ["If", "Neg", "Relu"]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (Loop, LOOP.replace("y, all", "y")),
        (Loop, LOOP.replace("(n, c, x)", "(n, c, x, x)")),
        (Scan, SCAN.replace("num_scan_inputs = 1", "num_scan_inputs = 3")),
        (Scan, SCAN.replace("scan_input_axes = [1]", "scan_input_axes = [1, 0]")),
        (If, IF.replace("y, z", "y")),
    ],
    ids=["outputs", "inputs", "scan inputs", "axes", "branches"],
)
def test_a_malformed_node_has_no_view(kind, text):
    with pytest.raises(Unknown):
        view(kind, text)
