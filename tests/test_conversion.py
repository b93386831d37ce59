"""Converting between opsets: what onnx's node cases, all of them recent, cannot show."""

import numpy as np
import onnx
import pytest
from helpers import Refusing, assert_close, assert_equivalent, checked, ops, parse, random_feed, run

import onnxfold
from onnxfold._base.options import Options
from onnxfold._driver.plan import Plan
from onnxfold._driver.simplification import Simplification
from onnxfold._runtime import newest_opset
from onnxfold._storage import to_proto

IMAGE = "(float[1,2,6,6] x) => (float[?,?,?,?] y) {{ y = {} }}"
ANY_IMAGE = IMAGE.replace("6,6", "h,w")
DET = "(float[4,4] x) => (float y) { g = Gelu(x) y = Det(g) }"


def converted(text, old, new, weights=None, **options):
    result = checked(parse(text, old, **(weights or {})), opset=new, **options)
    onnx.checker.check_model(result.model, full_check=True)
    assert result.report.after.opset == new
    return result.model


def refusal(text, old, new, weights=None, **options):
    with pytest.raises(onnxfold.OptionError) as caught:
        onnxfold.simplify(parse(text, old, **(weights or {})), opset=new, **options)
    return str(caught.value)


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
    original = parse(IMAGE.format(call), 7, s=(2,))
    new = checked(original, opset=21).model
    assert checked(new, opset=7).report.after.opset == 7


@pytest.mark.parametrize("opset", [11, 13])
def test_a_resize_with_computed_scales_keeps_its_pixels(opset):
    text = "(float[1,1,6,6] x, float[4] s) => (float[?,?,?,?] y) { y = Resize(x, s) }"
    x = np.arange(36, dtype=np.float32).reshape(1, 1, 6, 6)
    scales = ([1, 1, 0.7, 0.6], [1, 1, 1.7, 2.5], [1, 1, 0.7, 2.5])
    converted(text, 10, opset, feeds=[{"x": x, "s": np.float32(each)} for each in scales])


def test_only_the_sampling_of_opset_10_goes_back_to_it():
    doubled = {"s": np.float32([1, 1, 2, 2])}
    assert ops(converted(IMAGE.format("Resize(x, , s)"), 13, 9, doubled)) == ["Upsample"]
    assert ops(converted(IMAGE.format("Resize(x, , , s)"), 13, 10, {"s": [1, 2, 12, 6]})) == [
        "Resize"
    ]
    stretched = {"s": np.float32([1, 1, 1.5, 2])}
    assert "Resize" not in ops(converted(IMAGE.format("Resize(x, , s)"), 13, 10, stretched))
    older = 'Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "{}">(x, , s)'
    converted(IMAGE.format(older.format("floor")), 13, 10, stretched)
    assert "samples" in refusal(ANY_IMAGE.format(older.format("ceil")), 13, 10, stretched)
    shrunk = {"s": np.float32([1, 1, 0.7, 1])}
    assert "would do is 10" in refusal(ANY_IMAGE.format(older.format("ceil")), 13, 9, shrunk)


def test_a_removed_way_of_sampling_gets_its_equal():
    call = """Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn",
        nearest_mode = "{}">(x, r, s)"""
    weights = {"r": np.float32([]), "s": np.float32([1, 1, 0.5, 2.5])}
    converted(IMAGE.format(call.format("floor")), 11, 13, weights)
    assert "highest opset that would do is 12" in refusal(
        ANY_IMAGE.format(call.format("ceil")), 11, 14, weights
    )


@pytest.mark.parametrize(("channels", "kept"), [("4", True), ("c", False)])
def test_group_normalization_18_has_a_scale_for_each_group(channels, kept):
    text = f"""(float[2,{channels},3] x) => (float[2,?,3] y) {{
        y = GroupNormalization<num_groups = 2>(x, s, b) }}"""
    x, scale, bias = np.float32(np.random.default_rng(0).normal(size=(2, 4, 3))), [2, 3], [5, 7]
    groups = x.reshape(2, 2, 6)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    expected = np.float32(normal * np.c_[scale] + np.c_[bias]).reshape(x.shape)
    model = parse(text, 18, s=np.float32(scale), b=np.float32(bias))
    result = onnxfold.simplify(model, opset=21, verify=False).model
    assert ("GroupNormalization" in ops(result)) == kept
    assert_close([expected], run(result, x=x))


SCAN_8 = """(float[b,2] start, float[b,3,2] x, int64[b] lengths)
    => (float[b,2] end, float[b,3,2] y) {
    end, y = Scan<num_scan_inputs = 1, directions = [1],
        body = step (float[2] sum, float[2] item) => (float[2] next, float[2] out) {
            next = Add(sum, item)  out = Tanh(next) }>(, start, x) }"""


@pytest.mark.parametrize("opset", [9, 21])
def test_scan_8_scans_a_batch(opset):
    converted(SCAN_8, 8, opset)
    assert "lengths of their own" in refusal(SCAN_8.replace("(, ", "(lengths, "), 8, opset)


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
    model.graph.input[0].type.denotation = "IMAGE"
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
    assert "does not fit its definition" in refusal(IMAGE.format("Softmax<stray = 1>(x)"), 11, 13)


def test_a_limit_that_float32_would_round_stays_an_input():
    text = "(double[n] x) => (double[n] y) { y = Clip(x, low) }"
    result = onnxfold.simplify(parse(text, 13, low=0.1), opset=10, verify=False)
    assert ops(result.model) == ["Max"]


@pytest.mark.parametrize(
    ("call", "dtype", "new"),
    [("Mul(x, x)", "uint8", 13), ("Clip(x, k)", "int8", 11), ("Pad(x, p)", "int32", 10)],
)
def test_a_type_that_the_op_once_lacked_is_widened(call, dtype, new):
    text, x = f"({dtype}[3] x) => ({dtype}[?] y) {{ y = {call} }}", np.array([3, 100, 127], dtype)
    weights = {"k": np.array(7, dtype), "p": [1, 2]}
    converted(text, 14, new, weights, feeds=[{"x": x}])


def test_integers_are_not_computed_in_floats_that_would_round_them():
    text = "(int64[3] x) => (int64[?] y) { y = Pad(x, p) }"
    assert "int64" in refusal(text, 14, 10, {"p": [1, 2]})


def test_a_kept_node_is_respelled_but_not_lowered():
    converted(IMAGE.format("ReduceMean<axes = [1]>(x)"), 13, 18, keep=["ReduceMean"])
    assert "is to be kept" in refusal(IMAGE.format("Gelu(x)"), 20, 17, keep=["Gelu"])


def test_nothing_fuses_into_an_op_that_the_final_opset_lacks():
    spelled_out = converted(IMAGE.format("Gelu(x)"), 20, 17)
    assert "Gelu" not in ops(spelled_out)
    assert ops(checked(spelled_out, opset=20).model) == ["Gelu"]


def test_swish_is_written_only_where_onnxruntime_loads_it():
    if newest_opset() < 25:
        pytest.skip("onnxruntime is too old")
    assert ops(converted(IMAGE.format("Swish(x)"), 24, 25)) == ["Sigmoid", "Mul"]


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
    assert ops(checked(parse(IMAGE.format("Gelu(x)"), 20), plan=plan).model).count("Erf") == 1
    assert result.report.after.opset == 20
    assert "The opset stays 20" in result.report.warnings[0]


def test_losing_quantisation_is_said():
    text = IMAGE.format("DequantizeLinear(q, s, z)").replace("{ ", "{ q = QuantizeLinear(x, s, z) ")
    model = parse(text, 13, s=(2,), z=np.int8([0, 1]))
    assert "float arithmetic" in checked(model, opset=11).report.warnings[0]
    model = parse(text, 13, s=np.float32(0.1), z=np.int8(1))
    assert not checked(model, opset=11).report.warnings


def test_latest_is_the_newest_that_onnxruntime_loads():
    result = checked(parse(IMAGE.format("Relu(x)"), 13), opset="latest")
    assert result.report.after.opset == newest_opset() >= 22


@pytest.mark.parametrize(
    ("options", "version"),
    [({}, 10), ({"opset": 7}, 3), ({"opset": 13}, 7), ({"opset": 17}, 8), ({"ir_version": 9}, 9)],
)
def test_the_ir_version(options, version):
    assert checked(parse(IMAGE.format("Relu(x)"), 17), **options).model.ir_version == version


def test_the_ir_version_holds_the_content():
    assert converted(IMAGE.format("Add(x, w)"), 17, 7, {"w": (6,)}).ir_version == 4
    model = parse("(int4[2] x) => (float[2] y) { y = vendor.Op(x) }", 17)
    assert onnxfold.simplify(model, opset=13, verify=False).model.ir_version == 10


@pytest.mark.parametrize(
    ("version", "message"), [(8, "opset 21 came with version 10.*--opset 18"), (99, "Choose 10 to")]
)
def test_an_ir_version_that_cannot_be(version, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        onnxfold.simplify(parse(IMAGE.format("Relu(x)"), 21), ir_version=version)


@pytest.mark.parametrize("low", [1, 2])
def test_an_old_clip_has_its_bounds_in_order(low):
    text = "(float[2,3] x) => (float[2,3] y) { y = Clip(x, low, high) }"
    model = parse(text, low=np.float32(low), high=np.float32(1))
    assert ops(checked(model, opset=10).model) == ["Clip"]


def test_an_affine_grid_is_refused_rather_than_given_its_faulty_body():
    text = "(float[2,2,3] t) => (float[2,1,6,2] y) { y = AffineGrid<align_corners = 1>(t, s) }"
    with pytest.raises(onnxfold.OptionError, match="AffineGrid"):
        onnxfold.simplify(parse(text, 20, s=np.array([2, 3, 1, 6])), opset=19, verify=False)
