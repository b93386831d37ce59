"""Models and checks that the tests of edits share."""

import onnx
from helpers import (
    dims,
    parse,
)

import onnxfold

CHAIN = """(float[N,4] x, float[N,4] mask) => (float[N,4] y, float[N,4] z) {
    a = Relu(x) b = Sigmoid(a) y = Mul(b, mask) z = Neg(b) }"""


def shapes_of(values):
    return {value.name: dims(value) for value in values}


def edited(text, *shapes, **options):
    result = onnxfold.simplify(parse(text), *shapes, strict=True, **options)
    onnx.checker.check_model(result.model)
    return result.model


BRANCHES = """(float[N,2] x, bool[1] fast) => (float[N,2] y) { y = If(fast) <
    then_branch = a () => (float[N,2] p) { p = Relu(x) },
    else_branch = b () => (float[N,2] q) { q = Neg(x) }> }"""

CACHES = """(float[B,S] ids, float[B,P] past0, float[B,P] past1)
    => (float[B,?] new0, float[B,?] new1)
    { new0 = Concat<axis = 1>(past0, ids) new1 = Concat<axis = 1>(past1, ids) }"""


def passing(kind):
    return parse(f"({kind} v) => ({kind} y) {{ y = Identity(v) }}")
