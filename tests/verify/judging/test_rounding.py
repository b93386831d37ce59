"""A gap is excused if rounding explains it, and the rewritten parts agree."""

import numpy as np
import pytest
from helpers import ops, parse
from verify.helpers import verdict, verification, with_wrong_rule

import onnxfold

AMPLIFIER = """(float[N,2,8] x) => (float[N,32,6] y) <float gain = {3000}> {
    c = Conv(x, w)   n = BatchNormalization(c, g, g, g, g)   a = Abs(n)   m = Mul(a, gain)
    y = Sin(m) }"""


def test_a_model_that_amplifies_rounding_is_judged_by_its_own_sensitivity():
    weights = {"w": (32, 2, 3), "g": (32,)}
    found = verification(AMPLIFIER, weights=weights)
    assert (found.verdict, "moved no more than rounding" in found.reason) == ("verified", True)
    strict = onnxfold.simplify(parse(AMPLIFIER, **weights), rtol=1e-6, atol=1e-6)
    assert "fuse-batch-norm" in strict.report.undone[0]


def test_sensitivity_does_not_excuse_a_real_fault():
    result = with_wrong_rule(parse(AMPLIFIER, w=(32, 2, 3), g=(32,)), "Abs")
    assert "Abs" in ops(result.model)


def test_a_perturbed_mask_is_no_excuse():
    text = """(float[B,S,8] x, float[B,S] m) => (float[B,S,8] y)
        <int64[1] axis = {1}, float one = {1}, float low = {-1e9}> {
        q = MatMul(x, w)  k = Transpose<perm = [0,2,1]>(x)  s = MatMul(q, k)
        u = Unsqueeze(m, axis)  i = Sub(one, u)  b = Mul(i, low)  a = Add(s, b)
        p = Softmax(a)  y = MatMul(p, x) }"""
    first, second = (parse(text, w=np.eye(8, k=k, dtype=np.float32)) for k in (0, 1))
    assert verdict(first, second) == "differs"


def chaos(factor, body):
    head = f"(float[N,64] x) => (float[N,64] y) <float k = {{{factor}}}, float gain = {{1e7}}>"
    return parse(f"{head} {{ {body} }}")


@pytest.mark.parametrize(
    ("factor", "body", "expected"),
    [
        (0.09, "b = Mul(x, k) m = Mul(b, gain) y = Sin(m)", "verified"),
        (0.091, "b = Mul(x, k) m = Mul(b, gain) y = Sin(m)", "differs"),
        (0.09, "c = Mul(x, k) d = Mul(c, gain) y = Sin(d)", "not verified"),
        (0.09, "b = Mul(x, gain) m = Mul(b, k) y = Sin(m)", "verified"),
    ],
    ids=["rounding", "fault", "no name shared", "name reused"],
)
def test_an_ill_conditioned_output_is_judged_by_the_rewritten_parts(factor, body, expected):
    original = chaos(0.3, "a = Mul(x, k) b = Mul(a, k) m = Mul(b, gain) y = Sin(m)")
    assert verdict(original, chaos(factor, body)) == expected


@pytest.mark.parametrize(("op", "expected"), [("Sin", "verified"), ("Cos", "not verified")])
def test_a_part_that_leads_only_to_a_sequence_is_compared_too(op, expected):
    text = """(float[N,64] x) => (seq(float[N,64]) y) {
        %s  m = Mul(b, 10000000.0)  %s  y = SequenceConstruct(%s) }"""
    first = parse(text % ("a = Mul(x, 0.3) b = Mul(a, 0.3)", "s = Sin(m)", "s"))
    second = parse(text % ("b = Mul(x, 0.09)", f"t = {op}(m)", "t"))
    assert verdict(first, second) == expected
