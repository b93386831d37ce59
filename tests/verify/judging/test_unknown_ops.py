"""The parts around unknown and malformed nodes are compared."""

import pytest
from helpers import ops, parse
from verify.helpers import compared, verification, with_wrong_rule

import onnxfold


def test_a_fault_before_an_unknown_op_is_found():
    model = parse("(float[N,4] x) => (float[N,4] y) { r = Relu(x) y = vendor.Mystery(r) }")
    assert ops(with_wrong_rule(model, "Relu").model) == ["Relu", "Mystery"]


def test_the_part_after_an_unknown_op_is_compared_too():
    text = "(float[N,4] x) => (float[N,4] y) { m = vendor.Mystery(x) y = %s(m) }"
    assert "parts around the unknown ops (Mystery)" in verification(text % "Relu").reason
    assert onnxfold.compare(parse(text % "Relu"), parse(text % "Tanh")).differs


@pytest.mark.parametrize("last", ["y = Identity(%s)", "y = vendor.Other(%s)"])
@pytest.mark.parametrize(("dropped", "is_wrong"), [("Relu", True), ("Identity", False)])
def test_what_an_unknown_op_passes_straight_on_is_compared_too(last, dropped, is_wrong):
    text = f"""(float[N,4] x) => (float[N,4] y) {{
        n = Neg(x)  m = vendor.Mystery(n)  r = {dropped}(m)  {last % "r"} }}"""
    result = with_wrong_rule(parse(text), "Relu")
    assert (dropped in ops(result.model)) == bool(result.report.undone) == is_wrong
    assert result.report.verification.verdict == "verified"


def test_an_unknown_op_that_reads_another_result_is_not_verified():
    text = """(float[4] x) => (float[4] y) {
        n = Neg(x)  a, b = vendor.Mystery(n)  y = vendor.Other(%s) }"""
    assert compared(text, "a", "a").verdict == "verified"
    assert compared(text, "a", "b").verdict == "not verified"


def test_unknown_ops_with_other_attributes_are_not_taken_to_agree():
    text = "(float[4] x) => (float[4] y) { r = Relu(x) y = vendor.Mystery<k = %d>(r) }"
    assert onnxfold.compare(parse(text % 1), parse(text % 2)).verification.verdict == "not verified"


def test_a_subgraph_that_holds_an_unknown_op_is_not_called_verified():
    found = verification("""(float[4] x, bool c) => (float[4] y, float[4] z) {
        z = Relu(x)
        y = If(c) <then_branch = a () => (float[4] p) { p = vendor.Mystery(z) },
                   else_branch = b () => (float[4] q) { q = Neg(z) }> }""")
    assert (found.verdict, "Some parts" in found.reason) == ("not verified", True)


def test_a_model_of_unknown_ops_alone_is_not_verified():
    text = "(float[4] x) => (float[4] y) { y = vendor.Mystery(x) }"
    assert verification(text).verdict == "not verified"


@pytest.mark.parametrize(
    ("node", "fault"),
    [
        ("Relu<axis = 1>(r)", "may not have the attribute 'axis'"),
        ("Concat(r, r)", "lacks the attribute 'axis'"),
        ("Softmax<axis = 1.0>(r)", "attribute 'axis' as int"),
        ("Relu(r, r)", "may not have 2 inputs"),
    ],
)
def test_a_malformed_node_is_called_that(node, fault):
    model = parse(f"(float[2,3] x) => (float[2,3] y) {{ r = Neg(x) y = {node} }}")
    reason = onnxfold.compare(model, model).verification.reason
    assert fault in reason
    assert "custom" not in reason
