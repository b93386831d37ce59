"""The samples that count only if the original runs: unequal sizes, an empty batch and a NaN."""

import numpy as np
import pytest
from helpers import parse

import onnxfold
from onnxfold._base.options import Options
from onnxfold._driver.simplification import Simplification
from onnxfold._graph import seal
from onnxfold._rewrite.journal import Journal
from onnxfold._shapes import Propagator
from onnxfold._verify.inputs.samples import EdgeCase


def verifier_of(model, extras=EdgeCase, **checks):
    return Simplification(model, Options(**checks), lambda _: None).verifier(extras)


def judged(text, first, second, extras=EdgeCase, opset=17):
    """The verdict on a second model, as if it were the result of the first."""
    other = Simplification(parse(text % second, opset), Options(), lambda _: None).prepared(
        Journal()
    )
    Propagator(other).infer_graph(other.graph)
    seal(other)
    return verifier_of(parse(text % first, opset), extras).check(other)


SIDES = """(float[1,side,side] x) => (float[1,side,side] y) <int64 k = {%d}> {
    s = Shape(x)  n = Gather(s, k)  f = Cast<to = 1>(n)  y = Mul(x, f) }"""
FLATTENED = """(float[B,2,3] x) => (float[B,6] y) <int64[2] s = {%s}> { y = Reshape(x, s) }"""
GUARDED = """(float[B,4] x) => (float[B,4] y) <float zero = {0}> { n = IsNaN(x)  y = %s }"""


@pytest.mark.parametrize(
    ("extra", "text", "first", "second", "label"),
    [
        (EdgeCase.UNEQUAL, SIDES, 1, 2, "side=8/16"),
        (EdgeCase.EMPTY, FLATTENED, "0, 6", "0, -1", "B=0"),
        (EdgeCase.NAN, GUARDED, "Where(n, zero, x)", "Identity(x)", "a NaN in 'x'"),
    ],
)
def test_a_fault_that_only_an_extra_sample_shows(extra, text, first, second, label):
    found = judged(text, first, second)
    assert (found.verdict, label in found.reason) == ("differs", True)
    assert judged(text, first, second, set(EdgeCase) - {extra}).verdict == "verified"


def test_dimensions_that_the_graph_ties_together_stay_equal():
    text = """(float[B,S,4] source, float[B,S,4] target, float[B,S,1] mask) => (float[] y) {
        k = Transpose<perm = [0, 2, 1]>(source)  q = Mul(target, mask)  y = MatMul(q, k) }"""
    feed = verifier_of(parse(text)).reference.edge_cases[EdgeCase.UNEQUAL].feed
    assert [array.shape[:2] for array in feed.values()] == [(2, 5), (2, 10), (2, 10)]
    (feed, *_) = (
        t.feed
        for t in verifier_of(
            parse(text), test_input_shapes={"source": [1, 3, 4], "target": [1, 7, 4]}
        ).examples
    )
    assert feed["mask"].shape == (1, 7, 1)


def test_an_extra_sample_that_the_original_refuses_is_not_mentioned():
    found = judged(FLATTENED, "0, -1", "0, -1")
    assert (found.verdict, found.refused) == ("verified", ())


@pytest.mark.parametrize("allow_empty", [False, True])
def test_an_empty_batch_is_tried_unless_it_is_ruled_out(allow_empty):
    report = onnxfold.simplify(parse(FLATTENED % "0, 6"), allow_empty=allow_empty).report
    assert ("B=0" in report.verification.sizes) == allow_empty


def test_a_test_shape_is_not_emptied():
    report = onnxfold.simplify(parse(FLATTENED % "0, 6"), test_input_shapes={"x": [4, 2, 3]}).report
    assert report.verification.sizes == ("B=4",)


@pytest.mark.parametrize("second", ["Relu(x)", "Max(zero, x)", "Clip(x, zero)"])
@pytest.mark.parametrize("dtype", ["float", "double", "float16"])
def test_kernels_that_treat_a_nan_differently_raise_no_alarm(dtype, second):
    text = GUARDED.replace("float", dtype).replace("n = IsNaN(x)", "")
    assert judged(text, "Max(x, zero)", second).verdict == "verified"


def test_a_kernel_that_drops_a_nan_against_the_specification_raises_no_alarm():
    text = """(float[B,3] x) => (float[B,1] y) { a, b, c = Split<axis = 1>(x)  y = %s }"""
    assert judged(text, "Max(a, b, c)", "ReduceMax<axes = [1]>(x)").verdict == "verified"


def test_attention_stands_though_its_kernel_refuses_an_empty_batch():
    text = "(float[B,2,S,4] x) => (float[B,2,S,4] y) <float scale = {0.5}> { %s }"
    spelled = """t = Transpose<perm = [0, 1, 3, 2]>(x)  s = MatMul(x, t)  m = Mul(s, scale)
        p = Softmax<axis = -1>(m)  y = MatMul(p, x)"""
    assert EdgeCase.EMPTY in verifier_of(parse(text % spelled, 23)).reference.edge_cases
    assert judged(text, spelled, "y = Attention(x, x, x)", opset=23).verdict == "verified"


def test_a_reshape_that_onnx_forbids_on_an_empty_batch_does_not_stop_a_conversion():
    text = """(float[B,6] x) => (float[B,?,2] y) <int64[2] rest = {-1, 2}> {
        b = Shape<end = 1>(x)  p = Abs(b)  s = Concat<axis = 0>(p, rest)  t = Transpose(x)
        y = Reshape<allowzero = 1>(t, s) }"""
    assert EdgeCase.EMPTY in verifier_of(parse(text)).reference.edge_cases
    report = onnxfold.simplify(parse(text), opset=13, allow_empty=True).report
    assert (report.verification.verdict, report.undone) == ("verified", ())


def test_extra_samples_vary_the_first_that_runs():
    text = """(float[N] x) => (float[M,4] y) <int64[2] s = {-1, 4}, bool[2] both = {1, 1}> {
        hidden = Compress(s, both)  y = Reshape(x, hidden) }"""
    spoilt = verifier_of(parse(text)).reference.edge_cases[EdgeCase.NAN].feed["x"]
    assert (spoilt.size, np.isnan(spoilt).sum()) == (12, 1)
