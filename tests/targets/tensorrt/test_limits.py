"""TensorRT's limits. If TensorRT-RTX is installed, they are checked against its builder too."""

import numpy as np
import onnx
import pytest
from helpers import FIXTURES, checked, op_counts, ops, parse, random_feed
from targets.checks import BRANCH_RANKS, BRANCH_SIZES, attempt, model_of

import onnxfold

CONSTANTS = """<int64[1] first = {0}, int64[1] one = {1}, bool yes = {1}, int64 five = {5},
    float s = {0.5}, int8 z = {0}, int8 three = {3}, int8[4] q = {1, 2, 3, 4}>"""
IMAGE, STEPS = "float[1,2,8,8] x", "float[5,2,3] x"
HEADS = "{0}[1,2,4,{1}] x, {0}[1,2,6,{1}] k, {0}[1,2,6,{1}] v".format
ROI_ALIGN = "RoiAlign<sampling_ratio = 2>"
RNN = {"w": (2, 4, 3), "r": (2, 4, 4)}


def model(inputs, nodes, result="float", opset=19, **weights):
    nodes = nodes if "y =" in nodes or "y, " in nodes else f"y = {nodes}"
    return parse(f"({inputs}) => ({result}[] y) {CONSTANTS} {{ {nodes} }}", opset, **weights)


def loop(control, body="on = Identity(go)  w = Neg(v)", stacks=False):
    return model(
        "float[2] x, int64 n, bool c",
        f"""{"u, " * stacks}y = Loop({control}, x) <body = b (int64 i, bool go, float[?] v)
            => (bool on, float[] w{", float[] e" * stacks})
            {{ {body} {"e = Abs(v)" * stacks} }}>""",
    )


def resize(mode, *scales):
    return model(IMAGE, f'Resize<mode = "{mode}">(x, "", k)', k=np.array(scales, np.float32))


def rnn(attributes):
    return model(STEPS, f'RNN<direction = "bidirectional", {attributes}>(x, w, r)', **RNN)


def sized_by(declared):
    return model(f"float[6] x, {declared} k", "e = Cast<to = 7>(k)  y = Slice(x, first, e)")


QUANTIZE = "u = QuantizeLinear(x, {0})  y = DequantizeLinear(u, {0})".format
COUNTS = "f = Cast<to = 1>(i)  on = Less(f, s)  w = Neg(v)"
GROWS = "on = Identity(go)  w = Concat<axis = 0>(v, x)"
CHOOSES = """e = If(c) <then_branch = a () => (int64[1] p) { p = Identity(first) },
    else_branch = b () => (int64[1] r) { r = Identity(one) }>  """
IN_BRANCH = """e = ArgMax<axis = 1, keepdims = 0>(x)  f = Identity(one)  y = If(c) <
    then_branch = a () => (float[] p) { p = Slice(x, first, %s, one) },
    else_branch = b () => (float[] r) { r = Neg(x) }>"""
# A rule, a model that it blocks, and one that is nearly the same and builds.
RULES = [
    ("missing-op", model("float[2,2] x", "d = Det(x)  y = Relu(x)"), model(IMAGE, "Relu(x)")),
    ("rank", *(model(f"float[{'1,' * n}2] x", "Relu(x)") for n in (8, 7))),
    ("unknown-rank", *(model(x, "Conv(x, w)", w=(2, 2, 1, 1)) for x in ("float[] x", IMAGE))),
    ("element-type", *(model(f"{t}[2] x", "Cast<to = 1>(x)") for t in ("int16", "uint8"))),
    ("declared-type", *(model(f"{IMAGE}, {t}[2] k", "Relu(x)") for t in ("uint32", "int32"))),
    ("uint8", *(model(f"{t}[2,3] x", "Transpose(x)", t) for t in ("uint8", "int8"))),
    ("uint8", *(model(IMAGE, f"u = Cast<to = {t}>(x)  y = Cast<to = 1>(u)") for t in (2, 3))),
    ("quantized-constant", *(model("int8[4] x", f"Add(x, {b})", "int8") for b in "qx")),
    ("quantized-type", model("float8e4m3fn[2] x", "Cast<to = 1>(x)"),
     model("float8e4m3fn[2] x", "DequantizeLinear(x, s)")),
    ("zero-point", model(IMAGE, QUANTIZE("s, three")), model(IMAGE, QUANTIZE("s, z"))),
    ("computed-zero-point",
     model(f"{IMAGE}, int8 k", QUANTIZE("s, k")), model(IMAGE, QUANTIZE("s"))),
    ("scale", *(model(IMAGE, QUANTIZE("k, z"), k=np.float32(k)) for k in (0, 1))),
    ("computed-axes", *(model(IMAGE, f"a = {e}  y = ReduceSum(x, a)")
                        for e in ("Add(one, one)", "Identity(one)"))),
    ("spatial-rank",
     *(model(f"float[{'1,' * n}1] x", "Conv(x, w)", w=(1,) * (n + 1)) for n in (5, 4))),
    ("dynamic-weights", *(model(f"{IMAGE}, float[{n},2,1,1] w", "Conv(x, w)") for n in "N2")),
    ("dynamic-channels", *(model(f"float[{n},4,4] x", "ConvTranspose(x, w)", w=(2, 2, 1, 1))
                           for n in ("1,C", "N,2"))),
    ("dynamic-rank", *(model(f"float[1] x, int64[{n}] k", "Expand(x, k)") for n in "N2")),
    ("stride-and-dilation",
     *(model(IMAGE, f"ConvTranspose<dilations = [2, 2], strides = [{n}, 1]>(x, w)",
                                    w=(2, 2, 2, 2)) for n in (2, 1))),
    ("unsupported-form", *(model(IMAGE, f"MaxPool<kernel_shape = [2, 2], dilations = [{n}, 1]>(x)")
                           for n in (2, 1))),
    ("pool-norm", *(model(IMAGE, f"LpPool<kernel_shape = [2, 2], p = {p}>(x)") for p in (3, 1))),
    ("pool-window", *(model("float[1,1,320,320] x", f"MaxPool<kernel_shape = [{n}, {n}]>(x)")
                      for n in (317, 316))),
    ("lrn-window", *(model(IMAGE, f"LRN<size = {n}>(x)") for n in (4, 15))),
    ("more-outputs",
     *(model(IMAGE, f"y, {m} = LayerNormalization(x, w)", w=(8,)) for m in ("m", '""'))),
    ("resize-axes", resize("cubic", 1, 2, 2, 1), resize("linear", 1, 2, 2, 1)),
    ("two-activations",
     *(rnn(f'hidden_size = 4, activations = ["Relu", "{a}"]') for a in ("Tanh", "Relu"))),
    ("hidden-size", rnn("layout = 0"), rnn("hidden_size = 4")),
    ("top-k",
     *(model("float[1,4000] x", "y, i = TopK(x, k)", k=np.array([k])) for k in (3841, 3840))),
    ("einsum-capitals", *(model(STEPS, f'Einsum<equation = "{a}bc->b">(x)') for a in "Aa")),
    ("low-rank", *(model(f"float[{n}] x", "Softmax(x)") for n in ("4", "1,4"))),
    ("vector-by-batch", *(model("float[4] x", "MatMul(x, w)", w=(n, 4, 3)) for n in (2, 1))),
    ("attention-kernel",
     *(model(HEADS(t, 16), "Attention(x, k, v)", t, 23) for t in ("float", "float16"))),
    ("attention-kernel",
     *(model(HEADS("float16", n), "Attention(x, k, v)", "float16", 23) for n in (8, 256))),
    ("attention-form",
     *(model(HEADS("float16", 16), f"Attention<softcap = {n}>(x, k, v)", "float16", 23)
                         for n in (2.0, 0.0))),
    ("float-shape-input", sized_by("float[1]"), sized_by("int32[1]")),
    ("long-shape-tensor", *(model(f"float[6] x, int64[{n}] k",
        "e = Slice(k, first, one)  y = Slice(x, first, e)") for n in (65, 64))),
    ("if-ranks", BRANCH_RANKS, BRANCH_SIZES),
    ("size-from-if", model("float[6] x, bool c", CHOOSES + "y = Slice(x, first, e)"),
     model("float[6] x, bool c", CHOOSES + "y = Gather(x, e)")),
    ("size-in-branch", *(model("float[1,6] x, bool c", IN_BRANCH % e) for e in "ef")),
    ("loop-shapes", loop("n, yes", GROWS), loop("n, yes")),
    ("loop-length", loop('"", c', stacks=True), loop("n, c", stacks=True)),
    ("loop-counter", loop('"", c', COUNTS), loop("n, c", COUNTS)),
    ("loop-condition", loop('n, ""'), loop('n, ""', "on = Identity(yes)  w = Neg(v)")),
    ("size-by-trip", *(loop("n, yes", f"""on = Identity(go)  a = Unsqueeze({end}, first)
        p = Slice(x, first, a)  t = ReduceSum(p)  w = Add(v, t)""") for end in "in")),
]  # fmt: skip
each_rule = pytest.mark.parametrize(("rule", "refused", "taken"), RULES, ids=[r[0] for r in RULES])


def blocking(given, target="tensorrt-rtx"):
    return {each.rule for each in onnxfold.inspect(given, target=target).blockers if each.sure}


@each_rule
def test_each_rule_blocks_a_model_and_not_its_neighbour(rule, refused, taken):
    assert (blocking(refused), blocking(taken)) == ({rule}, set())


@pytest.fixture
def builds(runtimes):
    runtime = runtimes("tensorrt-rtx")
    return lambda given: attempt(runtime, given, random_feed(given, (2,))).stage == "built"


@each_rule
def test_the_real_builder_agrees(rule, refused, taken, builds):
    assert (builds(refused), builds(taken)) == (False, True)


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        (model_of("y = Slice(x, zero, zero, axis)"), "axes-not-stored"),
        (BRANCH_SIZES, "if-sizes"),
        (model("float[4] x", "Softmax(x)"), "low-rank"),
        (model("float[N,1] x", "Squeeze(x)"), "squeeze-axes"),
        (model(IMAGE, "vendor.EfficientNMS_TRT(x)"), "doubtful-op"),
        (model(f"{IMAGE}, float[N,M] r, int64[N] b", f"{ROI_ALIGN}(x, r, b)"), "roi-shape"),
        (loop("n, c", COUNTS, stacks=True), "loop-length"),
    ],
)
def test_what_is_not_known_of_every_classic_release_is_a_warning(given, rule):
    found = onnxfold.inspect(given, target="tensorrt").blockers
    assert [(each.rule, each.sure) for each in found] == [(rule, False)]


def test_a_size_of_zero_blocks_unless_it_is_appended_to():
    assert blocking(model("float[0,3] x", "Relu(x)")) == {"zero-dimension"}
    assert blocking(model("float[0,3] x", "Concat<axis = 0>(x, w)", w=(1, 3))) == set()


def test_only_a_constant_condition_spares_a_branch():
    text = """%s y = If(c) <then_branch = a () => (float[] p) { p = ReduceSum<keepdims = 0>(x) },
        else_branch = b () => (float[] r) { r = Det(x) }>"""
    assert blocking(model("float[2,2] x", text % "", c=np.array(True))) == set()
    by_size = text % "n = Size(x)  c = Less(n, five)"
    assert blocking(model("float[2,2] x", by_size)) == {"missing-op"}


def test_folding_leaves_a_uint8_output_computed():
    text = "(float[2] x) => (float[2] y, uint8[2] u) { y = Relu(x)  u = Cast<to = 2>(w) }"
    result = checked(parse(text, w=(2,)), target="tensorrt-rtx")
    assert (ops(result.model), result.report.blockers) == (["Relu", "Cast"], ())


def test_pinned_mask_rcnn_has_no_blocker_and_keeps_its_roi_path():
    path, pins = FIXTURES / "mask_rcnn.onnx", {"image": [3, 120, 160]}
    result = onnxfold.simplify(path, pins, target="tensorrt")
    assert (result.report.verification.verdict, result.report.undone) == ("verified", ())
    assert result.report.blockers == ()
    assert op_counts(result.model)["RoiAlign"] == op_counts(onnx.load(path))["RoiAlign"]


@pytest.mark.parametrize(
    ("call", "target", "left"),
    [
        ('local.Mine<plugin_version = "1">', "tensorrt", ["Mine"]),
        ("local.Mine", "tensorrt", ["Sin", "Cos"]),
        ('local.Mine<plugin_version = "1">', None, ["Sin", "Cos"]),
    ],
)
def test_a_function_that_a_plugin_may_stand_for_is_not_inlined(call, target, left):
    given = parse(f"""(float[2] x) => (float[2] y) {{ y = {call}(x) }}
        <domain: "local", opset_import: ["": 17]>
        Mine <plugin_version> (a) => (b) {{ t = Sin(a)  b = Cos(t) }}""")
    result = checked(given, target=target)
    assert (ops(result.model), result.report.blockers) == (left, ())


def test_trtexec_flags_cover_the_dynamic_inputs():
    given = parse("""(float[N,3] a, float[3] b, float[N,1] c) => (float[N,3] y) {
        y = Sum(a, b, c) }""")
    given.graph.input[0].name = given.graph.node[0].input[0] = "a:0"
    flags = onnxfold.inspect(given, dims={"N": 4}, target="tensorrt").trtexec_flags
    assert flags == tuple(f"--{each}Shapes='a:0':4x3,c:4x1" for each in ("min", "opt", "max"))
    assert onnxfold.simplify(given, target="tensorrt").report.trtexec_flags[0].endswith("c:1x1")
    assert onnxfold.simplify(given, dims={"N": 4}, target="tensorrt").report.trtexec_flags == ()
    assert onnxfold.inspect(given, target="tract").trtexec_flags == ()


def test_trtexec_gets_the_values_of_a_shape_tensor():
    given = parse("(float[N,6] x, int64[2] s) => (float[?,?] y) { y = Reshape(x, s) }")
    data = [{"x": np.ones((2, 6), np.float32), "s": np.array([3, 4])}]
    report = onnxfold.simplify(given, target="tensorrt-rtx", test_data=data).report
    assert report.trtexec_flags[0] == "--minShapes=x:2x6,s:3x4"
    report = onnxfold.simplify(given, target="tensorrt", test_data=data, verify=False).report
    assert report.trtexec_flags[0] == "--minShapes=x:2x6,s:3x4"
    unrunnable = parse("""(float[6] x, int64[2] s) => (float[?,?] y) {
        r = Reshape(x, s)  y = vendor.Odd(r) }""")
    assert onnxfold.inspect(unrunnable, target="tensorrt").trtexec_flags[0] == "--minShapes=s:?x?"


def test_nothing_is_run_for_trtexec_without_verification(monkeypatch):
    monkeypatch.setattr("onnxfold._verify.running.runnable.IsolatedSession", None)
    given = parse("(float[6] x, int64[2] s) => (float[?,?] y) { y = Reshape(x, s) }")
    report = onnxfold.simplify(given, target="tensorrt", verify=False).report
    for found in (report, onnxfold.inspect(given, target="tensorrt")):
        assert found.trtexec_flags[0] == "--minShapes=s:?x?"


def test_a_detector_builds_with_its_post_processing(builds):
    pins = {"input_tensor": [1, 48, 80, 3]}
    result = onnxfold.simplify(FIXTURES / "tf_detector.onnx", pins, target="tensorrt-rtx")
    assert (result.report.verification.verdict, result.report.blockers) == ("verified", ())
    assert builds(result.model)
