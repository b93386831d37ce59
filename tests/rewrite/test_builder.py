import pytest
from facts import graph_of, inferred
from helpers import model_of

from onnxfold._graph import Unknown, dtypes
from onnxfold._rewrite.builder import Builder


def builder(opset=17):
    """Return a builder with facts, and a float16 input of the shape [N, 6]."""
    facts = inferred(model_of("float16[N,6] x", "y = Neg(x)", opset))
    return Builder(facts.model.graph.exit, opset, facts), facts.model.inputs[0]


def test_numbers_take_the_type_that_the_op_needs():
    b, x = builder()
    assert b.Mul(x, 2).node.inputs[1].fact.dtype == dtypes.FLOAT16
    assert b.Gather(x, 2).node.inputs[1].fact.dtype == dtypes.INT64


def test_a_parameter_is_an_attribute_or_an_input_as_the_opset_has_it():
    nodes = [b.Unsqueeze(x, axes=[0]).node for b, x in map(builder, (12, 13))]
    assert [(len(node.inputs), node.attributes) for node in nodes] == [(1, {"axes": (0,)}), (2, {})]
    b, x = builder(17)
    with pytest.raises(Unknown):
        b.Gelu(x)


def test_a_known_result_is_a_constant_unless_folding_is_off():
    b, x = builder()
    with b.without_folding():
        assert b.size_of(x, 1).tensor is None
    assert b.size_of(x, 1).number == 6
    assert b.size_of(x, 0).tensor is None


def test_methods_in_lower_case_add_no_needless_node():
    b, x = builder()
    same = b.cast(x, x.fact.dtype), b.transpose(x, [0, 1]), b.unsqueeze(x, [])
    assert {*same, b.view(x, x.fact.dims)} == {x}
    assert not b.added


def test_a_builder_without_facts_still_adds_nodes():
    graph = graph_of("float[2] x", "y = Neg(x)")
    b = Builder(graph.exit, 17)
    b.Max(b.Abs(graph.outputs[0]), b.constant(0, dtypes.FLOAT))
    assert [node.op for node in graph] == ["Neg", "Abs", "Max"]


def test_a_misspelt_method_is_no_op():
    b, _ = builder()
    with pytest.raises(AttributeError):
        b.reshap  # noqa: B018
