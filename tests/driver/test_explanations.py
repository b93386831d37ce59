"""What `--explain` says."""

import json

import pytest
from command_line import assert_refused, command, write
from helpers import model_of, unverified

from onnxfold.rewrite import Constant, op, rewrite


@rewrite(lambda x, w: op.Softmax(x * op.Sigmoid(x) + Constant(w) - 1, axis=0))
def mine(b, x):
    if x.shape[0] == 5:
        return None
    return b.decline(f"{x.shape[0]} rows are too few")


TEXT = "s = Sigmoid(x) m = Mul(s, x) a = Add(m, [1., 2.]) d = Sub(a, 1.) y = Softmax<axis = 0>(d)"


def explained(name, text, inputs="float[3,2] x", **options):
    report = unverified(model_of(inputs, text), explain=name, **options).report
    (sentences,) = report.explanations.values()
    return sentences


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("", "", "3 rows are too few"),
        ("Sigmoid", "Tanh", "Mul reads the result of Tanh where the pattern has Sigmoid"),
        ("s = Sigmoid(x)", "e = Erf(x) s = Sigmoid(e)", "where the pattern has the same x"),
        ("[1., 2.]", "x", "Add reads an input where the pattern has a constant"),
        ("a, 1.", "a, 1.5", "Sub reads 1.5 where the pattern has 1"),
        ("axis = 0", "axis = 1", "Softmax has axis=1, and the pattern's has axis=0"),
        ("y =", "z = Abs(s) y =", "its Sigmoid is needed elsewhere too, and is not Shared"),
    ],
)
def test_a_near_match_is_told(old, new, reason):
    first, second = explained("mine", TEXT.replace(old, new), rules=mine)
    assert first == "It never applied."
    assert second.startswith("Not at Softmax 'y': ")
    assert reason in second


def test_a_guard_that_gives_no_reason_is_quoted():
    assert "`if x.shape[0] == 5` (test_" in explained("mine", TEXT, "float[5,2] x", rules=mine)[1]
    assert "`if inner is None` (casts.py" in explained("merge_casts", "y = Cast<to = 7>(x)")[1]


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("fuse-swish", {"opset": 24}, "It applied 1 time, at 'm'."),
        ("fuse-swish", {}, "It needs opset 24, and the model has 17."),
        ("fuse-swish", {"opset": 24, "skip": "fuse-swish"}, "--skip leaves out 'fuse-swish'."),
        ("fuse-swish", {"opset": 24, "lower": "Swish"}, "what it writes is not legal: Swish is"),
        ("merge-casts", {}, "The model has no Cast."),
        ("mine", {"rules": mine, "keep": "y"}, "Each Softmax was kept"),
        ("dead-code", {}, "found nothing to do"),
    ],
)
def test_the_reason_may_lie_outside_the_rule(name, options, reason):
    assert reason in " ".join(explained(name, TEXT, **options))


def test_the_command_prints_it_even_if_quiet_and_reports_it(tmp_path):
    path, report = write(tmp_path / "m.onnx"), tmp_path / "r.json"
    ran = command(path, "--explain", "drop-identity", "-q", "--no-verify", "--report", report)
    assert "It applied 1 time" in ran.out
    assert list(json.loads(report.read_text())["explanations"]) == ["drop-identity"]
    assert_refused(command(path, "--explain", "fuse-gleu"), "to explain", "'fuse-gelu'")
