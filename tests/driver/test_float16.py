"""What `--float16` refuses, and what it tells the user."""

import json

import numpy as np
import onnx
import pytest
from command_line import command
from helpers import op_counts, parse
from transforms.precision.helpers import (
    NORM,
    X,
    between_layers,
    convert,
    stayed,
)

import onnxfold
from onnxfold._base.options import TARGETS
from onnxfold._verify.running.copies import copied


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


def test_a_rounding_copy_that_does_not_load_is_refused_with_a_message(monkeypatch):
    def unloadable(model, narrow):
        copy = copied(model)
        copy.header.ir_version = 999
        return copy

    monkeypatch.setattr("onnxfold._verify.judging.float16.in_float32", unloadable)
    with pytest.raises(onnxfold.VerificationError, match=r"does not run.*Nothing was written"):
        onnxfold.simplify(between_layers("g = Relu(h)"), float16=True)


def test_a_softmax_that_is_no_attention_is_converted_at_opset_23():
    model = parse("(float[B,T,32] x) => (y) { s = MatMul(x, w)  y = Softmax(s) }", w=(32, 32))
    report = onnxfold.simplify(model, opset=23, float16=True).report
    assert "attention-sizes" not in report.assumptions
    assert report.float16.converted


def test_a_normalisation_that_stays_is_not_narrowed_for_having_a_round_scale():
    body = "m = Mul(h, 100.0) g = LayerNormalization(m, ones)"
    result = convert(between_layers(body, ones=np.ones(32, np.float32)), test_data={"x": X})
    assert stayed(result)["LayerNormalization"] == "overflow"
    assert "fuse-norm-casts" not in result.report.rewrites
