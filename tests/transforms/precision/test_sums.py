"""What grows with a dynamic size stays float32 until it is normalised."""

import numpy as np
import pytest
from helpers import model_of
from transforms.precision.helpers import (
    A,
    B,
    X,
    agreeing,
    between_layers,
    causes,
    f32,
    looped,
    stayed,
)

SIGNAL = "float[1,4,T] x"
LONG = f32(np.random.default_rng(1).uniform(0.5, 1.5, (1, 4, 100_000)))
LENGTH = "s = Shape<start=2>(x) n = Cast<to=1>(s)"
GRAM = "t = Transpose<perm=[0,2,1]>(x) p = MatMul(x, t)"


@pytest.mark.parametrize(
    "body",
    [
        f"{GRAM} g = Div(p, n)",
        f"{GRAM} r = Reciprocal(n) g = Mul(p, r)",
        "d = Div(x, n) t = Transpose<perm=[0,2,1]>(x) g = MatMul(d, t)",
        f"{GRAM} u = MatMul(p, k) v = Mul(u, p) d = Div(v, n) g = Div(d, n)",
        "m = Squeeze(x, [0]) p = Gemm<transB=1>(m, m) g = Div(p, n)",
        'p = Einsum<equation="bit,bjt->bij">(x, x) g = Div(p, n)',
        "u = Reshape(x, [4,1,-1]) c = Conv(u, u) p = Squeeze(c, [2]) g = Div(p, n)",
        "p = ReduceSum<keepdims=0>(x, [2]) m = ReduceMax<axes=[2], keepdims=0>(x) u = Mul(p, m) g = Div(u, n)",  # noqa: E501
        "u = Neg(x) g = ReduceMean<axes=[2], keepdims=0>(u)",
        "u = Mul(x, 0.01) p = Softmax(u) t = Transpose<perm=[0,2,1]>(x) g = MatMul(p, t)",
    ],
)
def test_a_sum_over_a_dynamic_size_does_not_overflow(body):
    model = model_of(SIGNAL, f"{LENGTH} {body} y = MatMul(g, w)", w=A[:4], k=abs(B[:4, :4]))
    agreeing(model, {"x": LONG}, test_data={"x": LONG[..., :5]})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"{GRAM} g = Div(p, n) r = Relu(g)", None),
        (f"{GRAM} g = Sqrt(n) u = Div(p, g) r = Relu(u)", "growth"),
        (f"{GRAM} u = MatMul(p, k) r = Relu(u)", "growth"),
        ("p = Softmax(x) t = Transpose<perm=[0,2,1]>(x) u = MatMul(p, t) r = Relu(u)", None),
    ],
)
def test_growth_ends_where_the_sum_is_normalised(body, cause):
    model = model_of(SIGNAL, f"{LENGTH} {body} y = Mul(r, w)", w=(128, 4, 4), k=B[:4, :4])
    assert stayed(agreeing(model, test_data={"x": LONG[..., :5]})).get("Mul") == cause


def test_the_total_of_a_loop_of_dynamic_length_grows():
    body = """t = Loop(n, , x) <body = step (int64 i, bool go, float[4,32] s)
        => (bool on, float[4,32] u) { on = Identity(go) u = Add(s, x) }> y = MatMul(t, a)"""
    model = model_of("float[4,32] x, int64 n", body, a=A)
    assert stayed(agreeing(model, test_data={"x": X, "n": np.array(2)}))["MatMul"] == "growth"


def test_a_mean_over_the_batch_sums_in_float32_but_does_not_grow():
    found = causes(between_layers("m = ReduceMean<axes=[0]>(h) g = Sub(h, m)"))
    assert found == {"ReduceMean": "growth"}


def test_a_state_that_is_not_added_to_is_no_running_total():
    assert looped("w = Tanh(s) t = Sub(w, q)", "g = Add(u, v)") == {}
