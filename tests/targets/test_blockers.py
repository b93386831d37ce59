"""How blockers, warnings and lowerings are found and reported, for any target."""

import shlex

import numpy as np
import onnx
import pytest
from command_line import command, write
from helpers import FIXTURES, parse, random_feed
from targets.checks import BRANCH_SIZES, SCALAR_LIMITS, attempt, branching, model_of

import onnxfold


def blockers(model, target, input_shapes=None):
    model = parse(model, 19) if isinstance(model, str) else model
    return onnxfold.inspect(model, input_shapes, target=target).blockers


TOP_K = model_of("k = Add(axis, first)  y, i = TopK(x, k)")
# Each is near to a model that breaks a limit of this runtime or of the other.
CLEAR = {
    "tract": [branching("Neg(x)"), TOP_K],
    "openvino": [
        *(BRANCH_SIZES, TOP_K, parse(SCALAR_LIMITS)),
        *map(model_of, ["y = Pad(v, pair)", "y = Reshape(v, pair)", "y = ReduceSum(x, axis)"]),
    ],
}
UNSUPPORTED = [model_of("y = Det(image)"), parse("(float x) => (float y) { y = vendor.Odd(x) }")]
each_model = pytest.mark.parametrize(
    ("target", "model", "rules"),
    [(target, model, []) for target in CLEAR for model in CLEAR[target]]
    + [(target, model, ["missing-op"]) for target in CLEAR for model in UNSUPPORTED],
)


@each_model
def test_an_unsupported_op_blocks_and_a_near_miss_does_not(target, model, rules):
    assert [each.rule for each in blockers(model, target) if each.sure] == rules


@each_model
def test_the_runtime_loads_only_what_has_no_blocker(target, model, rules, runtimes):
    stage = attempt(runtimes(target), model, random_feed(model, [2])).stage
    assert (stage == "not loaded") == bool(rules)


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
def test_what_simplifying_removes_still_blocks_the_file(model, target, tmp_path):
    path = write(tmp_path / "m.onnx", parse(model)) if isinstance(model, str) else model
    found = onnxfold.inspect(path, target=target)
    assert (found.blocked, found.cut) == (True, ())
    sure = [each for each in found.blockers if each.sure]
    assert all(each.simplifying_cures and "Run onnxfold" in each.cure for each in sure)
    assert command("inspect", path, "--target", target).code == 1
    assert command(path, tmp_path / "out.onnx", "--target", target).code == 0
    assert command("inspect", tmp_path / "out.onnx", "--target", target).code == 0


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


def test_a_pin_is_the_fix_where_it_is_enough():
    model = parse("""(float[N] x) => (float[?] y) {
        n = Shape(x)   pads = Concat<axis = 0>(n, n)   y = Pad<mode = "edge">(x, pads) }""")
    found = blockers(model, "tract")
    assert [each.rule for each in found] == ["dynamic-input", "computed-pads"]
    assert all("--input-shape" in each.cure and not each.sure for each in found)
    assert not onnxfold.simplify(model, {"x": [3]}, target="tract").report.blockers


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


def test_each_lowering_is_reported_with_its_reason(tmp_path):
    path, page = write(tmp_path / "m.onnx", parse(SCALAR_LIMITS)), tmp_path / "report.html"
    (lowering,) = onnxfold.simplify(path, target="tract").report.to_dict()["cures"]
    assert (lowering["rule"], lowering["op"], lowering["nodes"]) == (
        "vector-limits",
        "NonMaxSuppression",
        ["y"],
    )
    ran = command(path, tmp_path / "out.onnx", "--target", "tract", "--report", page)
    assert lowering["reason"] in ran.out
    assert lowering["reason"] in page.read_text("utf-8")
