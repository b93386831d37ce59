"""What float16 would spoil, how far each hazard reaches, and where it stops."""

import numpy as np
import pytest
from helpers import constants, model_of, parse
from transforms.precision.helpers import (
    NORM,
    A,
    B,
    X,
    agreeing,
    between_layers,
    causes,
    convert,
    f32,
    looped,
    stayed,
)

MASKED = "m = Where(keep, zero, low) s = Add(h, m) g = Softmax(s)"
GUARDED = "p = Relu(h) e = Add(p, c) g = Div(p, e)"
FROM_INTEGERS = "f = Cast<to=1>(i) s = Mul(f, c) t = Sin(s) g = Add(h, t)"
# The body, its inputs, its constants, and the ops that stay for each cause. Near misses follow.
HAZARDS = {
    "large values": ("p = Abs(h) s = Mul(p, c) g = Tanh(s)", "", {"c": f32(4000)},
                     {"Mul": "overflow", "Tanh": "overflow"}),
    "modest values": ("s = Abs(h) t = Mul(s, c) g = Tanh(t)", "", {"c": f32(90)}, {}),
    "small values": (
        "p = Abs(h) s = Mul(p, c) g = Sqrt(s)", "", {"c": f32(1e-7)},
        {"Mul": "underflow", "Sqrt": "underflow"},
    ),
    "epsilon": (GUARDED, "", {"c": f32(1e-12)}, {"Add": "underflow", "Div": "underflow"}),
    "large epsilon": (GUARDED, "", {"c": f32(0.5)}, {}),
    "tiny bias": ("p = Relu(h) g = Add(p, c)", "", {"c": X[0] * f32(1e-7)}, {}),
    "squares": (NORM, "", {}, dict.fromkeys(("Mul", "ReduceMean", "Sqrt", "Div"), "growth")),
    "squares not summed": ("g = Mul(h, h)", "", {}, {}),
    "open sum": ("s = ReduceSum(h, c) g = Tanh(s)", "", {"c": np.array([0])},
                 {"ReduceSum": "growth", "Tanh": "growth"}),
    "fixed sum": ("s = ReduceSum(h, c) g = Add(h, s)", "", {"c": np.array([1])}, {}),
    "positions": (FROM_INTEGERS, ", int64[N,1] i", {"c": f32(0.5)},
                  {"Mul": "size-or-index", "Sin": "size-or-index"}),
    "bytes": (FROM_INTEGERS, ", uint8[N,1] i", {"c": f32(0.01)}, {}),
    "wide angle": ("p = Abs(x) s = Mul(p, c) t = Sin(s) g = Add(h, t)", "", {"c": f32(100)},
                   dict.fromkeys(("Abs", "Mul", "Sin"), "size-or-index")),
    "index": ("s = Abs(z) f = Floor(s) g = Add(h, f)",
              ", float[1] z", {}, {"Abs": "size-or-index", "Floor": "size-or-index"}),
    "whole constant": ("p = Abs(h) g = Min(p, c)", "", {"c": f32(2049)}, {"Min": "size-or-index"}),
    "exact whole constant": ("p = Abs(h) g = Min(p, c)", "", {"c": f32(2050)}, {}),
    "inner squares": ("p = Abs(h) s = Mul(p, c) g = LpNormalization(s)", "", {"c": f32(100)},
                      {"LpNormalization": "overflow"}),
    "modest inner squares": ("g = LpNormalization(h)", "", {}, {}),
    "exponential": ("p = Tanh(h) g = Exp(p)", "", {}, {"Exp": "growth", "MatMul": "growth"}),
    "huge divisor": ("p = Abs(h) s = Div(p, c) g = Add(h, s)", "",
                     {"c": np.geomspace(1, 1e9, 32, dtype=f32)}, {"Div": "overflow"}),
    "huge limit": ("p = Min(h, c) g = Abs(p)", "", {"c": f32(3e38)}, {"Min": "overflow"}),
}  # fmt: skip


@pytest.mark.parametrize("case", HAZARDS)
def test_what_stays(case):
    body, inputs, weights, expected = HAZARDS[case]
    found = stayed(convert(between_layers(body, inputs, **weights), test_data={"x": X * 3}))
    found = {op: cause for op, cause in found.items() if cause != "fewer-casts"}
    assert found == expected


def test_a_mask_that_no_sample_switches_on_stays():
    model = between_layers(MASKED, ", bool[N,32] keep", zero=f32(0), low=f32(-3e38))
    seen, unseen = ({"x": X, "keep": np.full(X.shape, each)} for each in (True, False))
    result = convert(model, [unseen], test_data=seen)
    assert stayed(result) == dict.fromkeys(("Where", "Add", "Softmax"), "overflow")


def test_positions_beyond_the_samples_stay_exact():
    model = between_layers(FROM_INTEGERS, ", int64[N,1] i", c=f32(0.5))
    convert(model, [{"x": X, "i": np.arange(70001, 70005).reshape(4, 1)}])


@pytest.mark.parametrize(("size", "expected"), [(1, {}), (100, {"Attention": "overflow"})])
def test_scores_within_attention_count(size, expected):
    text = "(float[1,1,4,32] x) => (float[1,1,4,32] y) { y = Attention(x, x, x) }"
    feed = {"x": X[None, None] * size}
    assert stayed(convert(parse(text, 23), [feed], test_data=feed)) == expected


@pytest.mark.parametrize(
    ("body", "scale"),
    [
        ("q = Mul(h, h) m = MatMul(q, p) g = Log(m)", 1e-4),
        ("g = LpNormalization(h)", 1e-4),
        ("s = Softmax(h) g = Log(s)", 8),
        ("s = Sigmoid(h) d = Sub(1.0, s) g = Log(d)", 3),
    ],
)
def test_nothing_is_rounded_to_zero_before_a_logarithm_or_a_division(body, scale):
    body = f"h = MatMul(x, a) {body} y = MatMul(g, b)"
    model = model_of("float[4,32] x", body, a=A, b=B, p=abs(A.T))
    agreeing(model, {"x": X * f32(scale)})


def test_a_float_mask_may_be_fed_the_lowest_number():
    body = "h = MatMul(x, a) s = Add(h, mask) g = Softmax(s) y = MatMul(g, b)"
    model = model_of("float[4,32] x, float[4,1] mask", body, a=A, b=B)
    result = agreeing(model, {"x": X, "mask": f32([[0], [0], [0], [-3e38]])})
    assert constants(result.model)["b"].dtype == np.float16


def test_a_huge_number_ends_at_a_comparison():
    body = "p = Abs(h) m = Less(p, c) n = Neg(h) g = Where(m, h, n)"
    assert causes(between_layers(body, c=f32(3e38))) == {"Less": "overflow"}


def test_a_mask_is_followed_around_a_loop():
    step = "e = Equal(i, late) w = Neg(s) t = Where(e, low, w)"
    found = looped(step, "k = Softmax(u) g = Add(k, v)", low=f32(-3e38), late=np.array(9))
    assert (found["Neg"], found["Softmax"]) == ("overflow", "overflow")


def test_an_index_is_followed_back_through_its_own_state_only():
    body = """e = Sigmoid(x) u, v = Loop(n, , x, e) <body = step
        (int64 i, bool go, float[N,32] s, float[N,32] r) => (bool on, float[N,32] t, float[N,32] q)
        { on = Identity(go) t = Neg(s) q = Tanh(r) }> f = Floor(u) g = Sum(h, f, v)"""
    found = causes(between_layers(body, ", int64 n"), n=np.array(2))
    assert found["Neg"] == "size-or-index"
    assert not found.keys() & {"Sigmoid", "Tanh"}


def test_an_index_is_not_followed_back_through_a_comparison():
    body = "p = Abs(h) m = Less(p, c) w = Where(m, z, c) f = Floor(w) g = Add(h, f)"
    found = causes(between_layers(body, ", float[1] z", c=f32(50)), z=f32([1.5]))
    assert found == dict.fromkeys(("Where", "Floor"), "size-or-index")


def test_an_index_is_not_followed_back_through_a_layer():
    body = "p = Sigmoid(h) m = MatMul(p, w) f = Ceil(m) g = Mul(h, f)"
    model = between_layers(body, w=abs(A) / 100)
    assert causes(model) == {"Ceil": "size-or-index"}


def test_a_running_count_of_integers_leaves_its_embeddings_free():
    body = "p = CumSum(i, axis) e = Gather(table, p) g = Add(h, e)"
    model = between_layers(body, ", int64[N] i", axis=np.array(0), table=A.T.copy())
    assert causes(model, i=np.ones(4, np.int64)) == {}


def test_what_an_epsilon_guards_stays():
    model = between_layers("p = Relu(h) e = Add(p, c) g = Div(p, e)", c=f32(1e-12))
    assert causes(model) == dict.fromkeys(("Add", "Div"), "underflow")


def test_what_is_cast_to_an_integer_stays():
    model = between_layers("p = Abs(x) i = Cast<to=7>(p) g = GatherElements<axis=1>(h, i)")
    assert causes(model)["Abs"] == "size-or-index"


def test_what_is_cast_to_another_float_need_not_stay():
    body = "p = Abs(h) d = Cast<to=11>(p) r = Sqrt(d) g = Cast<to=1>(r)"
    assert "Abs" not in causes(between_layers(body))


@pytest.mark.parametrize("row", [0, -1])
def test_a_large_weight_with_one_row_of_fractions_is_no_table_of_indices(row):
    table = np.full((2**15 + 1, 32), 2049, f32)
    table[row] = 0.5
    text = "(float[N,32] x, int64[N] i) => (float[N,32] y) { e = Gather(t, i) y = Mul(x, e) }"
    assert causes(parse(text, t=table), i=np.arange(4)) == {}


def test_a_table_of_indices_that_ends_in_small_ones_stays():
    table = np.ones((2**15 + 1, 32), f32)
    table[0] = 2049
    text = "(float[N,32] x, int64[N] i) => (float[N,32] y) { e = Gather(t, i) y = Mul(x, e) }"
    assert causes(parse(text, t=table), i=np.arange(4)) == {"Gather": "size-or-index"}


FILLED = "s = Shape(h) f = ConstantOfShape<value = %s>(s) "


def test_an_integer_fill_is_not_read_as_a_float():
    body = FILLED % "int32[1] {1}" + "e = GatherElements<axis=1>(h, f) g = Add(h, e)"
    assert causes(between_layers(body)) == {}


def test_a_huge_fill_that_no_sample_lets_through_stays():
    body = FILLED % "float[1] {-3e38}" + "k = Concat<axis=0>(h, f) m = Gather(k, i) g = Softmax(m)"
    assert causes(between_layers(body, ", int64[N] i"), i=np.arange(4))["Softmax"] == "overflow"


def test_a_mean_of_products_is_no_sum_of_squares():
    body = "q = Mul(h, x) m = ReduceMean<axes=[-1]>(q) g = Add(h, m)"
    assert causes(between_layers(body)) == {}


def test_a_huge_weight_does_not_mark_what_its_layer_gives():
    weight = A.copy()
    weight[0, 0] = 1e6
    body = "m = Gemm(p, w, z) t = Abs(m) g = Mul(h, t)"
    model = between_layers(body, ", float[N,32] p", w=weight, z=X[0])
    assert causes(model, p=X * (np.arange(32) > 0)) == {"Gemm": "overflow"}


def test_positions_are_not_followed_through_a_layer():
    body = "f = Cast<to=1>(i) m = MatMul(f, w) t = Abs(m) g = Mul(h, t)"
    model = between_layers(body, ", int64[N,32] i", w=A.T.copy())
    assert "Abs" not in causes(model, i=np.ones((4, 32), np.int64))


def test_positions_are_followed_through_a_choice_that_data_makes():
    body = "f = Cast<to=1>(i) w = Where(keep, f, c) t = Abs(w) g = Mul(h, t)"
    model = between_layers(body, ", int64[N,1] i, bool[N,1] keep", c=f32(0.5))
    found = causes(model, i=np.ones((4, 1), np.int64), keep=np.ones((4, 1), bool))
    assert found["Abs"] == "size-or-index"


def test_the_third_factor_of_an_einsum_is_no_bias():
    body = 's = Einsum<equation = "ij,ij,ij->ij">(h, p, c) t = Abs(s) g = Mul(h, t)'
    model = between_layers(body, ", float[4,32] p", c=np.where(X > 0, f32(1e6), f32(1)))
    assert "Abs" not in causes(model, p=X * (X < 0))
