"""Sizes that cost too much are not run."""

from helpers import parse
from verify.helpers import compared, verification

import onnxfold


def test_an_enormous_value_is_not_run():
    found = verification("""(float[1] x) => (float y) <int64[2] s = {1000000, 1000000}> {
        e = Expand(x, s)   y = ReduceSum<keepdims = 0>(e) }""")
    assert (found.verdict, "memory" in found.reason) == ("not verified", True)


def test_a_huge_constant_range_of_floats_is_not_run():
    text = """(float x) => (float[N] y) <float a = {0}, float b = {1e12}, float c = {1}> {
        r = Range(a, b, c)  y = Add(r, x) }"""
    assert "more memory" in onnxfold.simplify(parse(text)).report.verification.reason


CLAMP = """(float[N] x) => (float[M] y) <int64[1] a = {0}, int64[1] b = {%d}> {
    y = Slice(x, a, b) }"""


def test_sizes_stay_within_the_promised_maximum():
    report = onnxfold.simplify(parse(CLAMP % 300), max_dim=200).report
    assert (report.verification.verdict, report.undone) == ("verified", ())


def test_a_threshold_that_costs_too_much_is_named():
    text = """(float[N,1] x) => (float[M,M] y) <int64[1] a = {0}, int64[1] b = {%d}> {
        s = Slice(x, a, b)  t = Transpose(s)  y = Mul(s, t) }"""
    assert compared(text, 90_000, 90_000).unchecked == ("N from 90001 up",)


# The facts do not follow the target through the Compress.
HIDDEN_RESHAPE = """<int64[2] s = {%s}, bool[2] both = {1, 1}> {
    t = Compress(s, both)  y = Reshape(x, t) }"""


def test_a_model_that_refuses_everything_is_not_given_huge_inputs():
    text = "(float[A,B,C,D] x) => (float[7,11] y) " + HIDDEN_RESHAPE % "7, 11"
    refused = onnxfold.simplify(parse(text)).report.verification.refused
    assert "A=1, B=3, C=640, D=640" in refused
    text = text.replace("A,B,C,D", "A,B,C,D,E")
    assert not [
        each for each in onnxfold.simplify(parse(text)).report.verification.refused if "640" in each
    ]
