import numpy as np
import onnx
import pytest
from helpers import FIXTURES, SIZES, assert_close, assert_equivalent, ops, parse, random_feed, run

import onnxfold

RELICS = {"Affine", "ConstantFill", "Crop", "DynamicSlice", "GivenTensorFill", "ImageScaler"}
RELICS |= {"ParametricSoftplus", "Scale", "ScaledTanh"}


def repaired(model, **options):
    result = onnxfold.simplify(model, **options)
    onnx.checker.check_model(result.model, full_check=True)
    assert result.report.repairs
    assert (result.report.verification.verdict, result.report.undone) == ("verified", ())
    return result


@pytest.mark.parametrize(
    "name",
    ["gru_constantfill", "legacy_experimental", "legacy_fills", "legacy_opset6", "zoo_rcnn_quirks"],
)
def test_old_exports_compute_what_their_references_do(name):
    model = repaired(FIXTURES / f"{name}.onnx").model
    reference = FIXTURES / f"{name}.reference.onnx"
    reference = onnx.load(reference if reference.exists() else FIXTURES / f"{name}.onnx")
    sizes = [(32, 48)] if "rcnn" in name else [(2, 12, 16), (3, 11, 13)]
    assert_equivalent(reference, model, [random_feed(model, each) for each in sizes])
    assert RELICS.isdisjoint(ops(model))


def test_each_repair_is_reported():
    repairs = " ".join(repaired(FIXTURES / "zoo_rcnn_quirks.onnx").report.repairs)
    assert all(words in repairs for words in ("written as 0", "stray attribute", "element type"))


def test_an_omitted_input_keeps_its_place():
    nodes = repaired(FIXTURES / "gru_constantfill.onnx").model.graph.node
    last_gru = [node for node in nodes if node.op_type == "GRU"][-1]
    assert (len(last_gru.input), last_gru.input[4]) == (6, "")


@pytest.mark.parametrize("opset", [7, 8, 9, 13])
def test_constant_fill_in_any_opset(opset):
    text = (
        "(float[N,2] x) => (float[N,2,3] y) { y = ConstantFill<value = 1.5, extra_shape = [3]>(x) }"
    )
    (filled,) = run(repaired(parse(text, opset)).model, x=np.zeros((4, 2), np.float32))
    assert_close(np.full((4, 2, 3), 1.5, np.float32), filled)


@pytest.mark.parametrize("opset", [8, 9])
def test_thresholded_relu_before_it_was_standard(opset):
    model = parse("(float[N] x) => (float[N] y) { y = ThresholdedRelu<alpha = 0.5>(x) }", opset)
    feeds = [{"x": np.array([-np.inf, -1, 0.5, 0.6, 3], np.float32)}]
    assert_equivalent(model, repaired(model).model, feeds)


@pytest.mark.parametrize("opset", [10, 13])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample_after_its_time(opset, mode):
    text = f"""(float[1,1,H,W] x) => (float[1,1,A,B] y) <float[4] s = {{1, 1, 2, 1.5}}> {{
        y = Upsample<mode = "{mode}">(x, s) }}"""
    model = repaired(parse(text, opset)).model
    assert_equivalent(parse(text, 9), model, [random_feed(model, sizes) for sizes in SIZES])


def test_old_broadcasting_lines_up_at_the_axis():
    text = """(float[N,3,3,3] x, float[3] b) => (float[N,3,3,3] y) {
        y = Add<broadcast = 1, axis = 1>(x, b) }"""
    model = repaired(parse(text, 4)).model
    feed = random_feed(model, (2,))
    assert_close([feed["x"] + feed["b"][:, None, None]], run(model, **feed))


def test_a_reshape_of_opset_one():
    model = repaired(
        parse("(float[2,3] x) => (float[3,2] y) { y = Reshape<shape = [3, 2]>(x) }", 1)
    ).model
    assert run(model, x=np.zeros((2, 3), np.float32))[0].shape == (3, 2)


def test_unsorted_nodes():
    model = parse("(float[2] x) => (float[2] y) { y = Tanh(t) t = Neg(x) }")
    assert ops(repaired(model).model) == ["Neg", "Tanh"]


def test_a_plugin_that_shares_a_relic_s_name_stays():
    model = parse("(float[2] x) => (float[2] y) { y = Scale<factor = 3.0>(x) }", 13)
    assert ops(onnxfold.simplify(model).model) == ["Scale"]
