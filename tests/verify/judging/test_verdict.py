"""On an empty batch and a NaN, onnxruntime's own quirks raise no alarm."""

import pytest
from helpers import parse
from verify.helpers import judged, verifier_of

import onnxfold
from onnxfold._verify.inputs.samples import EdgeCase

GUARDED = """(float[B,4] x) => (float[B,4] y) <float zero = {0}> { n = IsNaN(x)  y = %s }"""


@pytest.mark.parametrize("second", ["Relu(x)", "Max(zero, x)", "Clip(x, zero)"])
@pytest.mark.parametrize("dtype", ["float", "double", "float16"])
def test_kernels_that_treat_a_nan_differently_raise_no_alarm(dtype, second):
    text = GUARDED.replace("float", dtype).replace("n = IsNaN(x)", "")
    assert judged(text, "Max(x, zero)", second).verdict == "verified"


def test_a_kernel_that_drops_a_nan_against_the_specification_raises_no_alarm():
    text = """(float[B,3] x) => (float[B,1] y) { a, b, c = Split<axis = 1>(x)  y = %s }"""
    assert judged(text, "Max(a, b, c)", "ReduceMax<axes = [1]>(x)").verdict == "verified"


def test_such_a_kernel_hides_no_difference_in_another_output():
    text = """(float[B,3] x) => (float[B,1] y, float[B,3] z) { a, b, c = Split<axis = 1>(x)  %s }"""
    first = "y = Max(a, b, c)  n = IsNaN(x)  z = Where(n, 0.0, x)"
    found = judged(text, first, "y = ReduceMax<axes = [1]>(x)  z = Identity(x)")
    assert (found.verdict, "'z'" in found.reason) == ("differs", True)


def test_attention_stands_though_its_kernel_refuses_an_empty_batch():
    text = "(float[B,2,S,4] x) => (float[B,2,S,4] y) <float scale = {0.5}> { %s }"
    spelled = """t = Transpose<perm = [0, 1, 3, 2]>(x)  s = MatMul(x, t)  m = Mul(s, scale)
        p = Softmax<axis = -1>(m)  y = MatMul(p, x)"""
    assert EdgeCase.EMPTY in verifier_of(parse(text % spelled, 23), EdgeCase).reference.edge_cases
    assert judged(text, spelled, "y = Attention(x, x, x)", opset=23).verdict == "verified"


def test_a_reshape_that_onnx_forbids_on_an_empty_batch_does_not_stop_a_conversion():
    text = """(float[B,6] x) => (float[B,?,2] y) <int64[2] rest = {-1, 2}> {
        b = Shape<end = 1>(x)  p = Abs(b)  s = Concat<axis = 0>(p, rest)  t = Transpose(x)
        y = Reshape<allowzero = 1>(t, s) }"""
    assert EdgeCase.EMPTY in verifier_of(parse(text), EdgeCase).reference.edge_cases
    report = onnxfold.simplify(parse(text), opset=13, allow_empty=True).report
    assert (report.verification.verdict, report.undone) == ("verified", ())
