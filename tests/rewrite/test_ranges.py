"""The range of a value holds whatever onnxruntime computes, and is tight enough to prove things."""

import math

import numpy as np
import pytest
from helpers import parse, session

from onnxfold._rewrite.ranges import Ranges
from onnxfold._shapes import Propagator
from onnxfold._storage import StoredModel

INF, NAN, BIG = math.inf, math.nan, float(np.finfo(np.float32).max)


def range_of_output(proto):
    model = StoredModel(proto).read()
    Propagator(model).infer_graph(model.graph)
    return Ranges(model.opset).of(model.graph.outputs[0])


FORMULAS = [
    *(f"y = {op}(a, b)" for op in ("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu", "MatMul")),
    *(f"y = {op}(a)" for op in ("Neg", "Abs", "Relu", "Exp", "Log", "Sqrt", "Reciprocal", "Floor")),
    *(f"y = {op}(a)" for op in ("Sigmoid", "HardSigmoid", "Tanh", "Erf", "Sign", "Sin", "Gelu")),
    *(f"y = {op}(a)" for op in ("Softsign", "HardSwish", "Mish", "LeakyRelu", "Softmax", "Trilu")),
    *(f"y = Reduce{op}(a)" for op in ("Sum", "Mean", "Max", "Min")),
    *(f"y = Pow(a, {exponent})" for exponent in ("two", "three", "root", "inverse")),
    "y = Mul(a, a)",
    "y = Sum(a, b, a)",
    "y = Clip(a, root)",
    "y = Clip(a, root, three)",
    "y = CumSum(a, last)",
    "y = Gemm<alpha=-3.0, beta=2.0>(a, b, a)",
    'y = Einsum<equation="...ij,...kj->...ik">(a, b)',
    "n = IsNaN(a)  y = Where(n, b, a)",
    "n = IsNaN(a)  y = Where(n, a, b)",
    "c = Cast<to=6>(a)  d = Mul(c, c)  y = Cast<to=1>(d)",
    "c = Cast<to=9>(a)  y = Cast<to=1>(c)",
    "p = Softmax(a)  y = MatMul(p, b)",
    "p = Softmax<axis=0>(a)  y = MatMul(p, b)",
    "y = LayerNormalization(a, gain)",
    "y = RMSNormalization(a, gain)",
    "y = RMSNormalization<epsilon=0.0>(a, gain)",
    "q = Pow(a, two)  m = ReduceMean(q)  e = Add(m, tiny)  r = Sqrt(e)  y = Div(a, r)",
    "q = Pow(b, two)  m = ReduceMean(q)  e = Add(m, tiny)  r = Sqrt(e)  y = Div(a, r)",
    "q = Mul(a, a)  m = ReduceMean(q)  e = Add(m, tiny)  r = Pow(e, inverse)  y = Mul(r, a)",
    "q = Unsqueeze(a, two_axes)  v = Unsqueeze(b, two_axes)  y = Attention(q, q, v)",
    "q = Unsqueeze(a, two_axes)  v = Unsqueeze(b, two_axes)  y = Conv(q, v)",
]
TABLES = [
    *([0, 0], [1, 1], [-2, 3], [0.5, 200], [-7, -1e-30], [-1e19, 1e19]),
    *([-BIG, BIG], [-INF, 0], [2, INF], [NAN, 1]),
]


@pytest.mark.slow
@pytest.mark.parametrize("formula", FORMULAS)
def test_range_holds_what_is_computed(formula):
    """Each operand is picked out of a table, so only its range is known."""
    text = f"""(int64[4,4] i, int64[4,4] j) => (float[] y)
        <float two = {{2}}, float three = {{3}}, float root = {{0.5}}, float inverse = {{-0.5}},
         float tiny = {{1e-6}}, int64 last = {{1}}, int64[2] two_axes = {{0, 1}}>
        {{ a = Gather(first, i)  b = Gather(second, j)  {formula} }}"""
    random = np.random.default_rng(0)
    picks = [np.zeros((4, 4), int), np.ones((4, 4), int), np.eye(4, dtype=int)]
    for first in TABLES:
        for second in (TABLES[index] for index in random.choice(len(TABLES), 3, replace=False)):
            tables = {"first": np.float32(first), "second": np.float32(second)}
            model = parse(text, 23, gain=np.float32([1, -2, 3, 4]), **tables)
            low, high, may_be_nan = range_of_output(model)
            loaded = session(model)
            for i, j in zip(picks, random.permutation(picks), strict=True):
                (y,) = loaded.run(None, {"i": i, "j": j})
                assert may_be_nan or not np.isnan(y).any(), tables
                numbers = y[~np.isnan(y)].astype(float)
                near = np.isclose(numbers, low, 1e-5) | np.isclose(numbers, high, 1e-5)
                assert (near | (low <= numbers) & (numbers <= high)).all(), tables


def test_float_input_may_hold_anything():
    model = parse("(float[N] x) => (float[N] y) { y = Tanh(x) }")
    assert range_of_output(model) == (-1, 1, True)


def test_integers_are_exact_until_they_wrap_around():
    text = """(uint8[N] x) => (int64[N] y) <int64 k = {%d}> { i = Cast<to=7>(x)  y = Mul(i, k) }"""
    assert range_of_output(parse(text % (2**54 + 1))) == (0, 255 * (2**54 + 1), False)
    assert range_of_output(parse(text % 2**60)) == (-(2**63), 2**63 - 1, False)


LAYER = """
    q{n} = Mul(x{n}, x{n})  m{n} = ReduceMean(q{n}, last)  e{n} = Add(m{n}, tiny)  r{n} = Sqrt(e{n})
    n{n} = Div(x{n}, r{n})  h{n} = MatMul(n{n}, w)  k{n} = Transpose<perm=[0,2,1]>(h{n})
    s{n} = MatMul(h{n}, k{n})  p{n} = Softmax(s{n})  a{n} = MatMul(p{n}, h{n})
    l{n} = LayerNormalization(a{n}, gain)  g{n} = Gelu(l{n})  x{next} = Add(x{n}, g{n})"""


def test_deep_transformer_on_token_ids_is_finite():
    layers = "".join(LAYER.format(n=n, next=n + 1) for n in range(300))
    text = f"""(int64[B,T] ids) => (float[B,T,8] x300)
        <float tiny = {{1e-6}}, int64[1] last = {{-1}}>
        {{ x0 = Gather(table, ids) {layers} }}"""
    model = parse(text, 20, table=(5, 8), w=(8, 8), gain=(8,))
    assert range_of_output(model).within(-1e5, 1e5)
