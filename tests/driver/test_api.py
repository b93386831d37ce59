import numpy as np
import onnx
import pytest
from helpers import checked, constants, dims, ops, parse, simplified

import onnxfold

NET = """(float[batch,3,H,W] image, float[batch] other) => (float[batch,2] y, float[batch] z) {
    ["conv"] c = Conv(image, w)   ["same"] i = Identity(c)   p = GlobalAveragePool(i)
    f = Flatten(p)   y = Softmax(f)   z = Neg(other) }"""


def net():
    return parse(NET, w=(2, 3, 1, 1))


def test_the_public_names():
    assert {"simplify", "inspect", "compare", "Result", "Report", "OnnxfoldError"} <= {
        *onnxfold.__all__
    }
    assert all(getattr(onnxfold, name).__name__ == name for name in onnxfold.__all__)


def test_a_proto_bytes_and_a_path_give_the_same(tmp_path, capfd):
    model = net()
    before = model.SerializeToString()
    (path := tmp_path / "model.onnx").write_bytes(before)
    results = [
        onnxfold.simplify(given, dims={"H": 4}).model for given in (model, before, path, str(path))
    ]
    assert all(result == results[0] for result in results)
    assert model.SerializeToString() == before
    assert capfd.readouterr() == ("", "")


def test_save_writes_the_model_and_the_report_tells_its_size(tmp_path):
    result = onnxfold.simplify(net())
    result.save(path := tmp_path / "out.onnx")
    assert onnx.load(path) == result.model
    assert result.report.after.bytes == path.stat().st_size
    assert (result.report.before.nodes, result.report.after.nodes) == (6, 5)


def test_pins():
    model = checked(net(), input_shapes={"image": ["?", 3, 5, -1]}, dims={"batch": 2}).model
    assert [dims(value) for value in model.graph.input] == [[2, 3, 5, "W"], [2]]
    assert dims(model.graph.output[0]) == [2, 2]


def test_a_pin_may_override_a_static_size():
    result = onnxfold.simplify(
        parse("(float[1,4] x) => (float[1,4] y) { y = Relu(x) }"), {"x": [8, 4]}
    )
    assert (dims(result.model.graph.output[0]), result.report.verification.verdict) == (
        [8, 4],
        "verified",
    )


def test_a_pin_of_zero_survives_a_second_run():
    model = parse(
        "(float[P,2] past, float[1,2] new) => (float[T,2] y) { y = Concat<axis = 0>(past, new) }"
    )
    once = onnxfold.simplify(model, dims={"P": 0}).model
    twice = onnxfold.simplify(once)
    assert (twice.model, twice.report.repairs) == (once, ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_shapes": {"imgae": [1]}}, "Its inputs are: 'image', 'other'"),
        ({"input_shapes": {"image": [3, 4, 4]}}, r"has 4 dimensions \(batch,3,H,W\)"),
        ({"input_shapes": {"image": [1, 5, 4, 4]}}, "from 3 to 5: Conv 'conv' has weights"),
        ({"input_shapes": {"image": [1, 3, 4.5, 4]}}, "4.5 is no size"),
        ({"input_shapes": {"image": [1, 3, 4, 4]}, "dims": {"batch": 2}}, "Make the two agree"),
        ({"dims": {"bach": 1}}, "The named dimensions are: 'batch'"),
        ({"outputs": ["nowhere"]}, "no value 'nowhere'"),
        ({"skip": ["fuse-batchnorm"]}, "'fuse-batch-norm'"),
        ({"fold_limit": "lots"}, "Write it like"),
        ({"opset": 3}, "There is no opset 3"),
        ({"target": "tflite"}, "Choose tensorrt"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        onnxfold.simplify(net(), **options)


def test_outputs_cut_the_model():
    result = onnxfold.simplify(net(), outputs=["p"])
    assert ops(result.model) == ["Conv", "GlobalAveragePool"]
    assert [value.name for value in result.model.graph.input] == ["image"]
    assert dims(result.model.graph.output[0]) == ["batch", 2, 1, 1]
    assert result.report.verification.verdict == "verified"


@pytest.mark.parametrize(
    "options", [{"keep": "sa*"}, {"keep": ["i"]}, {"keep": "Identity"}, {"skip": "drop-identity"}]
)
def test_keep_and_skip(options):
    assert "Identity" in ops(checked(net(), **options).model)


def test_a_kept_weight_is_not_rewritten():
    text = "(float[N,2] x) => (float[N,2] y) { t = Transpose(w) y = MatMul(x, t) }"
    model = simplified(text, weights={"w": (2, 2)}, keep="w")
    assert (ops(model), list(constants(model))) == (["Transpose", "MatMul"], ["w"])


def test_a_pattern_that_matches_nothing_is_mentioned():
    assert "'absent*'" in onnxfold.simplify(net(), keep="absent*").report.warnings[0]


def test_metadata_and_names_stay():
    model = net()
    model.producer_name, model.doc_string, model.graph.node[0].doc_string = (
        "exporter",
        "about",
        "first",
    )
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    result = checked(model).model
    assert (result.producer_name, result.doc_string) == ("exporter", "about")
    assert (result.metadata_props, result.opset_import) == (
        model.metadata_props,
        model.opset_import,
    )
    assert (result.graph.node[0].name, result.graph.node[0].doc_string) == ("conv", "first")
    assert [node.output[0] for node in result.graph.node] == ["c", "p", "f", "y", "z"]


def test_only_the_assumptions_that_were_used_are_reported():
    assert not checked(parse("(float[N] x) => (float[N] y) { y = Relu(x) }")).report.assumptions
    swapped = parse("""(float[A,B] x) => (float[B,A] y) <int64[2] i = {1, 0}> {
        s = Shape(x)   t = Gather(s, i)   y = Reshape(x, t) }""")
    assert "non-empty" in checked(swapped, allow_empty=False).report.assumptions
    assert "non-empty" not in checked(swapped).report.assumptions


def test_shapes_behind_unknown_ops_are_believed_only_on_request():
    model = parse(
        "(float[4] x) => (int64[1] y) <float[7] m> { m = vendor.Mystery(x) y = Shape(m) }"
    )
    assert "Shape" in ops(onnxfold.simplify(model, verify=False).model)
    trusting = onnxfold.simplify(model, trust_shapes=True, verify=False)
    assert constants(trusting.model)["y"].tolist() == [7]
    assert "declared-shapes" in trusting.report.assumptions


@pytest.mark.parametrize(("old", "new"), [(11, 17), (17, 13), (9, 21)])
def test_opset_conversion(old, new):
    model = parse(NET, old, w=np.ones((200, 3, 1, 1), np.float32))
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 200
    result = onnxfold.simplify(model, opset=new)
    onnx.checker.check_model(result.model, full_check=True)
    assert (result.report.after.opset, result.report.verification.verdict) == (new, "verified")
    assert result.model.metadata_props == model.metadata_props


def test_an_op_that_the_older_opset_lacks_is_named():
    with pytest.raises(onnxfold.OptionError, match=r"Det 'y' has no form.* would do is 11"):
        onnxfold.simplify(parse("(float[4,4] x) => (float y) { y = Det(x) }", 20), opset=9)


def test_the_graph_comes_before_the_opsets_as_protobuf_writes_them(tmp_path):
    result = onnxfold.simplify(net(), verify=False)
    result.save(path := tmp_path / "out.onnx")
    opsets = onnx.ModelProto(opset_import=result.model.opset_import).SerializeToString()
    assert path.read_bytes().endswith(opsets)


def test_keep_reaches_into_local_functions():
    text = """(float[2] x) => (float[2] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 17]> F(a) => (b) { t = Identity(a)  b = Relu(t) }"""
    model = simplified(text, keep=["Identity"])
    assert model.functions or "Identity" in ops(model)


def test_keep_matches_a_constant_node_by_its_name():
    text = """(float[2] x) => (float[2] y) {
        [ones] c = Constant<value = float[2] {1, 1}>()  y = Mul(x, c) }"""
    assert "Mul" in ops(simplified(text, keep=["ones"]))


def test_keep_holds_an_unused_initializer():
    text = "(float[2] x) => (float[2] y) <float[2] anchors = {1, 2}> { y = Relu(x) }"
    assert [t.name for t in simplified(text, keep=["anchors"]).graph.initializer] == ["anchors"]


def test_kept_namesakes_in_two_branches_simplify_to_the_same_bytes_again():
    text = """(float[2] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = t() => (float[2] p) <float[2] w = {1, 2}> { p = Add(x, w) },
                   else_branch = e() => (float[2] q) <float[2] w = {3, 4}> { q = Add(x, w) }> }"""
    once = simplified(text, keep=["w"])
    assert onnxfold.simplify(once, verify=False, keep=["w"]).model == once


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_lowering_the_opset_keeps_a_softmax_on_its_axis(op):
    text = f"(float[2,3,4] x) => (float[2,3,4] y) {{ y = {op}<axis = 1>(x) }}"
    assert ops(checked(parse(text, 13), opset=12).model) == ["Transpose", op, "Transpose"]


@pytest.mark.parametrize("scales", [[1, 1, 0.7, 0.6], [1, 1, 1.7, 2.5]])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_raising_the_opset_keeps_a_resize_s_pixels(scales, mode):
    text = f'(float[1,1,6,6] x) => (float[1,1,A,B] y) {{ y = Resize<mode = "{mode}">(x, s) }}'
    assert checked(parse(text, 10, s=np.float32(scales)), opset=13).report.after.opset == 13


def test_a_cut_at_a_value_of_unknown_rank_warns():
    model = parse("(float[N,M] x) => (float y) { s = Squeeze(x) y = ReduceSum<keepdims = 0>(s) }")
    assert "rank of the output 's'" in onnxfold.simplify(model, outputs="s").report.warnings[0]


@pytest.mark.parametrize(("pattern", "left"), [("blk[0]/*", 2), ("blk[0]/i?", 2), ("blk0/*", 1)])
def test_brackets_are_plain_text_to_keep(pattern, left):
    model = parse("(float[2] x) => (float[2] y) { a = Identity(x)  y = Relu(a) }")
    model.graph.node[0].name = "blk[0]/id"
    assert len(onnxfold.simplify(model, keep=pattern, verify=False).model.graph.node) == left
