import pytest
from facts import inferred
from helpers import model_of

from onnxfold._graph import Unknown, einsum_labels, softmax_axes


def node_of(inputs, call, opset=17):
    return inferred(model_of(inputs, f"y = {call}", opset)).model.graph.outputs[0].node


@pytest.mark.parametrize(
    ("call", "name", "expected"),
    [
        ("Flatten(x)", "axis", 1),
        ("Flatten<axis = 0>(x)", "axis", 0),
        ("DepthToSpace<blocksize = 2>(x)", "mode", "DCR"),
        ("Transpose(x)", "perm", None),
        ("vendor.Flatten(x)", "axis", None),
        ("Softmax(x)", "axis", None),
        ("GridSample(x, x)", "mode", None),
        ("Resize(x, , x)", "coordinate_transformation_mode", None),
    ],
)
def test_an_attribute_has_only_a_default_that_holds_in_every_opset(call, name, expected):
    assert node_of("float[2,4,2,2] x", call).attribute(name) == expected


def test_a_given_default_comes_before_the_schemas():
    assert node_of("float[2,4] x", "Flatten(x)").attribute("axis", 0) == 0


@pytest.mark.parametrize(
    ("attribute", "opset", "axes"),
    [("", 12, [1, 2]), ("", 13, [2]), ("<axis = -3>", 12, [0, 1, 2]), ("<axis = -3>", 13, [0])],
)
def test_a_softmax_spans_the_later_axes_before_opset_13(attribute, opset, axes):
    assert softmax_axes(node_of("float[2,3,4] x", f"Softmax{attribute}(x)", opset), opset) == axes


def labels_of(equation):
    node = node_of("float[2,3,4,5] a, float[3,5,6] b", f'Einsum<equation = "{equation}">(a, b)')
    inputs, output = einsum_labels(node)
    return ["".join(labels) for labels in (*inputs, output)]


def test_an_ellipsis_is_labelled_from_the_back_and_an_output_may_be_implied():
    assert labels_of("...ij, ...jk -> ...ki") == ["10ij", "0jk", "10ki"]
    assert labels_of("...kj,...jB") == ["10kj", "0jB", "10Bk"]


@pytest.mark.parametrize("equation", ["abij", "aij,bjk", "...abcde,bjk", "abij,bjk->z"])
def test_an_equation_that_does_not_fit_is_unknown(equation):
    with pytest.raises(Unknown):
        labels_of(equation)
