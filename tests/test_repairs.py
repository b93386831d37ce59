import numpy as np
import onnx
import pytest
from helpers import FIXTURES, SIZES, assert_close, assert_equivalent, ops, parse, random_feed, run

import onnxfold

REMOVED_OPS = {"Affine", "ConstantFill", "Crop", "DynamicSlice", "GivenTensorFill", "ImageScaler"}
REMOVED_OPS |= {"ParametricSoftplus", "Scale", "ScaledTanh"}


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
    assert REMOVED_OPS.isdisjoint(ops(model))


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


def test_a_plugin_that_shares_a_removed_op_s_name_stays():
    model = parse("(float[2] x) => (float[2] y) { y = Scale<factor = 3.0>(x) }", 13)
    assert ops(onnxfold.simplify(model).model) == ["Scale"]


def assert_repaired_to(broken, right, words, sizes=(2, 3)):
    result = repaired(broken)
    assert [repair for repair in result.report.repairs if words in repair]
    assert_equivalent(right, result.model, [random_feed(result.model, sizes)])
    return result.model


def assert_left_alone(model):
    assert not onnxfold.simplify(model, verify=False).report.repairs


NORM = "(float[N,2,3] x) => (float[N,2,3] y) { y = BatchNormalization%s(x, p, p, p, p) }"


@pytest.mark.parametrize(("opset", "spatial"), [(7, 0), (8, 0), (11, 0), (11, 1)])
def test_parameters_for_each_channel_are_spatial(opset, spatial):
    broken = parse(NORM % f"<spatial = {spatial}>", opset, p=(2,))
    assert_repaired_to(broken, parse(NORM % "", opset, p=(2,)), "as spatial")


def test_other_batch_normalizations_stay_as_they_are():
    assert_left_alone(parse(NORM % "<spatial = 0>", 8, p=(2, 3)))
    assert_left_alone(parse(NORM % "<spatial = 1>", 8, p=(2,)))
    assert_left_alone(parse(NORM % "<spatial = 0, flavour = 1>", 11, p=(2,)))


PRELU = "(float[%s] x) => (float[%s] y) { y = PRelu(x, slope) }"


def test_a_slope_that_fits_only_the_channels():
    text = PRELU % (("N,3,4,5",) * 2)
    assert_repaired_to(parse(text, 9, slope=(3,)), parse(text, 9, slope=(3, 1, 1)), "each channel")


@pytest.mark.parametrize("shape", ["N,3,4,3", "N,3,4,W", "N,2,4,5", "N,3", "3"])
def test_a_slope_with_another_reading_or_none_stays(shape):
    assert_left_alone(parse(PRELU % (shape, shape), 9, slope=(3,)))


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


CAST = """(int64[N] n, %s[N] x) => (%s[N] y) <float16[N] c> {
    c = Cast<to = %d>(n)  r = Relu(c)  y = %s }"""


@pytest.mark.parametrize("last", ["Add(r, x)", "Sqrt(r)"])
def test_a_cast_that_a_float16_converter_left(last):
    broken, right = (parse(CAST % ("float16", "float16", to, last)) for to in (1, 10))
    assert_repaired_to(broken, right, "cast to float16")


@pytest.mark.parametrize(("result", "last"), [("float", "Add(r, x)"), ("int64", "Cast<to = 7>(r)")])
def test_a_cast_whose_declaration_may_be_what_is_stale_stays(result, last):
    assert_left_alone(parse(CAST % ("float", result, 1, last)))


LIST = """(float[2] x, int64 n) => (float[?,2] y) <bool t = {1}> {
    state, rows = Loop(n, t, x) <body = g(int64 i, bool c, float[2] a)
        => (bool d, float[2] b, float[2] r) { d = Identity(c)  b = Neg(a)  r = Exp(a) }>
    first = Identity(%s)  second = Identity(first)  y = %s }"""


def test_a_list_that_a_loop_has_stacked():
    model = repaired(parse(LIST % ("rows", "TensorListStack(second, n)"))).model
    feed = {"x": np.float32([1, 2]), "n": np.array(3)}
    assert_equivalent(parse(LIST % ("rows", "Identity(second)")), model, [feed])


@pytest.mark.parametrize("source", ["state", "x"])
def test_any_other_list_stays(source):
    assert_left_alone(parse(LIST % (source, "TensorListStack(second, n)")))


@pytest.mark.parametrize("node", ["y = TensorListStack()", "y, z = TensorListStack(second)"])
def test_a_plugin_of_another_form_is_no_list_stack(node):
    assert_left_alone(parse((LIST % ("rows", "")).replace("y =  }", node + "}")))


def test_a_batch_normalization_of_another_domain_stays():
    text = NORM.replace("Batch", "vendor.Batch") % "<spatial = 0>"
    assert_left_alone(parse(text, 8, p=(2,)))


@pytest.mark.parametrize(("shape", "slope"), [("N,3,4,5", (3, 1, 1)), ("N,1,4,5", (1,))])
def test_a_slope_that_broadcasts_stays(shape, slope):
    assert_left_alone(parse(PRELU % (shape, shape), 9, slope=slope))


def test_two_stale_casts_that_meet():
    text = """(int64[N] n) => (int64[N] y) <float16[N] a, float16[N] b> {{
        a = Cast<to = {0}>(n)  m = Neg(n)  b = Cast<to = {0}>(m)
        s = Max(a, b)  y = Cast<to = 7>(s) }}"""
    assert_repaired_to(parse(text.format(1)), parse(text.format(10)), "cast to float16")
