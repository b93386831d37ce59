"""Ranges are measured on the test data, and within subgraphs."""

import numpy as np
import pytest
from helpers import parse
from transforms.precision.helpers import BRANCHES, LOOP, A, X, between_layers, convert, stayed

import onnxfold
from onnxfold._verify.running import heavy_models


def test_ranges_come_from_the_test_data():
    model, loud = between_layers("g = Tanh(h)"), {"x": X * 3e4}
    assert stayed(convert(model)) == {}
    result = convert(model, [loud], test_data=loud)
    assert stayed(result) == {"MatMul": "overflow", "Tanh": "overflow"}
    assert result.report.float16.measured_on == "test data"


def test_a_branch_that_no_data_reaches_stays():
    model, feed = between_layers(BRANCHES, ", bool c"), {"x": X, "c": np.array(True)}
    result = convert(model, [feed], test_data=feed)
    assert stayed(result) == {"Neg": "not-reached", "Relu": "not-reached"}


def test_ranges_are_measured_over_every_iteration():
    model = between_layers(LOOP % "Mul(q, p)", ", int64 n", w=A * 50)
    short, long = ({"x": X, "n": np.array(iterations)} for iterations in (1, 5))
    for feed, overflows in ((short, False), (long, True)):
        result = onnxfold.simplify(model, float16=True, test_data=feed, verify=False)
        assert (stayed(result).get("Tanh") == "overflow") == overflows


def test_a_heavy_model_is_measured_in_slices_with_the_same_result(monkeypatch):
    model, loud = between_layers(BRANCHES, ", bool c"), {"x": X * 3e4, "c": np.array(False)}
    options = {"float16": True, "verify": False, "test_data": loud}
    whole = onnxfold.simplify(model, **options).report.float16
    monkeypatch.setattr(heavy_models, "WHOLE_BYTES", 0)
    monkeypatch.setattr(heavy_models, "SLICE_BYTES", A.nbytes)
    assert onnxfold.simplify(model, **options).report.float16 == whole
    assert [group.cause for group in whole.stayed] == ["overflow"]


@pytest.mark.parametrize(("size", "expected"), [(1, set()), (1e5, {"Concat"})])
@pytest.mark.parametrize("other", [-np.inf, np.nan])
def test_what_is_not_finite_neither_counts_nor_hides_the_rest(other, size, expected):
    head = "(float[4,32] x, float[4,32] z) => (float[4,32] y, float[8,32] c)"
    body = "y = MatMul(x, a) c = Concat<axis = 0>(y, z)"
    z = np.full((4, 32), other, np.float32)
    z[0, 0] = size
    model = parse(f"{head} {{ {body} }}", a=A)
    result = onnxfold.simplify(model, float16=True, verify=False, test_data={"x": X, "z": z})
    assert {op for op, cause in stayed(result).items() if cause == "overflow"} == expected
