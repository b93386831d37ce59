"""Converting between opsets: what onnx's node cases, all of them recent, cannot show."""

import numpy as np
import onnx
import pytest
from helpers import (
    Refusing,
    assert_equivalent,
    branches,
    checked,
    model_of,
    ops,
    parse,
    random_feed,
    unverified,
)
from transforms.convert.models import converted, refusal

import onnxfold
from onnxfold._base.options import Options
from onnxfold._driver.plan import Plan
from onnxfold._driver.simplification import Simplification
from onnxfold._runtime import newest_opset
from onnxfold._storage import to_proto

OF_AN_IMAGE = "(float[1,2,6,6] x) => (float[?,?,?,?] y) {{ y = {} }}"
DET = "(float[4,4] x) => (float y) { g = Gelu(x) y = Det(g) }"


@pytest.mark.parametrize(
    "call",
    [
        "Clip<min = -1.0>(x)",
        "Pad<pads = [0, 0, 1, 2, 0, 0, 0, 1], value = 3.0>(x)",
        "Slice<starts = [1], ends = [-1], axes = [2]>(x)",
        "ReduceSum<axes = [1, 2]>(x)",
        "Softmax(x)",
        "Hardmax<axis = 2>(x)",
        "LogSoftmax<axis = 3>(x)",
        "Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)",
        'Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 1.5]>(x)',
        "BatchNormalization<spatial = 1>(x, s, s, s, s)",
    ],
)
def test_from_the_oldest_opset_to_a_new_one_and_back(call):
    original = parse(OF_AN_IMAGE.format(call), 7, s=(2,))
    new = checked(original, opset=21).model
    assert checked(new, opset=7).report.after.opset == 7


def test_subgraphs_are_converted():
    text = """(float[n,3,4] x, bool c) => (float[n,?,4] y) { y = If(c) <
        then_branch = a () => (float[n,3,4] t) { t = LayerNormalization(x, s) },
        else_branch = b () => (float[n,1,4] e) { e = ReduceMean(x, k) }> }"""
    feeds = [{"x": random_feed(parse(text), [2])["x"], "c": np.array(c)} for c in (True, False)]
    assert "LayerNormalization" not in ops(
        converted(text, 18, 11, {"s": (4,), "k": [-2]}, feeds=feeds)
    )


def test_axes_and_constant_indices_count_from_the_front_before_opset_11():
    text = """(float[n,m] x) => (float[n,1] y) {
        g = Gather<axis = -1>(x, i)  y = Unsqueeze(g, k) }"""
    model = converted(text, 13, 9, {"i": -1, "k": [-1]})
    attributes = [a for node in model.graph.node for a in node.attribute if "ax" in a.name]
    assert min(min(a.ints, default=a.i) for a in attributes) >= 0
    assert "Shape" in ops(model)


def test_unknown_ops_metadata_and_denotations_pass_through():
    text = """(float[n,1,3] x) => (float[n,3] y) {
        s = Squeeze(x, k)  t = vendor.Op<a = 1>(s)  y = Plugin(t) }"""
    model = parse(text, 18, k=[1])
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    model.graph.input[0].type.denotation = "OF_AN_IMAGE"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    model.graph.node[0].name, model.graph.node[0].doc_string = "first", "It squeezes."
    result = onnxfold.simplify(model, opset=11, verify=False).model
    assert (result.graph.node[1], ops(result)) == (model.graph.node[1], ops(model))
    assert (result.graph.node[0].name, result.graph.node[0].doc_string) == ("first", "It squeezes.")
    assert (result.metadata_props, result.graph.input) == (model.metadata_props, model.graph.input)
    assert result.opset_import[1:] == model.opset_import[1:]


def test_a_refusal_names_the_node_the_reason_and_the_nearest_opset():
    assert refusal(DET, 20, 9) == (
        "The model cannot be converted from opset 20 to 9. Det 'y' has no form there: the op is "
        "newer. The lowest opset that would do is 11."
    )


def test_the_nearest_opset_counts_on_lowerings():
    text = "(bfloat16[2,4] x, bfloat16[4] s) => (bfloat16[2,4] y) { y = LayerNormalization(x, s) }"
    assert refusal(text, 18, 11).endswith("would do is 13.")


def test_a_malformed_node_is_not_passed_off_as_converted():
    assert "does not fit its definition" in refusal(
        OF_AN_IMAGE.format("Softmax<stray = 1>(x)"), 11, 13
    )


def test_a_limit_that_float32_would_round_stays_an_input():
    text = "(double[n] x) => (double[n] y) { y = Clip(x, low) }"
    result = onnxfold.simplify(parse(text, 13, low=0.1), opset=10, verify=False)
    assert ops(result.model) == ["Max"]


def test_a_kept_node_is_respelled_but_not_lowered():
    converted(OF_AN_IMAGE.format("ReduceMean<axes = [1]>(x)"), 13, 18, keep=["ReduceMean"])
    assert "is to be kept" in refusal(OF_AN_IMAGE.format("Gelu(x)"), 20, 17, keep=["Gelu"])


def test_nothing_fuses_into_an_op_that_the_final_opset_lacks():
    spelled_out = converted(OF_AN_IMAGE.format("Gelu(x)"), 20, 17)
    assert "Gelu" not in ops(spelled_out)
    assert ops(checked(spelled_out, opset=20).model) == ["Gelu"]


FUNCTION = """(float[n,4] x) => (float[n,1] y) { g = Gelu(x)  y = local.F(g) }
    <domain: "local", opset_import: ["": 20]>
    F(a) => (b) { k = Constant<value = int64[1] {1}>()  i = Identity(k)  b = ReduceMean(a, i) }"""


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_bisecting_gives_a_whole_conversion(limit):
    model = parse(FUNCTION, 20)
    work = Simplification(model, Options(opset=11), lambda _: None)
    result = to_proto(work._attempt((), limit)[0])
    assert result.opset_import[0].version == 11
    assert_equivalent(model, result, [random_feed(model, [3])])


def test_skipping_does_not_break_a_conversion():
    converted(FUNCTION, 20, 11, skip=["expand-gelu", "fold-constants", "fold-shapes", "dead-code"])
    assert "was not inlined" in refusal(FUNCTION, 20, 11, skip=["inline-functions"])


def test_a_target_s_wish_gives_way_and_a_user_s_does_not():
    plan = Plan(9, tables=(Refusing(["Erf"]),))
    result = checked(parse(DET, 20), plan=plan)
    assert ops(checked(parse(OF_AN_IMAGE.format("Gelu(x)"), 20), plan=plan).model).count("Erf") == 1
    assert result.report.after.opset == 20
    assert "The opset stays 20" in result.report.warnings[0]


def test_losing_quantisation_is_said():
    text = OF_AN_IMAGE.format("DequantizeLinear(q, s, z)").replace(
        "{ ", "{ q = QuantizeLinear(x, s, z) "
    )
    model = parse(text, 13, s=(2,), z=np.int8([0, 1]))
    assert "float arithmetic" in checked(model, opset=11).report.warnings[0]
    model = parse(text, 13, s=np.float32(0.1), z=np.int8(1))
    assert not checked(model, opset=11).report.warnings


def test_latest_is_the_newest_that_onnxruntime_loads():
    result = checked(parse(OF_AN_IMAGE.format("Relu(x)"), 13), opset="latest")
    assert result.report.after.opset == newest_opset() >= 22


def test_an_affine_grid_is_not_given_its_body_which_is_nan_for_one_row():
    text = "(float[2,2,3] t) => (float[2,1,6,2] y) { y = AffineGrid<align_corners = 1>(t, s) }"
    assert "AffineGrid" not in ops(converted(text, 20, 19, {"s": [2, 3, 1, 6]}))


X, IMAGE = "float[2,4] x", "float[1,1,4,4] x"


@pytest.mark.parametrize(
    ("old", "new", "call", "ratio"),
    [
        (11, 12, "Dropout<ratio = 0.25>(x)", [0.25]),
        (11, 12, "Dropout(x)", []),
        (12, 11, "Dropout(x, 0.25)", [0.25]),
        (12, 11, "Dropout(x)", []),
        (12, 11, "Dropout(x, r)", []),
    ],
)
def test_a_dropout_keeps_a_constant_ratio(old, new, call, ratio):
    model = model_of(f"{X}, float r", f"y = {call}", old)
    feeds = [{"x": np.ones((2, 4), np.float32), "r": np.array(0.5, np.float32)}]
    graph = checked(model, feeds, opset=new, keep=["y"]).model.graph
    as_input = [onnx.numpy_helper.to_array(each).item() for each in graph.initializer]
    assert as_input + [each.f for each in graph.node[0].attribute] == ratio


SCAN = "body = b (float[2] item) => (float[2] out) { out = Neg(item) }"


@pytest.mark.parametrize(
    "body",
    [
        "y = ScatterElements<axis = -1>(x, i, u)",
        f"y = Scan<num_scan_inputs = 1, scan_input_axes = [-1], {SCAN}>(x)",
    ],
)
def test_no_axis_counts_from_the_back_before_opset_11(body):
    model = checked(model_of(X, body, 11, i=[[2]], u=(1, 1)), sizes=[()], opset=10).model
    (given,) = (each for each in model.graph.node[0].attribute if "ax" in each.name)
    assert (list(given.ints) or [given.i]) == [1]


def test_an_output_may_need_an_identity_that_the_opset_lacks():
    body = "y = If(c) " + branches("t = SequenceConstruct(x)", "t = Identity(q)")
    model = model_of(f"{X}, seq(float[2,4]) q, bool c", body, 16)
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 14"):
        onnxfold.simplify(model, opset=13)


@pytest.mark.parametrize(
    ("inputs", "body", "left"),
    [
        ("", "y = RandomUniform<shape = [4]>()", ["RandomUniform"]),
        (X, "v = vendor.Op(x) y = Sin(v)", ["Op", "Sin"]),
    ],
)
def test_a_node_needs_no_inputs_and_no_known_types(inputs, body, left):
    assert ops(onnxfold.simplify(model_of(inputs, body, 22), opset=21, verify=False).model) == left


@pytest.mark.parametrize("opset", [6, 99])
def test_an_opset_that_there_is_not(opset):
    with pytest.raises(onnxfold.OptionError, match=f"no opset {opset} to convert to"):
        onnxfold.simplify(model_of(X, "y = Neg(x)"), opset=opset)


@pytest.mark.parametrize(("kind", "asked"), [("int4", 8), ("float", 3)])
def test_an_older_opset_is_advised_only_where_it_would_help(kind, asked):
    model = parse(f"({kind}[2] x) => (float[2] y) {{ y = vendor.Op(x) }}")
    with pytest.raises(onnxfold.OptionError, match="or later"):
        onnxfold.simplify(model, ir_version=asked, verify=False)


# fmt: off
@pytest.mark.parametrize(("old", "new", "inputs", "body", "expected"), [
    (11, 10, X, "y = Clip(x, , 1.0)", "Clip"),
    (13, 11, IMAGE, "y = Resize(x, , , [1,1,2,2])", "Resize"),
    (18, 17, X, "y = ReduceMean<noop_with_empty_axes = 1>(x, [1])", "ReduceMean"),
    (11, 10, X, "y = Unsqueeze<axes = [-1]>(x)", "Unsqueeze"),
])
def test_one_node_stays_one(old, new, inputs, body, expected):
    assert ops(checked(model_of(inputs, body, old), opset=new).model) == [expected]
# fmt: on

RANKLESS = f"{X}, int64[R] s"
FEED = {"x": np.arange(8, dtype=np.float32).reshape(2, 4), "s": np.array([2, 2, 2])}


def test_axes_from_the_front_need_no_rank():
    model = model_of(RANKLESS, "r = Reshape(x, s) y = Slice(r, [0], [1], [1])", 11)
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, "ABC"))
    assert checked(model, [FEED], opset=10).model.opset_import[0].version == 10


def test_a_node_that_reads_the_same_is_no_rewrite():
    report = checked(model_of(X, "y = Relu(x)", 13), opset=14).report
    assert (list(report.rewrites), list(report.warnings)) == ([], [])


@pytest.mark.parametrize(
    "body", ["y = vendor.Softmax(x)", "y = SimplifiedLayerNormalization(x, x)"]
)
def test_an_op_that_is_not_the_opset_s_passes_through(body):
    model = model_of(X, body, 12)
    assert ops(unverified(model, opset=13).model) == ops(model)


def test_a_sequence_that_is_passed_on_needs_opset_14():
    model = parse("(seq(float[2]) s) => (seq(float[2]) y) { y = Identity(s) }", 16)
    assert ops(unverified(model, opset=14).model) == ["Identity"]
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 14"):
        unverified(model, opset=13)


def test_a_branch_that_gives_a_sequence_needs_opset_13():
    text = """(bool c, float[2] x) => (seq(float[2]) y) { y = If(c) <
        then_branch = a () => (seq(float[2]) t) { t = SequenceConstruct(x) },
        else_branch = b () => (seq(float[2]) e) { e = SequenceConstruct(x, x) }> }"""
    assert "If" in ops(unverified(parse(text, 16), opset=13).model)
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 13"):
        unverified(parse(text, 16), opset=12)


def test_a_sequence_that_is_two_outputs_needs_opset_14():
    text = """(float[2] x) => (seq(float[2]) y, seq(float[2]) z) {
        y = SequenceConstruct(x)   z = Identity(y) }"""
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 14"):
        unverified(parse(text, 16), opset=13)


def test_a_branch_that_passes_on_an_outer_sequence_needs_opset_14():
    text = """(bool c, float[2] x, int64 i) => (float[2] y) { s = SequenceConstruct(x, x)
        r = If(c) <then_branch = a () => (seq(float[2]) t) { t = Identity(s) },
            else_branch = b () => (seq(float[2]) e) { e = SequenceErase(s, i) }>
        y = SequenceAt(r, i) }"""
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 14"):
        unverified(parse(text, 16), opset=13)


def test_a_lowering_is_reported_with_the_op_that_had_no_form():
    (lowered,) = unverified(model_of(X, "y = Gelu(x)", 20), opset=17).report.cures
    assert lowered.reason == "Gelu has no form in opset 17: the op is newer."


def test_a_sequence_of_an_unknown_type_is_not_refused():
    model = model_of("seq(map(int64, float)) x", "y = Identity(x)", 16)
    assert ops(unverified(model, opset=14).model) == ["Identity"]
