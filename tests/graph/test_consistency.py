import pytest
from facts import graph_of

from onnxfold._graph import Node, Value, inconsistencies


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda graph, neg: graph.insert(neg), "nothing before it makes"),
        (lambda graph, neg: neg.set_inputs([Value("z")]), "nothing before it makes"),
        (lambda graph, neg: neg.output.users.clear(), "not among its users"),
        (lambda graph, neg: Node("Abs", neg.outputs), "is gone"),
        (lambda graph, neg: neg.outputs.append(Value()), "another producer"),
        (lambda graph, neg: graph.declared_outputs.clear(), "does not declare"),
    ],
    ids=["order", "scope", "users", "stale user", "producer", "outputs"],
)
def test_damage_is_found(damage, words):
    graph = graph_of("float[2] x", "n = Neg(x) y = Relu(n)")
    assert not list(inconsistencies(graph))
    damage(graph, next(iter(graph)))
    assert words in next(inconsistencies(graph))
