"""Simplifying a result again gives the same bytes."""

import numpy as np
import pytest
from helpers import parse

import onnxfold

CONSTANT_IN_BOTH_BRANCHES = """(float[2] x, bool c) => (float[2] y) {
    y = If(c) <
        then_branch = t() => (float[2] p) { p = Sub(x, k) },
        else_branch = e() => (float[2] q) { m = Mul(x, own)  q = Sub(m, k) }> }"""
EMPTY_IN_A_BRANCH = """(float[2] x, bool c) => (float[?] y) {
    y = If(c) <then_branch = t() => (float[?] y) { y = Identity(nothing) },
               else_branch = e() => (float[?] q) { q = Neg(x) }> }"""
SIZES_WITHOUT_NAMES = """(float[N,M] x) => (int64[?,?] y, float[?] z) {
    r = Relu(x)  a = NonZero(r)  b = NonZero(x)  y = Concat<axis = 1>(a, b)  z = Unique(r) }"""


@pytest.mark.parametrize(
    "text", [CONSTANT_IN_BOTH_BRANCHES, EMPTY_IN_A_BRANCH, SIZES_WITHOUT_NAMES]
)
def test_the_bytes_are_the_same(text):
    model = parse(text, own=(2,), k=(2,), nothing=np.zeros(0, np.float32))
    once = onnxfold.simplify(model, verify=False).model
    assert onnxfold.simplify(once, verify=False).model == once


def test_a_lowering_that_needs_another_first_is_made_in_one_run():
    text = """(float[B,4,4] x) => (float[B,4,6] y) {
        y = Resize<antialias = 1, axes = [2], mode = "linear">(x, "", scales) }"""
    model = parse(text, 19, scales=np.float32([1.5]))
    once = onnxfold.simplify(model, target="ncnn", verify=False).model
    assert onnxfold.simplify(once, target="ncnn", verify=False).model == once
