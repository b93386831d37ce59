"""Which of the original's outputs are evidence."""

import numpy as np
import pytest
from helpers import parse
from verify.helpers import feeds, verdict, verification

import onnxfold
from onnxfold._verify.judging import reference
from onnxfold._verify.judging.reference import varies


@pytest.mark.parametrize(
    "body",
    ["y = Slice(x, zero, zero)", "a = Abs(x) b = Sub(minus, a) y = Sqrt(b)"],
    ids=["empty", "nan"],
)
def test_outputs_with_nothing_to_compare_prove_nothing(body):
    text = (
        f"(float[N] x) => (float[M] y) <int64[1] zero = {{0}}, float minus = {{-1}}> {{ {body} }}"
    )
    found = verification(text)
    assert (found.verdict, "proves nothing" in found.reason) == ("not verified", True)
    with pytest.raises(onnxfold.VerificationError, match="Strict mode"):
        verification(text, strict=True)


def test_no_more_outputs_are_kept_than_memory_allows(monkeypatch):
    monkeypatch.setattr(reference, "MAX_VERIFIED_BYTES", 1000)
    assert len(feeds(parse("(float[200] x) => (float[200] y) { y = Neg(x) }"))) == 1


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([[0, 0], [0]], False),
        ([[[1, 2]], [[1, 2], [1, 2]]], False),
        ([[[1], [2]], [[1], [2]]], False),
        ([[3, 3]], False),
        ([0.0], False),
        ([np.nan], False),
        ([3], True),
        ([[1, 2]], True),
        ([[1, 1], [2, 2]], True),
        ([[[1, 2]], [[1, 2], [2, 1]]], True),
    ],
)
def test_only_outputs_that_vary_are_evidence(runs, expected):
    assert varies([*map(np.array, runs)]) == expected


def test_a_constant_output_counts_only_if_it_depends_on_no_data():
    dead = parse("(float[N,1] x) => (float[N,1] y) { y = Softmax(x) }")
    sized = parse("(float[N,1] x) => (float[N,1] y) { s = Shape(x) y = ConstantOfShape(s) }")
    assert (verdict(dead, dead), verdict(sized, sized)) == ("not verified", "verified")
    assert verdict(dead, sized) == "differs"
