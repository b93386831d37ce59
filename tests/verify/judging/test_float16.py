"""A float16 model is held to the original, and less is converted until it agrees."""

import numpy as np
import pytest
from helpers import parse, run
from transforms.precision.helpers import (
    CANCELLING,
    NORM,
    PIXELS,
    A,
    B,
    X,
    agreeing,
    between_layers,
    convert,
    energy,
    f32,
    stayed,
)

import onnxfold
from onnxfold._transforms.precision import hazards
from onnxfold._verify.judging.float16 import _decides, noisiest


def test_verification_sees_an_overflow_that_onnxruntime_hides(monkeypatch):
    monkeypatch.setattr(hazards.Hazards, "of", lambda self, unit: None)
    model, feed = between_layers(NORM), {"x": X * 1000}
    blind = onnxfold.simplify(model, float16=True, verify=False).model
    np.testing.assert_allclose(run(blind, **feed)[0], run(model, **feed)[0], atol=0.05)
    result = convert(model, [feed], test_data=feed, verify=True)
    assert stayed(result)["Mul"] == "accuracy"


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


def test_a_guard_against_nan_is_no_close_decision():
    guarded = "m = Relu(h) n = IsNaN(m) g = Where(n, 0.0, m)"
    work = onnxfold.simplify(between_layers(guarded), verify=False)._work
    assert "IsNaN" in [node.op for node in work.model.graph]
    assert not any(map(_decides, work.model.graph))


def test_the_search_leaves_out_only_the_noisy():
    noisy = {17, 80}
    found = noisiest(range(100), 2**0.5, lambda run: len(noisy & {*run}) ** 0.5, noisy.issubset)
    assert noisy <= set(found)
    assert len(found) <= 4


def test_the_search_is_bounded_where_all_are_noisy():
    runs = []

    def noise_of(items):
        runs.append(items)
        return sum(100 if item < 300 else 1 for item in items) ** 0.5

    everything = range(1000)
    found = noisiest(everything, 175, noise_of, lambda out: noise_of({*everything} - {*out}) < 40)
    assert len(runs) <= 26
    assert noise_of({*everything} - {*found}) < 40
    assert len(found) < 400


def test_verification_finds_an_overflow_at_pixel_range(monkeypatch):
    monkeypatch.setattr(hazards.Hazards, "of", lambda self, unit: None)
    result = agreeing(energy(), {"x": f32(PIXELS["white"])}, verify=True)
    assert stayed(result)["Mul"] == "accuracy"
