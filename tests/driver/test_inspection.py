"""What `inspect` says of a model: its regions, its values, and the pins that it suggests."""

import dataclasses
import shlex

import numpy as np
import onnx
import pytest
from command_line import assert_refused, command, finished, input_shapes, python, write
from helpers import FIXTURES, parse, run

import onnxfold

MASK_RCNN = FIXTURES / "mask_rcnn.onnx"
PINS = {"image": [3, 120, 160]}
SELECTION = """(float[N,4] x) => (float[?] kept, int64[2] size, float[N,4] plain) {
    found = NonZero(x)   size = Shape(found)   cast = Cast<to = 1>(found)
    kept = ReduceMax<axes = [0], keepdims = 0>(cast)   plain = Relu(x) }"""


@pytest.fixture(scope="module")
def mask_rcnn():
    return onnxfold.inspect(MASK_RCNN, PINS)


def causes(text, input_shapes=None, **options):
    regions = onnxfold.inspect(parse(text), input_shapes, **options).regions
    return [(region.cause, region.op, region.pin_removes) for region in regions]


def test_a_proto_bytes_and_a_path_give_the_same_frozen_answer(tmp_path, capfd):
    model = parse(SELECTION)
    before = model.SerializeToString()
    answers = [onnxfold.inspect(each) for each in (model, before, write(tmp_path / "m", model))]
    assert len({(each.regions, each.values, each.pin_flags) for each in answers}) == 1
    assert model.SerializeToString() == before
    assert capfd.readouterr() == ("", "")
    with pytest.raises(dataclasses.FrozenInstanceError):
        answers[0].regions = ()


def test_a_region_names_its_start_its_outputs_and_its_shape_nodes():
    inputs, data = onnxfold.inspect(parse(SELECTION)).regions
    assert (inputs.origins, inputs.nodes, inputs.outputs) == (("x",), 1, ("plain",))
    assert (data.op, data.origins, data.nodes) == ("NonZero", ("found",), 4)
    assert (data.outputs, data.shape_nodes) == (("kept", "size"), ("size",))


def test_a_pin_removes_just_the_regions_that_say_so():
    assert causes(SELECTION) == [("input", None, "yes"), ("data", "NonZero", "no")]
    assert causes(SELECTION, dims={"N": 2}) == [("data", "NonZero", "no")]


def test_a_selection_among_sizes_is_down_to_the_inputs():
    text = """(float[N] x) => (int64[1,?] y) {
        n = Shape(x)   ones = ConstantOfShape<value = float[1] {1}>(n)   y = NonZero(ones) }"""
    assert causes(text) == [("input", None, "yes")]
    assert causes(text, dims={"N": 3}) == []


BRANCHES = """y = If(c) <then_branch = t() => (float[?] a) { a = Relu(x) },
    else_branch = e() => (float[?] b) { b = Concat<axis = 0>(x, x) }> }"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(float[6] x, int64[2] s) => (float[?,?] y) { y = Reshape(x, s) }",
         ("data", "Reshape", "no")),
        ("(float[6] x) => (float[?] y) { a = vendor.A(x)  b = vendor.B(a)  y = Relu(b) }",
         ("unknown-op", "A", "no")),
        ("(float[2] x, bool c) => (float[?] y) {" + BRANCHES, ("control-flow", "If", "no")),
        ("(float[N] x) => (float[?] y) <int64 two = {2}> { n = Size(x)  c = Less(n, two)"
         + BRANCHES, ("input", None, "yes")),
        ("(seq(float[?]) s, int64 i) => (float[?] y) { y = SequenceAt(s, i) }",
         ("unproven", None, "no")),
    ],
)  # fmt: skip
def test_each_kind_of_cause(text, expected):
    assert causes(text) == [expected]


def test_a_loop_over_the_batch_may_go_with_a_pin():
    path = FIXTURES / "tf_detector.onnx"
    (loop,) = [region for region in onnxfold.inspect(path).regions if region.op == "Loop"]
    assert loop.pin_removes != "no"
    pinned = onnxfold.inspect(path, {"input_tensor": [1, 48, 80, 3]})
    assert [region.op for region in pinned.regions] == ["NonMaxSuppression"]


def test_a_cast_that_hides_a_size_points_to_max_dim():
    model = parse("""(float[N,4] x) => (float[?,?] y) {
        size = Shape(x)   narrow = Cast<to = 6>(size)   wide = Cast<to = 7>(narrow)
        y = ConstantOfShape(wide) }""")
    (region,) = onnxfold.inspect(model).regions
    assert "'narrow'" in region.reason
    assert "--max-dim" in region.cure
    (bounded,) = onnxfold.inspect(model, max_dim=4096).regions
    assert "--max-dim" not in bounded.cure


def test_mask_rcnn_has_a_handful_of_regions_that_explain_every_shape_node(mask_rcnn):
    starts = [region.op for region in mask_rcnn.regions]
    assert starts == [*["NonZero", "NonMaxSuppression"] * 2, "NonZero", "Loop"]
    explained = sum(len(region.shape_nodes) for region in mask_rcnn.regions)
    assert explained == mask_rcnn.simplified.ops["Shape"] + mask_rcnn.simplified.ops.get("Size", 0)
    assert mask_rcnn.regions[-1].outputs == ("masks",)


def test_values_have_the_files_names_and_true_sizes(mask_rcnn):
    model = onnx.load(MASK_RCNN)
    made = [out for node in model.graph.node if node.op_type != "Constant" for out in node.output]
    listed = [value for value in mask_rcnn.values if value.inside is None]
    assert [value.name for value in listed] == made
    convolutions = [value for value in listed if value.op == "Conv" and "backbone" in value.name]
    assert {type(size) for value in convolutions for size in value.shape} == {int}
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in listed)
    image = np.random.default_rng(0).random(PINS["image"], np.float32)
    for value, array in zip(listed, run(model, image=image), strict=True):
        if value.shape is not None:
            pairs = zip(value.shape, array.shape, strict=True)
            assert all(isinstance(ours, str) or ours == real for ours, real in pairs), value


def test_nodes_lists_shapes_and_where_unknown_sizes_start(tmp_path):
    ran = command("inspect", write(tmp_path / "m.onnx", parse(SELECTION)), "--nodes")
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert {"NonZero found int64[2, ?1]", "Relu plain float32[N, 4]"} <= set(lines)
    assert "?1 NonZero 'found'" in lines


def test_repairs_and_unknown_ops_are_named():
    assert onnxfold.inspect(FIXTURES / "cntk_custom.onnx").unknown_ops == (
        "ProposalLayer",
        "Combine",
    )
    relic = onnxfold.inspect(FIXTURES / "gru_constantfill.onnx")
    assert (relic.unknown_ops, relic.given.ops["ConstantFill"]) == ((), 2)
    assert any("ConstantFill" in repair for repair in relic.repairs)


def awkward_name():
    model = parse("(float[N,3] x) => (float[N,3] y) { y = Relu(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "it's $x:0"
    return model


def needs_a_multiple():
    return parse("""(float[1,L] x) => (float[1,?,?] y) <int64[3] s = {1, 3, -1}> {
        y = Reshape(x, s) }""")


@pytest.mark.parametrize(
    "model", [awkward_name(), needs_a_multiple(), "zoo_rcnn_quirks", "qwen_kv_cache"], ids=range(4)
)
def test_the_suggested_line_runs_as_it_is_pasted(model, tmp_path):
    model = onnx.load(FIXTURES / f"{model}.onnx") if isinstance(model, str) else model
    out = command("inspect", write(tmp_path / "my model.onnx", model)).out
    (line,) = [line for line in out.splitlines() if line.startswith("  onnxfold ")]
    assert command(*shlex.split(line)[1:], "--strict").code == 0
    shapes = input_shapes(tmp_path / "my model.folded.onnx").values()
    assert all(isinstance(size, int) and size for shape in shapes for size in shape)


def test_the_suggestion_keeps_the_pins_that_were_given():
    model = parse("(float[A] a, float[B,C] b) => (float[A] a, float[B,C] y) { y = Relu(b) }")
    flags = onnxfold.inspect(model, {"a": [7], "b": [None, 9]}).pin_flags
    assert flags[1::2] == ("a:7", "b:1,9")
    assert onnxfold.inspect(model, {"a": [7], "b": [2, 9]}).pin_flags == ()


def test_a_deep_graph_is_explained_without_recursion():
    chain = " ".join(f"v{n + 1} = Sin(v{n})" for n in range(3000))
    text = f"(float[N] v0) => (int64[1,?] y) {{ {chain}  y = NonZero(v3000) }}"
    found = onnxfold.inspect(parse(text), target="tract")
    assert [region.nodes for region in found.regions] == [3000, 1]


def test_bad_input_is_refused(tmp_path):
    path = write(tmp_path / "m.onnx")
    assert_refused(command("inspect", tmp_path / "none.onnx"), "none.onnx")
    assert_refused(command("inspect", path, "--target", "cuda"), "tensorrt, tensorrt-rtx, openvino")
    assert_refused(command("inspect", path, "--input-shape", "z:1,32"), "'x'")


def test_help_does_not_import_onnx():
    script = """import sys; from onnxfold._cli import run
run(["inspect", "--help"]); print("onnx" in sys.modules)"""
    out = finished(python("-c", script)).out
    assert "--nodes" in out
    assert out.endswith("False\n")
