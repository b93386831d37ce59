import numpy as np
from cases import hit, miss
from helpers import parse, simplified

import onnxfold


def folded(text, **weights):
    return onnxfold.simplify(parse(text, **weights), verify=False).model


# fmt: off
CASES = [
    hit("empty-constants", "an empty output",
        "(float[2] x) => (float[2] y, float[0,2] z) { y = Neg(x) z = Abs(e) }",
        weights={"e": (0, 2)}, left="ConstantOfShape Neg"),
    miss("empty-constants", "an empty constant means an absent input",
        "(float[1,1,2] x) => (float[1,1,4] y) { y = Resize(x, e, e, s) }", 11,
        {"e": (0,), "s": np.array([1, 1, 4])}),
]
# fmt: on


def test_an_empty_constant_is_written_first():
    text = "(float[2] x) => (float[2] y, float[0,2] z) { y = Neg(x) z = Abs(e) }"
    assert simplified(text, weights={"e": (0, 2)}).graph.node[0].op_type == "ConstantOfShape"


def test_empty_constants_keep_their_place_in_a_second_run():
    text = "(float[2] x) => (float[0] z, float[2] y) { y = Identity(x) z = Abs(e) }"
    once = folded(text, e=(0,))
    assert onnxfold.simplify(once, verify=False).model == once
