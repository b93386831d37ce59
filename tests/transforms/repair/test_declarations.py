import onnx
import pytest
from helpers import checked, model_of, parse, unverified
from transforms.repair.models import assert_repaired_to

import onnxfold


@pytest.mark.parametrize("part", ["input", "initializer", "node"])
def test_an_entry_that_is_listed_twice(part):
    text = "(float[N] x, float[1] b) => (float[N] y) { y = Add(x, b) }"
    broken = parse(text, b=(1,))
    entries = getattr(broken.graph, part)
    entries.append(entries[-1])
    assert_repaired_to(broken, parse(text, b=(1,)), f"second copy of the {part}")


@pytest.mark.parametrize(
    "text",
    [
        "(float[2] x, float[3] x) => (float[2] y) { y = Neg(x) }",
        "(float[2] x) => (float[2] y) { y = Neg(x)  y = Abs(x) }",
    ],
)
def test_two_entries_that_differ_are_refused(text):
    with pytest.raises(onnxfold.ModelError, match="defined twice"):
        onnxfold.simplify(parse(text))


@pytest.mark.parametrize("declared", ["x", "float[2] x"])
def test_an_input_needs_an_element_type(declared):
    model = model_of(declared, "y = Neg(x)")
    if model.graph.input[0].HasField("type"):
        model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UNDEFINED
    with pytest.raises(onnxfold.ModelError, match="'x' has no element type"):
        unverified(model)


def test_a_declared_sequence_lacks_no_element_type():
    model = parse("""(float[2] x, int64 i) => (float[2] y) <seq(float[2]) q>
        { q = SequenceConstruct(x, x) y = SequenceAt(q, i) }""")
    assert not checked(model).report.repairs


@pytest.mark.parametrize(
    ("node", "version"),
    [
        ("com.microsoft.Gelu(x)", 1),
        ("ai.onnx.ml.LabelEncoder<keys_floats = [0.0], values_floats = [1.0]>(x)", 2),
    ],
)
def test_a_domain_that_is_not_imported(node, version):
    broken, right = (parse(f"(float[N] x) => (float[N] y) {{ y = {node} }}") for _ in range(2))
    del broken.opset_import[1:], right.opset_import[1:]
    right.opset_import.add(domain=right.graph.node[0].domain, version=version)
    assert assert_repaired_to(broken, right, "Imported").opset_import == right.opset_import
