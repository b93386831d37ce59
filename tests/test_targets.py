"""The static check for each runtime. test_consumers.py holds it to the real ones."""

import shlex

import numpy as np
import onnx
import pytest
from command_line import command, write
from helpers import FIXTURES, checked, constants, parse
from target_cases import CASES, SCALAR_LIMITS, case, empty_branch

import onnxfold


def blockers(model, target, input_shapes=None):
    model = parse(model, 19) if isinstance(model, str) else model
    return onnxfold.inspect(model, input_shapes, target=target).blockers


@pytest.mark.parametrize("target", ["tract", "openvino"])
@pytest.mark.parametrize("name", CASES)
def test_small_models(name, target):
    model, rules = case(name, target)
    assert [each.rule for each in blockers(model, target) if each.sure] == rules


PIN = ("--input-shape", "1,3,64,64")


@pytest.mark.parametrize("target", ["tensorrt", "openvino", "tract"])
def test_an_ordinary_model_is_clear(target):
    ran = command("inspect", FIXTURES / "resnet50.onnx", "--target", target, *PIN)
    assert ran.code == 0
    assert "0 blockers, 0 warnings" in ran.out


COMPUTED_AXES = """(float[2,3] x) => (float[2,1] y) <int64[1] zero = {0}, int64[1] one = {1}> {
    axes = Add(zero, one)   y = ReduceSum(x, axes) }"""
SEQUENCE = """(float[2] x) => (float[4] y) {
    both = SequenceConstruct(x, x)   y = ConcatFromSequence<axis = 0>(both) }"""


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (FIXTURES / "gru_constantfill.onnx", "tract"),
        (FIXTURES / "zoo_rcnn_quirks.onnx", "tensorrt"),
        (FIXTURES / "tf_detector.onnx", "openvino"),
        (COMPUTED_AXES, "tensorrt"),
        (SEQUENCE, "tensorrt"),
        (SCALAR_LIMITS, "tract"),
    ],
    ids=["relic", "zeros", "passed-on", "axes", "sequence", "limits"],
)
def test_what_simplifying_cures_still_blocks_the_file(model, target, tmp_path):
    path = write(tmp_path / "m.onnx", parse(model)) if isinstance(model, str) else model
    found = onnxfold.inspect(path, target=target)
    assert (found.blocked, found.cut) == (True, ())
    sure = [each for each in found.blockers if each.sure]
    assert all(each.simplifying_cures and "Run onnxfold" in each.cure for each in sure)
    assert command("inspect", path, "--target", target).code == 1
    assert command(path, tmp_path / "out.onnx", "--target", target).code == 0
    assert command("inspect", tmp_path / "out.onnx", "--target", target).code == 0


def test_warnings_alone_exit_0(tmp_path):
    ran = command("inspect", write(tmp_path / "m.onnx", empty_branch()), "--target", "openvino")
    assert ran.code == 0
    assert "0 blockers, 1 warning" in ran.out


def with_a_tensor_list():
    """Read in a way that, unlike stacking, has no repair."""
    model = onnx.load(FIXTURES / "tf_tensorlist.onnx")
    (reader,) = (node for node in model.graph.node if node.op_type == "TensorListStack")
    reader.op_type, reader.name = "TensorListGather", "reader"
    return model


def test_simplifying_lists_blockers_and_exits_0(tmp_path):
    onnx.save(with_a_tensor_list(), tmp_path / "list.onnx")
    arguments = (tmp_path / "list.onnx", tmp_path / "out.onnx", "--target", "tensorrt")
    ran = command(*arguments)
    assert ran.code == 0
    for part in ("TensorListGather 'reader'", "Loop 'Loop7'", "plugin", "is static"):
        assert part in ran.out
    assert "will still reject" in command(*arguments, "--quiet").err


@pytest.mark.parametrize("target", ["tensorrt", "openvino", "tract"])
def test_a_tensor_list_is_named_with_its_loop(target):
    found = blockers(with_a_tensor_list(), target, {"images": [2, 8, 8, 3]})
    assert {each.op for each in found} == {"Loop", "TensorListGather"}


def test_a_pin_is_the_cure_where_it_is_enough():
    model = parse("""(float[N] x) => (float[?] y) {
        n = Shape(x)   pads = Concat<axis = 0>(n, n)   y = Pad(x, pads) }""")
    found = blockers(model, "tract")
    assert [each.rule for each in found] == ["dynamic-input", "computed-pads"]
    assert all("--input-shape" in each.cure and not each.sure for each in found)
    assert not onnxfold.simplify(model, {"x": [3]}, target="tract").report.blockers


def test_tract_is_warned_of_named_sizes_in_value_info():
    model = parse("(float[N] x) => (float[N] y) <float[N] t> { t = Sin(x)   y = Cos(t) }")
    (found,) = blockers(model, "tract", {"x": [2]})
    assert (found.rule, found.sure, found.simplifying_cures) == ("named-sizes", False, True)
    assert not blockers(onnxfold.simplify(model, target="tract").model, "tract", {"x": [2]})


@pytest.mark.parametrize("target", ["tract", "openvino"])
def test_functions_and_sparse_weights_are_named(target):
    model = parse("""(float[2] x) => (float[2] y) { t = local.Twice(x)   y = Add(t, w) }
        <domain: "local", opset_import: ["": 17]> Twice(a) => (b) { b = Add(a, a) }""")
    values, indices = np.ones(1, np.float32), np.zeros(1, np.int64)
    parts = onnx.numpy_helper.from_array(values, "w"), onnx.numpy_helper.from_array(indices)
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [2]))
    found = [(each.rule, each.simplifying_cures) for each in blockers(model, target)]
    assert found == [("local-function", True), ("sparse-initializer", False)]


def test_a_node_that_may_never_be_read_is_no_sure_blocker():
    dead = "(float[2,2] x) => (float[2,2] y) { unused = Det(x)   y = Relu(x) }"
    assert [each.sure for each in blockers(dead, "tract")] == [False]


@pytest.mark.parametrize(
    ("name", "target"),
    [("cntk_custom", "tensorrt"), ("cntk_custom", "tract"), ("cntk_custom", "openvino")],
)
def test_the_printed_cut_leaves_no_blocker(name, target, tmp_path):
    path, out = FIXTURES / f"{name}.onnx", tmp_path / "out.onnx"
    lines = command("inspect", path, "--target", target).out.splitlines()
    (cut,) = [shlex.split(line) for line in lines if line.startswith("    --outputs")]
    assert command(path, out, "--no-verify", "--target", target, *cut).code == 0
    assert not onnxfold.inspect(out, target=target).blocked


def test_limits_become_vectors_only_for_tract():
    def ranks(**options):
        model = checked(parse(SCALAR_LIMITS), **options).model
        return {np.ndim(array) for array in constants(model).values()}

    assert (ranks(), ranks(target="tract")) == ({0}, {1})


def test_each_cure_is_reported_with_its_reason(tmp_path):
    path, page = write(tmp_path / "m.onnx", parse(SCALAR_LIMITS)), tmp_path / "report.html"
    (cure,) = onnxfold.simplify(path, target="tract").report.to_dict()["cures"]
    assert (cure["rule"], cure["op"], cure["nodes"]) == (
        "vector-limits",
        "NonMaxSuppression",
        ["y"],
    )
    ran = command(path, tmp_path / "out.onnx", "--target", "tract", "--report", page)
    assert cure["reason"] in ran.out
    assert cure["reason"] in page.read_text("utf-8")


@pytest.mark.parametrize("pins", [None, {"x": [2, 4, 3]}])
def test_each_group_norm_keeps_the_shape_of_its_own_input_for_onnxruntime(pins):
    layer = """g{0} = Reshape({0}, groups)   n{0} = InstanceNormalization(g{0}, two, two)
        s{0} = Shape({0})   r{0} = Reshape(n{0}, s{0})   {1} = Sin(r{0})   """
    body = layer.format("x", "h") + layer.format("h", "y")
    text = f"(float[N,4,W] x) => (float[N,4,W] y) {{ {body} }}"
    model = parse(text, groups=np.int64([0, 2, -1]), two=(2,))
    result = checked(model, input_shapes=pins, target="onnxruntime")
    assert [n.input[0] for n in result.model.graph.node if n.op_type == "Shape"] == ["x", "h"]
    assert not result.report.blockers
