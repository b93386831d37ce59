"""What may be concluded about the inputs: names prove nothing, and any size may be 0."""

import numpy as np
import pytest
from helpers import assert_equivalent, checked, dims, op_counts, ops, parse, run, with_inner_names

import onnxfold

GAP = "s = Shape<end = 1>(a)  t = Shape<end = 1>(b)  y = Sub(s, t)"


def ones(**shapes):
    return {name: np.ones(shape, np.float32) for name, shape in shapes.items()}


def test_two_sizes_of_one_name_may_differ():
    model = parse(f"(float[N] a, float[N] b) => (int64[1] y) {{ {GAP} }}")
    assert "Sub" in ops(checked(model, [ones(a=2, b=5), ones(a=3, b=3)]).model)


@pytest.mark.parametrize(
    ("use", "are_tied"),
    [
        ("z = Concat<axis = 1>(a, b)", True),
        ("k = Transpose(a)  z = MatMul(k, b)", True),
        ("r = Shape(a)  z = Reshape<allowzero = 1>(b, r)", True),
        ("z = Concat<axis = 0>(a, b)", False),
        ("z = Add(a, b)", False),  # one of them may be 1
    ],
)
def test_sizes_are_tied_only_by_a_node_that_needs_them_equal(use, are_tied):
    model = parse(f"(float[N,2] a, float[N,2] b) => (int64[1] y, float[?,?] z) {{ {GAP}  {use} }}")
    feeds = [ones(a=(a, 2), b=(b, 2)) for a, b in ((3, 3), (1, 3), (3, 1), (2, 4))]
    assert ("Sub" not in ops(checked(model, feeds).model)) == are_tied


def test_a_tie_in_a_branch_holds_only_there():
    model = parse(f"""(float[N,2] a, float[N,2] b, bool c) => (int64[1] y, float[?,?] z) {{ {GAP}
        z = If(c) <then_branch = joined () => (p) {{ p = Concat<axis = 1>(a, b) }},
                   else_branch = alone () => (q) {{ q = Neg(a) }}> }}""")
    feeds = [ones(a=(3, 2), b=(b, 2)) | {"c": np.array(b == 3)} for b in (3, 5)]
    assert "Sub" in ops(checked(model, feeds).model)


@pytest.mark.parametrize(("target", "is_merged"), [("b, h, d, n", True), ("b, n, h, d", False)])
def test_a_later_node_shows_that_a_size_is_not_zero(target, is_merged):
    """A 0 in a Reshape's target copies the data's axis, so it cannot stand beyond the rank."""
    model = parse(f"""(float[B,2,N,3] x) => (float[?,?,?,?] y)
        <int64[1] h = {{2}}, int64[1] d = {{3}}, int64[1] rest = {{-1}}> {{
        b = Shape<end = 1>(x)  n = Shape<start = 2, end = 3>(x)
        s = Concat<axis = 0>(rest, n, d)  r = Reshape(x, s)  t = Transpose<perm = [0, 2, 1]>(r)
        u = Concat<axis = 0>({target})  y = Reshape(t, u) }}""")
    feeds = [ones(x=(b, 2, n, 3)) for b in (0, 2) for n in (0, 5)]
    assert (ops(checked(model, feeds).model) == ["Transpose"]) == is_merged


def test_one_new_name_for_two_dimensions_is_a_promise():
    model = parse(f"(float[N] a, float[M] b) => (int64[1] y) {{ {GAP} }}")
    assert ops(checked(model, rename={"M": "N"}).model) == []
    twins = parse(f"(float[N] a, float[N] b) => (int64[1] y) {{ {GAP} }}")
    assert "Sub" in ops(checked(twins, rename={"N": "M"}).model)


def test_outputs_keep_a_shared_name_and_inner_values_claim_none():
    model = parse("""(float[N] a, float[N] b) => (float[N] y, float[N] z) {
        p = Neg(a)  q = Neg(b)  y = Abs(q)  z = Add(p, q) }""")
    graph = with_inner_names(checked(model, [ones(a=1, b=4), ones(a=4, b=1)])).graph
    assert [dims(value) for value in graph.output] == [["N"], ["N"]]
    assert {value.name: dims(value) == ["N"] for value in graph.value_info} == {
        "p": True,
        "q": False,
    }


def attention(inputs, keys="k"):
    return parse(
        f"""({inputs}) => (float[?,2,?,4] y) {{
        t = Transpose<perm = [0, 1, 3, 2]>({keys})  s = MatMul(q, t)  p = Softmax(s)
        y = MatMul(p, {keys}) }}""",
        23,
    )


def test_fused_attention_takes_queries_and_keys_of_other_lengths():
    model = attention("float[B,2,S,4] q, float[B,2,S,4] k")
    result = checked(model, [ones(q=(2, 2, 3, 4), k=(2, 2, 5, 4))], opset=23)
    assert op_counts(result.model)["Attention"] == 1
    assert "attention-sizes" in result.report.assumptions


@pytest.mark.parametrize("options", [{}, {"opset": 23, "allow_empty": True}])
def test_attention_takes_an_empty_batch_unless_its_fusion_is_asked_for(options):
    result = checked(attention("float[B,2,S,4] q", "q"), [ones(q=(0, 2, 3, 4))], **options)
    assert "attention-sizes" not in result.report.assumptions


def test_no_size_is_ruled_out_for_a_softmax_that_is_no_attention():
    model = parse(
        """(float[B,2,T] x) => (float[B,?,1] y) <int64[1] one = {1}> {
        p = Softmax(x)  b = Shape<end = 1>(x)  t = Shape<start = 2>(x)  u = Add(t, t)
        s = Concat<axis = 0>(b, u, one)  y = Reshape<allowzero = 1>(p, s) }""",
        23,
    )
    result = checked(model, [ones(x=(0, 2, 3))], opset=23)
    assert "attention-sizes" not in result.report.assumptions


def with_default(listed):
    inputs = ", ".join(["float[2,2] x", "float[2] shift", *listed])
    text = f"({inputs}) => (float[2,2] y) {{ n = Neg(shift)  m = MatMul(x, w)  y = Add(m, n) }}"
    return parse(text, shift=(2,), w=(2, 2))


def test_an_optional_input_can_still_be_fed():
    model = with_default([])
    result = onnxfold.simplify(model, strict=True)
    assert_equivalent(model, result.model, [ones(x=(2, 2)), ones(x=(2, 2), shift=2)])
    assert "'shift'" in result.report.warnings[0]


@pytest.mark.parametrize(
    ("listed", "keep", "inputs"),
    [
        (["float[2,2] w"], None, ["x"]),
        (["float[2,2] w"], True, ["x", "shift", "w"]),
        ([], False, ["x"]),
    ],
)
def test_defaults_are_constants_where_the_weights_are_listed_too(listed, keep, inputs):
    model, feed = with_default(listed), ones(x=(2, 2))
    result = onnxfold.simplify(model, keep_initializer_inputs=keep, verify=False).model
    assert [value.name for value in result.graph.input] == inputs
    np.testing.assert_allclose(run(result, **feed), run(model, **feed), rtol=1e-6)
