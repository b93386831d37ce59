"""A converted model has few Casts, and keeps its names."""

import numpy as np
from helpers import constants, model_of, op_counts, parse, run, walk
from transforms.precision.helpers import (
    BRANCHES,
    LOOP,
    A,
    B,
    X,
    agreeing,
    between_layers,
    convert,
    f32,
    stayed,
)

import onnxfold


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


def test_an_if_passes_float16_on():
    feeds = [{"x": X, "c": np.array(each)} for each in (True, False)]
    result = convert(between_layers(BRANCHES, ", bool c"), feeds, verify=True)
    assert op_counts(result.model)["Cast"] == 2
    assert stayed(result) == {}


def test_a_loop_computes_in_float16_and_keeps_its_total_in_float32():
    model = between_layers(LOOP % "Add(s, q)", n=np.array(40), w=A.T * f32(0.01))
    feed = {"x": X}
    result = onnxfold.simplify(model, float16=True, test_data=feed)
    assert stayed(result) == {"Add": "growth"}
    assert result.report.float16.float32_weights == 0
    np.testing.assert_allclose(run(result.model, **feed)[0], run(model, **feed)[0], atol=0.05)


def test_a_scan_is_converted():
    scan = """e, g = Scan(z, h) <num_scan_inputs = 1, body = step (float[32] s, float[32] r) =>
        (float[32] t, float[32] o) { p = MatMul(s, w) t = Add(p, r) o = Tanh(t) }>"""
    result = convert(between_layers(scan, z=X[0], w=A * f32(0.3)), verify=True)
    assert result.report.float16.float16_weights == 3 * 1024


def test_inputs_that_are_float16_already_need_no_cast():
    text = """(float16[N,32] x) => (float16[N,32] y) {
        w = Cast<to=1>(x) h = MatMul(w, a) y = Cast<to=10>(h) }"""
    result = convert(parse(text, a=A), verify=True)
    assert [node.op_type for node in walk(result.model.graph)] == ["MatMul"]


def test_a_recurrent_layer_with_an_output_left_out():
    text = """(float[3,2,32] x) => (float[1,2,32] y) { "", y = RNN<hidden_size=32>(x, w, r) }"""
    result = convert(parse(text, w=A[None], r=B[None] / 2), verify=True)
    assert result.report.float16.float16_weights == 2048


def test_weights_that_are_only_stored_in_float16_are_used_so():
    body = "p = Relu(h) v = Cast<to=1>(w) g = MatMul(p, v)"
    result = convert(between_layers(body, w=B.T.astype(np.float16)), fold_limit=0)
    assert op_counts(result.model) == {"Cast": 2, "MatMul": 3, "Relu": 1}


def test_a_layer_that_would_overflow_has_its_weights_stored_in_float16():
    model = model_of("float[2,512] x", "y = MatMul(x, w)", w=(512, 32))
    result = agreeing(model, {"x": np.full((2, 512), 255, f32)}, verify=True)
    assert stayed(result) == {"MatMul": "overflow"}
    assert result.report.float16.float16_weights == 512 * 32
    assert onnxfold.simplify(result.model, float16=True).model == result.model
