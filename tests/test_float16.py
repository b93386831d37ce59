"""`--float16`. Results run in onnx's reference evaluator, which truly computes in float16."""

import itertools
import json

import numpy as np
import onnx
import pytest
from command_line import command
from helpers import constants, op_counts, parse, random_feed, run, walk
from onnx.reference import ReferenceEvaluator

import onnxfold
from onnxfold._base.options import TARGETS
from onnxfold._transforms.precision import hazards
from onnxfold._transforms.precision.min_cut import smallest_side
from onnxfold._verify.judging.float16 import noisiest
from onnxfold._verify.judging.gaps import measure_float16
from onnxfold._verify.judging.tolerances import Tolerance

RANDOM = np.random.default_rng(0)
A, B = (RANDOM.normal(0, 0.2, (32, 32)).astype(np.float32) for _ in range(2))
X = RANDOM.normal(size=(4, 32)).astype(np.float32)
f32 = np.float32


def between_layers(body, inputs="", opset=17, outputs="", **weights):
    """`body` makes g of h, between two MatMuls."""
    head = f"(float[N,32] x {inputs}) => (float[?,32] y {outputs})"
    text = f"{head} {{ h = MatMul(x, a) {body} y = MatMul(g, b) }}"
    return parse(text, opset, **{"a": A, "b": B, **weights})


def convert(model, feeds=(), **options):
    """Held to the original here, on `feeds`, which the conversion does not see."""
    result = onnxfold.simplify(model, float16=True, **{"verify": False, **options})
    onnx.checker.check_model(result.model, full_check=True)
    for side in ("input", "output"):
        old, new = (getattr(each.graph, side) for each in (model, result.model))
        assert [(v.name, v.type.tensor_type.elem_type) for v in old] == [
            (v.name, v.type.tensor_type.elem_type) for v in new
        ]
    for feed in feeds or [random_feed(model, (5,), seed=7)]:
        truly = ReferenceEvaluator(result.model).run(None, feed)
        for expected, *actual in zip(
            run(model, **feed), truly, run(result.model, **feed), strict=True
        ):
            for each in actual:
                np.testing.assert_allclose(each, expected, atol=0.01 * abs(expected).max())
    return result


def stayed(result):
    return {op: group.cause for group in result.report.float16.stayed for op in group.ops}


def test_a_plain_model_needs_a_cast_at_each_end():
    result = convert(between_layers("g = Relu(h)"), verify=True)
    assert [n.op_type for n in result.model.graph.node] == [
        "Cast",
        "MatMul",
        "Relu",
        "MatMul",
        "Cast",
    ]
    assert {name: each.dtype for name, each in constants(result.model).items()} == {
        "a": np.float16,
        "b": np.float16,
    }
    assert [node.output[0] for node in result.model.graph.node][1:3] == ["h", "g"]
    found = result.report.float16
    assert (found.converted, found.casts, found.float16_weights, found.stayed) == (3, 2, 2048, ())
    assert 1e-5 < found.error < 2e-3
    assert result.report.verification.verdict == "verified"
    assert result.report.verification.outputs[0].error > 1e-5


MASKED = "m = Where(keep, zero, low) s = Add(h, m) g = Softmax(s)"
NORM = "q = Mul(h, h) m = ReduceMean<axes=[-1]>(q) r = Sqrt(m) g = Div(h, r)"
GUARDED = "p = Relu(h) e = Add(p, c) g = Div(p, e)"
FROM_INTEGERS = "f = Cast<to=1>(i) s = Mul(f, c) t = Sin(s) g = Add(h, t)"
# The body, its inputs, its constants, and the ops that stay for each cause. Near misses follow.
HAZARDS = {
    "large values": ("p = Abs(h) s = Mul(p, c) g = Tanh(s)", "", {"c": f32(4000)},
                     {"Mul": "overflow", "Tanh": "overflow"}),
    "modest values": ("s = Abs(h) t = Mul(s, c) g = Tanh(t)", "", {"c": f32(90)}, {}),
    "small values": (
        "p = Abs(h) s = Mul(p, c) g = Sqrt(s)", "", {"c": f32(1e-7)},
        {"Mul": "underflow", "Sqrt": "underflow"},
    ),
    "epsilon": (GUARDED, "", {"c": f32(1e-12)}, {"Add": "underflow", "Div": "underflow"}),
    "large epsilon": (GUARDED, "", {"c": f32(0.5)}, {}),
    "tiny bias": ("p = Relu(h) g = Add(p, c)", "", {"c": X[0] * f32(1e-7)}, {}),
    "squares": (NORM, "", {}, dict.fromkeys(("Mul", "ReduceMean", "Sqrt", "Div"), "growth")),
    "squares not summed": ("g = Mul(h, h)", "", {}, {}),
    "open sum": ("s = ReduceSum(h, c) g = Tanh(s)", "", {"c": np.array([0])},
                 {"ReduceSum": "growth", "Tanh": "growth"}),
    "fixed sum": ("s = ReduceSum(h, c) g = Add(h, s)", "", {"c": np.array([1])}, {}),
    "positions": (FROM_INTEGERS, ", int64[N,1] i", {"c": f32(0.5)},
                  {"Mul": "size-or-index", "Sin": "size-or-index"}),
    "bytes": (FROM_INTEGERS, ", uint8[N,1] i", {"c": f32(0.01)}, {}),
    "wide angle": ("p = Abs(x) s = Mul(p, c) t = Sin(s) g = Add(h, t)", "", {"c": f32(100)},
                   dict.fromkeys(("Abs", "Mul", "Sin"), "size-or-index")),
    "index": ("s = Abs(z) f = Floor(s) g = Add(h, f)",
              ", float[1] z", {}, {"Abs": "size-or-index", "Floor": "size-or-index"}),
    "whole constant": ("p = Abs(h) g = Min(p, c)", "", {"c": f32(2049)}, {"Min": "size-or-index"}),
    "exact whole constant": ("p = Abs(h) g = Min(p, c)", "", {"c": f32(2050)}, {}),
    "inner squares": ("p = Abs(h) s = Mul(p, c) g = LpNormalization(s)", "", {"c": f32(100)},
                      {"LpNormalization": "overflow"}),
    "modest inner squares": ("g = LpNormalization(h)", "", {}, {}),
    "exponential": ("p = Tanh(h) g = Exp(p)", "", {}, {"Exp": "growth", "MatMul": "growth"}),
    "huge divisor": ("p = Abs(h) s = Div(p, c) g = Add(h, s)", "",
                     {"c": np.geomspace(1, 1e9, 32, dtype=f32)}, {"Div": "overflow"}),
    "huge limit": ("p = Min(h, c) g = Abs(p)", "", {"c": f32(3e38)}, {"Min": "overflow"}),
}  # fmt: skip


@pytest.mark.parametrize("case", HAZARDS)
def test_what_stays(case):
    body, inputs, weights, expected = HAZARDS[case]
    found = stayed(convert(between_layers(body, inputs, **weights), test_data={"x": X * 3}))
    found = {op: cause for op, cause in found.items() if cause != "fewer-casts"}
    assert found == expected


def test_a_mask_that_no_sample_switches_on_stays():
    model = between_layers(MASKED, ", bool[N,32] keep", zero=f32(0), low=f32(-3e38))
    seen, unseen = ({"x": X, "keep": np.full(X.shape, each)} for each in (True, False))
    result = convert(model, [unseen], test_data=seen)
    assert stayed(result) == dict.fromkeys(("Where", "Add", "Softmax"), "overflow")


def test_positions_beyond_the_samples_stay_exact():
    model = between_layers(FROM_INTEGERS, ", int64[N,1] i", c=f32(0.5))
    convert(model, [{"x": X, "i": np.arange(70001, 70005).reshape(4, 1)}])


def test_ranges_come_from_the_test_data():
    model, loud = between_layers("g = Tanh(h)"), {"x": X * 3e4}
    assert stayed(convert(model)) == {}
    result = convert(model, [loud], test_data=loud)
    assert stayed(result) == {"MatMul": "overflow", "Tanh": "overflow"}
    assert result.report.float16.measured_on == "test data"


def test_verification_sees_an_overflow_that_onnxruntime_hides(monkeypatch):
    monkeypatch.setattr(hazards.Hazards, "of", lambda self, unit: None)
    model, feed = between_layers(NORM), {"x": X * 1000}
    blind = onnxfold.simplify(model, float16=True, verify=False).model
    np.testing.assert_allclose(run(blind, **feed)[0], run(model, **feed)[0], atol=0.05)
    result = convert(model, [feed], test_data=feed, verify=True)
    assert stayed(result)["Mul"] == "accuracy"


CANCELLING = "p = Abs(h) s = Add(p, c) t = Abs(s) g = Sub(t, c)"


def test_nodes_that_cost_accuracy_are_found():
    result = convert(between_layers(CANCELLING, c=f32(1000)), verify=True)
    assert stayed(result)["Add"] == "accuracy"
    assert result.report.float16.float16_weights == 2048


def test_a_looser_tolerance_converts_more():
    model = between_layers(CANCELLING, c=f32(1000))
    assert stayed(onnxfold.simplify(model, float16=True, atol=5)) == {}


def test_a_tolerance_that_cannot_be_met_is_refused():
    with pytest.raises(onnxfold.VerificationError, match=r"Float16 is too coarse.*'y' is off by"):
        onnxfold.simplify(between_layers("g = Relu(h)"), float16=True, rtol=1e-5, atol=1e-5)


def test_close_decisions_are_told_and_the_numbers_around_them_checked():
    head = "(float[2000,32] x) => (float[2000,32] y)"
    body = "h = MatMul(x, a) i = ArgMax<axis=1, keepdims=0>(h) g = Gather(b, i) y = Relu(g)"
    near_ties = A[:, :1] + A * f32(1e-3)
    report = onnxfold.simplify(parse(f"{head} {{{body}}}", a=near_ties, b=B), float16=True).report
    assert report.float16.float16_weights == 2048
    assert report.verification.verdict == "verified"
    assert not report.verification.outputs[0].agrees
    assert "'y' can differ" in report.warnings[0]


BRANCHES = """g = If(c) <
    then_branch = t () => (float[N,32] u) { u = MatMul(h, b) },
    else_branch = e () => (float[N,32] v) { w = Neg(h) v = Relu(w) }>"""


def test_an_if_passes_float16_on():
    feeds = [{"x": X, "c": np.array(each)} for each in (True, False)]
    result = convert(between_layers(BRANCHES, ", bool c"), feeds, verify=True)
    assert op_counts(result.model)["Cast"] == 2
    assert stayed(result) == {}


def test_a_branch_that_no_data_reaches_stays():
    model, feed = between_layers(BRANCHES, ", bool c"), {"x": X, "c": np.array(True)}
    result = convert(model, [feed], test_data=feed)
    assert stayed(result) == {"Neg": "not-reached", "Relu": "not-reached"}


LOOP = """g = Loop(n, , h) <body = step (int64 i, bool go, float[N,32] s) =>
    (bool on, float[N,32] t) { on = Identity(go) p = MatMul(s, w) q = Tanh(p) t = %s }>"""


def test_a_loop_computes_in_float16_and_keeps_its_total_in_float32():
    model = between_layers(LOOP % "Add(s, q)", n=np.array(40), w=A.T * f32(0.01))
    feed = {"x": X}
    result = onnxfold.simplify(model, float16=True, test_data=feed)
    assert stayed(result) == {"Add": "growth"}
    assert result.report.float16.float32_weights == 0
    np.testing.assert_allclose(run(result.model, **feed)[0], run(model, **feed)[0], atol=0.05)


def test_ranges_are_measured_over_every_trip():
    model = between_layers(LOOP % "Mul(q, p)", ", int64 n", w=A * 50)
    short, long = ({"x": X, "n": np.array(trips)} for trips in (1, 5))
    for feed, overflows in ((short, False), (long, True)):
        result = onnxfold.simplify(model, float16=True, test_data=feed, verify=False)
        assert (stayed(result).get("Tanh") == "overflow") == overflows


def test_a_scan_is_converted():
    scan = """e, g = Scan(z, h) <num_scan_inputs = 1, body = step (float[32] s, float[32] r) =>
        (float[32] t, float[32] o) { p = MatMul(s, w) t = Add(p, r) o = Tanh(t) }>"""
    result = convert(between_layers(scan, z=X[0], w=A * f32(0.3)), verify=True)
    assert result.report.float16.float16_weights == 3 * 1024


def test_scales_stay_float32_while_the_picture_does_not():
    text = """(float[1,8,H,W] x) => (float[1,8,?,?] y) {
        h = Conv(x, k) g = Resize(h, , scales) y = Conv(g, k) }"""
    model = parse(text, k=(8, 8, 1, 1), scales=np.array([1, 1, 2, 2], f32))
    result = convert(model)
    assert op_counts(result.model)["Cast"] == 2
    assert constants(result.model)["scales"].dtype == np.float32


def test_a_quantised_layer_stays_whole():
    body = "w = DequantizeLinear(q, s) g = MatMul(h, w)"
    result = convert(between_layers(body, opset=19, q=(A * 100).astype(np.int8), s=f32(0.01)))
    assert stayed(result) == {"DequantizeLinear": "quantized", "MatMul": "quantized"}
    assert result.report.float16.float16_weights == 2048


def test_an_op_without_float16_stays():
    body = 'g = ScatterElements<reduction="add">(h, i, u)'
    model = between_layers(body, i=np.zeros((1, 32), np.int64), u=(1, 32))
    assert stayed(convert(model)) == {"ScatterElements": "no-kernel"}


def test_what_the_target_refuses_stays():
    model = between_layers("p = Abs(h) g = Pow(p, c)", c=f32(1.1))
    result = onnxfold.simplify(model, target="tract", float16=True, verify=False)
    assert stayed(result) == {"Pow": "target"}
    assert stayed(convert(model)) == {}
    assert not result.report.blocked


@pytest.mark.parametrize(("pattern", "op"), [("Relu", "Relu"), ("b", "MatMul")])
def test_kept_nodes_and_weights_stay(pattern, op):
    result = convert(between_layers("g = Relu(h)"), keep=[pattern])
    assert stayed(result) == {op: "kept"}
    assert constants(result.model)["a"].dtype == np.float16


def test_a_weight_is_not_stored_twice():
    result = convert(between_layers("p = Relu(h) q = MatMul(p, a) g = Relu(q)"), keep=["q"])
    assert [each.dtype for each in constants(result.model).values()].count(np.float32) == 1
    assert {"kept", "shared-weight"} <= {group.cause for group in result.report.float16.stayed}


def test_no_casts_are_spent_on_a_node_between_two_that_stay():
    model = between_layers("p = Relu(h) q = Neg(p) g = Abs(q)")
    assert stayed(convert(model, keep=["Relu", "Abs"]))["Neg"] == "fewer-casts"
    assert "Neg" not in stayed(convert(model, keep=["Relu"]))


def test_the_cut_is_the_smallest():
    random = np.random.default_rng(1)
    source, sink, free = "source", "sink", list("abcdef")
    for _ in range(100):
        items = [source, sink, *free]
        groups = [
            [items[n] for n in random.choice(8, random.integers(2, 4), False)] for _ in range(9)
        ]

        def cost(side, groups=groups):
            return sum(len({item in side for item in group}) > 1 for group in groups)

        sides = [{source, *some} for n in range(7) for some in itertools.combinations(free, n)]
        assert {source, *smallest_side(groups, source, sink).intersection(free)} == min(
            sides, key=cost
        )


def test_the_search_leaves_out_only_the_noisy():
    noisy = {17, 80}
    found = noisiest(range(100), lambda run: len(noisy & {*run}), noisy.issubset)
    assert set(found) == noisy


def test_boxes_excuse_no_error_in_the_scores_beside_them():
    expected = np.stack([np.linspace(0, 640, 500), np.full(500, 1e-6)]).astype(f32)
    assert measure_float16(expected, expected + f32([[2], [1e-3]]), Tolerance()).is_close
    assert not measure_float16(expected, expected + f32([[0], [0.1]]), Tolerance()).is_close


def test_rows_of_like_size_share_a_tolerance():
    expected = np.stack([np.linspace(0, 10, 500), np.linspace(0, 1, 500)]).astype(f32)
    assert measure_float16(expected, expected + f32(0.05), Tolerance()).is_close


def test_masked_logits_excuse_nothing():
    expected = f32([1, 2, 3, -1e9])
    assert not measure_float16(expected, expected + f32([0.5, 0, 0, 0]), Tolerance()).is_close


@pytest.mark.parametrize(
    "model",
    [
        between_layers(NORM),
        between_layers(BRANCHES, ", bool c"),
        between_layers(CANCELLING, c=f32(1000)),
        between_layers("g = Tanh(h)", a=A * 1e5),
    ],
)
def test_a_second_run_changes_nothing(model):
    first = onnxfold.simplify(model, float16=True).model
    assert onnxfold.simplify(first, float16=True).model == first


def test_inputs_that_are_float16_already_need_no_cast():
    text = """(float16[N,32] x) => (float16[N,32] y) {
        w = Cast<to=1>(x) h = MatMul(w, a) y = Cast<to=10>(h) }"""
    result = convert(parse(text, a=A), verify=True)
    assert [node.op_type for node in walk(result.model.graph)] == ["MatMul"]


def test_a_model_that_gains_nothing_is_left_with_a_warning():
    result = convert(parse("(float[N] x) => (float[N] y) { y = Relu(x) }"))
    assert op_counts(result.model) == {"Relu": 1}
    assert "nothing was converted" in result.report.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[N] x) => (float[N] y) { y = vendor.Op(x) }", "does not run.*--custom-ops"),
        ("(bfloat16[N] x) => (bfloat16[N] y) { y = Neg(x) }", "computes in bfloat16"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        onnxfold.simplify(parse(text), float16=True)


def test_the_command_and_the_reports_tell_what_stayed(tmp_path):
    onnx.save(between_layers(NORM), path := tmp_path / "model.onnx")
    page, data = tmp_path / "report.html", tmp_path / "report.json"
    shown = command(path, "--float16", "--report", page, "--report", data).out
    groups = json.loads(data.read_text())["float16"]["stayed"]
    assert [(group["cause"], group["nodes"]) for group in groups] == [
        ("overflow", ["q", "m", "r"]),
        ("growth", ["g"]),
    ]
    assert "sums of squares" in " ".join(shown.split())
    assert "sums of squares" in page.read_text("utf-8")


@pytest.mark.parametrize("target", TARGETS)
def test_each_target_gets_no_new_blocker_or_says_why_not(target):
    model = between_layers("g = Relu(h)")
    options = {"target": target, "dims": {"N": 2}, "verify": False}
    try:
        report = onnxfold.simplify(model, float16=True, **options).report
    except onnxfold.OptionError as error:
        assert "takes no Cast to float16" in str(error)  # noqa: PT017
        assert not target.startswith(("tensorrt", "onnxruntime", "openvino"))
    else:
        assert report.float16.float16_weights == 2048
        assert report.blockers == onnxfold.simplify(model, **options).report.blockers


def test_a_recurrent_layer_with_an_output_left_out():
    text = """(float[3,2,32] x) => (float[1,2,32] y) { "", y = RNN<hidden_size=32>(x, w, r) }"""
    result = convert(parse(text, w=A[None], r=B[None] / 2), verify=True)
    assert result.report.float16.float16_weights == 2048


@pytest.mark.parametrize(("size", "expected"), [(1, {}), (100, {"Attention": "overflow"})])
def test_scores_within_attention_count(size, expected):
    text = "(float[1,1,4,32] x) => (float[1,1,4,32] y) { y = Attention(x, x, x) }"
    feed = {"x": X[None, None] * size}
    assert stayed(convert(parse(text, 23), [feed], test_data=feed)) == expected


def test_a_model_with_float16_layers_is_left_as_it_is():
    body = "p = Cast<to=10>(h) q = MatMul(p, w) g = Cast<to=1>(q)"
    result = convert(between_layers(body, w=A.astype(np.float16)))
    assert stayed(result) == {"MatMul": "mixed-already"}


def test_weights_that_are_only_stored_in_float16_are_used_so():
    body = "p = Relu(h) v = Cast<to=1>(w) g = MatMul(p, v)"
    result = convert(between_layers(body, w=B.T.astype(np.float16)), fold_limit=0)
    assert op_counts(result.model) == {"Cast": 2, "MatMul": 3, "Relu": 1}
