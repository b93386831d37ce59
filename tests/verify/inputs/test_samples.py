"""The samples are seeded, and vary the flags, the sizes and the edge cases."""

import numpy as np
import pytest
from helpers import parse
from verify.helpers import branching, feeds, judged, verification, verifier_of

import onnxfold
from onnxfold._verify.inputs.samples import EdgeCase


def test_generated_inputs_fit_tables_lengths_and_each_other():
    found = verification(
        """(int64[T,N] ids, int32[N] steps, float[A,B] extra) => (float[T,1,N,2] y, float[T,N] z) {
        e = Gather(table, ids)   y = GRU<hidden_size = 2>(e, w, r, "", steps)
        f = Cast<to = 1>(ids)   z = Add(f, extra) }""",
        weights={"table": (3, 4), "w": (1, 6, 4), "r": (1, 6, 2)},
    )
    assert (found.verdict, found.runs) == ("verified", 3)


SIDES = """(float[1,side,side] x) => (float[1,side,side] y) <int64 k = {%d}> {
    s = Shape(x)  n = Gather(s, k)  f = Cast<to = 1>(n)  y = Mul(x, f) }"""
FLATTENED = """(float[B,2,3] x) => (float[B,6] y) <int64[2] s = {%s}> { y = Reshape(x, s) }"""
GUARDED = """(float[B,4] x) => (float[B,4] y) <float zero = {0}> { n = IsNaN(x)  y = %s }"""


@pytest.mark.parametrize(
    ("kind", "text", "first", "second", "label"),
    [
        (EdgeCase.UNEQUAL, SIDES, 1, 2, "side=8/16"),
        (EdgeCase.EMPTY, FLATTENED, "0, 6", "0, -1", "B=0"),
        (EdgeCase.NAN, GUARDED, "Where(n, zero, x)", "Identity(x)", "a NaN in 'x'"),
    ],
)
def test_a_fault_that_only_an_edge_case_shows(kind, text, first, second, label):
    found = judged(text, first, second)
    assert (found.verdict, label in found.reason) == ("differs", True)
    assert judged(text, first, second, set(EdgeCase) - {kind}).verdict == "verified"


def test_an_edge_case_that_the_original_refuses_is_not_mentioned():
    found = judged(FLATTENED, "0, -1", "0, -1")
    assert (found.verdict, found.refused) == ("verified", ())


@pytest.mark.parametrize("allow_empty", [False, True])
def test_an_empty_batch_is_tried_unless_it_is_ruled_out(allow_empty):
    report = onnxfold.simplify(parse(FLATTENED % "0, 6"), allow_empty=allow_empty).report
    assert ("B=0" in report.verification.sizes) == allow_empty


def test_a_test_shape_is_not_emptied():
    report = onnxfold.simplify(parse(FLATTENED % "0, 6"), test_input_shapes={"x": [4, 2, 3]}).report
    assert report.verification.sizes == ("B=4",)


def test_edge_cases_vary_the_first_that_runs():
    text = """(float[N] x) => (float[M,4] y) <int64[2] s = {-1, 4}, bool[2] both = {1, 1}> {
        hidden = Compress(s, both)  y = Reshape(x, hidden) }"""
    array = verifier_of(parse(text), EdgeCase).reference.edge_cases[EdgeCase.NAN].feed["x"]
    assert (array.size, np.isnan(array).sum()) == (12, 1)


def test_the_same_model_gets_the_same_inputs():
    text = "(float[B,N] x) => (float[B,N] y) { y = Relu(x) }"
    for first, second in zip(feeds(parse(text)), feeds(parse(text)), strict=True):
        np.testing.assert_array_equal(first["x"], second["x"])


def test_flags_are_combined():
    text = branching("float[B,N] x, bool p, bool q", "c = Xor(p, q)")
    assert {(bool(f["p"]), bool(f["q"])) for f in feeds(parse(text % "Neg"))} == {
        (p, q) for p in (False, True) for q in (False, True)
    }
