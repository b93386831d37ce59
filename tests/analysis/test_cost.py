"""Parameters and multiply-adds."""

import numpy as np
import pytest
from helpers import parse

import onnxfold

LOOP = """y = Loop(n, go, x) <body = b (int64 i, bool c, float[2,4] s) => (bool d, float[2,4] t) {
    d = Identity(go) t = MatMul(s, w) }>"""
BRANCH = """m = ReduceMax<keepdims = 0>(x) c = Cast<to = 9>(m) y = If(c) <
    then_branch = a () => (float[2,4] p) { p = MatMul(x, w) },
    else_branch = b () => (float[2,4] q) { q = Neg(x) }>"""
SPARSE = "i = NonZero(x) f = Cast<to = 1>(i) y = MatMul(w, f)"


@pytest.mark.parametrize(
    ("shape", "body", "weights", "expected"),
    [
        ("1,4,5,5", "y = Conv<group = 2>(x, w)", {"w": (6, 2, 3, 3)}, 6 * 3 * 3 * 2 * 9),
        ("1,4,5,5", "y = ConvTranspose<strides = [2, 2]>(x, w)", {"w": (4, 3, 2, 2)}, 100 * 12),
        ("4,2", "y = Gemm<transA = 1>(x, w)", {"w": (4, 3)}, 2 * 4 * 3),
        ("N,7,4", "y = MatMul(x, w)", {"w": (4, 3)}, "84*N"),
        ("5,2,3", "y = GRU<hidden_size = 4>(x, w, r)", {"w": (1, 12, 3), "r": (1, 12, 4)}, 840),
        ("1,2,5,4", "y = Attention(x, x, x)", {}, 2 * 2 * 5 * 5 * 4),
        ("2,3,4", 'y = Einsum<equation = "...ij,...kj->...ik">(x, x)', {}, 2 * 3 * 3 * 4),
        ("2,4", LOOP, {"w": (4, 4), "n": np.int64(100), "go": True}, 100 * 32),
        ("2,4", BRANCH, {"w": (4, 4)}, 32),
        ("2,4", SPARSE, {"w": (3, 2)}, None),
    ],
)
def test_counts(shape, body, weights, expected):
    model = parse(f"(float[{shape}] x) => (float[] y) {{ {body} }}", 23, **weights)
    report = onnxfold.simplify(model, verify=False).report
    floats = sum(np.prod(shape) for shape in weights.values() if isinstance(shape, tuple))
    assert report.after.multiply_adds == onnxfold.inspect(model).given.multiply_adds == expected
    assert report.before.parameters == report.after.parameters == floats
