"""How far a hazard to float16 reaches, and where it stops."""

import numpy as np
import pytest
from helpers import parse, run
from test_float16 import A, X, between_layers, f32, stayed

import onnxfold


def converted(model, **feed):
    feed["x"] = X
    result = onnxfold.simplify(model, float16=True, verify=False, test_data=feed)
    (expected,), (actual,) = run(model, **feed), run(result.model, **feed)
    np.testing.assert_allclose(actual, expected, atol=0.02 * abs(expected).max())
    return result


def causes(model, **feed):
    found = stayed(converted(model, **feed))
    return {op: cause for op, cause in found.items() if cause != "fewer-casts"}


def test_converted_values_keep_their_names():
    nodes = converted(between_layers("g = Relu(h)")).model.graph.node
    assert [node.output[0] for node in nodes][1:3] == ["h", "g"]
    assert len(nodes) == 5


def test_float16_outside_the_layers_is_no_mixed_precision():
    model = between_layers("n = Neg(p) f = Cast<to=1>(n) g = Add(h, f)", ", float16[32] p")
    assert causes(model, p=X[0].astype(np.float16)) == {}


def test_a_huge_number_ends_at_a_comparison():
    body = "p = Abs(h) m = Less(p, c) n = Neg(h) g = Where(m, h, n)"
    assert causes(between_layers(body, c=f32(3e38))) == {"Less": "overflow"}


def looped(step, after, **weights):
    body = f"""u, v = Loop(n, , h, x) <body = step (int64 i, bool go, float[N,32] s, float[N,32] r)
        => (bool on, float[N,32] t, float[N,32] q) {{ on = Identity(go) q = Tanh(r) {step} }}>"""
    return causes(between_layers(body + after, ", int64 n", **weights), n=np.array(2))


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


def test_a_mean_over_the_batch_sums_in_float32_but_does_not_grow():
    found = causes(between_layers("m = ReduceMean<axes=[0]>(h) g = Sub(h, m)"))
    assert found == {"ReduceMean": "growth"}


def test_a_state_that_is_not_added_to_is_no_running_total():
    assert looped("w = Tanh(s) t = Sub(w, q)", "g = Add(u, v)") == {}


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


def test_an_op_that_names_its_own_type_stays():
    model = between_layers("e = EyeLike<dtype=1>(i) g = Mul(h, e)", ", int64[N,32] i")
    assert causes(model, i=np.ones((4, 32), np.int64))["EyeLike"] == "no-kernel"


def test_an_op_with_no_schema_stays():
    model = between_layers("g = com.microsoft.Gelu(h)")
    assert set(causes(model).values()) == {"no-kernel"}


def test_a_norm_whose_mean_is_read_stays():
    body = "n, m = LayerNormalization(h, c) g = Add(n, m)"
    assert causes(between_layers(body, c=(32,))) == {"LayerNormalization": "no-kernel"}


def test_a_scatter_that_only_overwrites_is_converted():
    model = between_layers("g = ScatterElements(h, i, u)", i=np.zeros((1, 32), np.int64), u=(1, 32))
    assert causes(model) == {}


def test_the_reduction_of_a_loss_is_no_obstacle():
    body = 'e = NegativeLogLikelihoodLoss<reduction="mean">(h, i) g = Add(h, e)'
    assert causes(between_layers(body, ", int64[N] i"), i=np.arange(4)) == {}


def test_the_third_factor_of_an_einsum_is_no_bias():
    body = 's = Einsum<equation = "ij,ij,ij->ij">(h, p, c) t = Abs(s) g = Mul(h, t)'
    model = between_layers(body, ", float[4,32] p", c=np.where(X > 0, f32(1e6), f32(1)))
    assert "Abs" not in causes(model, p=X * (X < 0))
