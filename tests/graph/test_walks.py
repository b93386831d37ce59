import pytest
from facts import graph_of

from onnxfold._graph import MAX_WALK, Unknown, behind, bounded_recursion, downstream, upstream
from onnxfold._graph.op_kinds import VIEW_OPS

DIAMOND = "a = Relu(x) l = Neg(a) r = Abs(a) y = Add(l, r)"


def chain(length):
    links = " ".join(f"v{n + 1} = Neg(v{n})" for n in range(length))
    graph = graph_of("float[2] v0", f"{links} y = Relu(v{length})")
    return graph.inputs[0], graph.outputs[0].node.inputs[0]


def names(values):
    return sorted(value.name for value in values)


def test_a_walk_yields_each_value_once_and_stops_at_other_ops():
    graph = graph_of("float[2] x", DIAMOND)
    assert names(upstream(graph.outputs, {"Add", "Neg", "Abs"})) == ["a", "l", "r", "y"]
    assert names(downstream(graph.inputs, lambda node: node.op != "Add")) == ["a", "l", "r", "x"]


def test_a_kept_node_stops_a_walk_by_ops():
    (y,) = graph_of("float[2] x", "f = Flatten(x) y = Reshape(f, [2])").outputs
    assert behind(y, VIEW_OPS).name == "x"
    y.node.inputs[0].node.kept = True
    assert behind(y, VIEW_OPS).name == "f"


@pytest.mark.parametrize(
    "walk",
    [
        lambda first, last: behind(last, {"Neg"}) is first,
        lambda first, last: first in upstream([last], {"Neg"}),
        lambda first, last: last in downstream([first], {"Neg"}),
    ],
    ids=["behind", "upstream", "downstream"],
)
def test_a_walk_that_is_too_long_gives_no_answer(walk):
    assert walk(*chain(MAX_WALK))
    with pytest.raises(Unknown):
        walk(*chain(MAX_WALK + 1))


def test_an_unbounded_walk_needs_no_recursion():
    first, last = chain(2000)
    assert first in upstream([last], {"Neg"}, bounded=False)


def test_a_recursion_is_bounded_by_its_calls_and_starts_afresh():
    @bounded_recursion
    def leaves(depth):
        return leaves(depth - 1) + leaves(depth - 1) if depth else 1

    with pytest.raises(Unknown):
        leaves(8)
    assert [leaves(5), leaves(5)] == [32, 32]
