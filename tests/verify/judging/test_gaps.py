"""How far two outputs may be apart."""

import numpy as np
import pytest
from helpers import parse
from transforms.precision.helpers import f32
from verify.helpers import verification

import onnxfold
from onnxfold._verify.judging.gaps import measure, measure_float16
from onnxfold._verify.judging.tolerances import Tolerance


def test_huge_elements_do_not_hide_errors_in_the_rest():
    text = "(float[8] x) => (float[8] y) <float k = {%s}> { m = Mul(x, k) y = Add(m, w) }"
    mask = np.array([-1e30, *[0] * 7], np.float32)
    assert onnxfold.compare(parse(text % 2, w=mask), parse(text % 3, w=mask)).differs


def test_the_stack_of_a_loop_that_never_ran_raises_no_alarm():
    text = """(float[N] x, int64 n) => (float[A,B] y) <bool t = {1}, int64[1] k = {2}> {
        y = Loop(n, t) <body = g(int64 i, bool c) => (bool d, float[?] q) {
            d = Identity(c)  f = Cast<to = 1>(i)
            s = Shape(x)  z = Sub(s, s)  size = Add(z, k)  q = Expand(f, size) }> }"""
    feeds = [{"x": np.ones(2), "n": np.array(trips)} for trips in (0, 2)]
    assert verification(text, test_data=feeds).verdict == "verified"


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_integers_are_compared_as_integers(dtype):
    gap = measure(np.array([2**62], dtype), np.array([2**62 + 1], dtype), Tolerance())
    assert (gap.is_close, gap.largest) == (False, 1)


def test_boxes_excuse_no_error_in_the_scores_beside_them():
    expected = np.stack([np.linspace(0, 640, 500), np.full(500, 1e-6)]).astype(f32)
    assert measure_float16(expected, expected + f32([[2], [1e-3]]), Tolerance()).is_close
    assert not measure_float16(expected, expected + f32([[0], [0.1]]), Tolerance()).is_close


def test_rows_of_like_size_share_a_tolerance():
    expected = np.stack([np.linspace(0, 10, 500), np.linspace(0, 1, 500)]).astype(f32)
    assert measure_float16(expected, expected + f32(0.05), Tolerance()).is_close


def test_masked_logits_excuse_nothing():
    expected = f32([1, 2, 3, -1e9])
    assert not measure_float16(expected, expected + f32([0.5, 0, 0, 0]), Tolerance()).is_close
