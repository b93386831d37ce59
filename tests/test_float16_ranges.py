"""Without test data, float16 is safe for pixels, for faint inputs, and at any dynamic size."""

import numpy as np
import pytest
from helpers import constants, model_of, random_feed, run
from onnx.reference import ReferenceEvaluator
from test_float16 import A, B, X, f32, stayed

import onnxfold
from onnxfold._shapes import Propagator
from onnxfold._storage import StoredModel
from onnxfold._transforms.precision import hazards
from onnxfold._verify.inputs.extremes import Extremes

RANDOM = np.random.default_rng(0)
IMAGE, SIGNAL = (1, 3, 4, 4), "float[1,4,T] x"
PIXELS = {
    "white": np.full(IMAGE, 255),
    "negative": np.full(IMAGE, -255),
    "noise": RANDOM.uniform(0, 255, IMAGE),
    "red": np.broadcast_to(np.reshape([255, 0, 0], (3, 1, 1)), IMAGE),
}
LONG = f32(RANDOM.uniform(0.5, 1.5, (1, 4, 100_000)))
LENGTH = "s = Shape<start=2>(x) n = Cast<to=1>(s)"
GRAM = "t = Transpose<perm=[0,2,1]>(x) p = MatMul(x, t)"


def agreeing(model, *feeds, **options):
    """The result, after it ran in true float16 on feeds that the conversion did not see."""
    result = onnxfold.simplify(model, float16=True, **{"verify": False, **options})
    evaluator = ReferenceEvaluator(result.model)
    for feed in feeds:
        (expected,), (actual,) = run(model, **feed), evaluator.run(None, feed)
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(actual, expected, atol=0.02 * max(abs(expected).max(), 1))
    return result


def energy(kind="float"):
    body = """c = Cast<to=1>(x) a = Conv(c, v) q = Mul(a, a) p = GlobalMaxPool(q) r = Sqrt(p)
        f = Flatten(r) y = MatMul(f, w)"""
    return model_of(f"{kind}[1,3,4,4] x", body, v=(4, 3, 1, 1), w=A[:4])


@pytest.mark.parametrize("kind", ["float", "uint8", "int32"])
def test_pixels_do_not_overflow(kind):
    images = (each for each in PIXELS.values() if kind != "uint8" or each.min() >= 0)
    dtype = f32 if kind == "float" else kind
    result = agreeing(energy(kind), *({"x": each.astype(dtype)} for each in images))
    assert constants(result.model)["w"].dtype == np.float16


@pytest.mark.parametrize("signs", [[1, 1], [-1, -1], [1, -1], [-1, 1]])
def test_flat_inputs_and_edges_add_up_where_noise_cancels(signs):
    weights = f32(np.broadcast_to(np.reshape(signs, (2, 1)), (2, 2048))).reshape(-1, 1) / 5
    body = "f = Flatten(x) m = MatMul(f, w) r = Abs(m) y = Tanh(r)"
    model = model_of("float[1,2,2048] x", body, w=weights)
    assert stayed(agreeing(model))["MatMul"] == "overflow"


def test_only_the_inputs_without_test_data_are_taken_for_pixels():
    body = "h = MatMul(x, a) p = Mul(h, h) q = Mul(u, u) y = Add(p, q)"
    model = model_of("float[4,32] x, float[4,32] u", body, a=A)
    result = agreeing(model, {"x": X, "u": np.full_like(X, 255)}, test_data={"x": X})
    (group,) = (each for each in result.report.float16.stayed if each.cause == "overflow")
    assert group.nodes == ("q", "y")


def test_a_scale_that_sets_a_size_is_not_taken_for_a_pixel():
    body = """a = Abs(s) b = Add(a, 1.0) c = Concat<axis=0>([1.0,1.0], b) r = Resize(x, , c)
        y = Conv(r, v)"""
    model = model_of("float[1,1,4,4] x, float[2] s", body, v=(1, 1, 1, 1))
    read = StoredModel(model).read()
    Propagator(read).infer_graph(read.graph)
    (loud, *_) = Extremes(read, [feed := random_feed(model, ())], ()).loud()
    assert (loud["x"] == 255).all()
    assert loud["s"] is feed["s"]


def test_verification_finds_an_overflow_at_pixel_range(monkeypatch):
    monkeypatch.setattr(hazards.Hazards, "of", lambda self, unit: None)
    result = agreeing(energy(), {"x": f32(PIXELS["white"])}, verify=True)
    assert stayed(result)["Mul"] == "accuracy"


def test_a_layer_that_would_overflow_has_its_weights_stored_in_float16():
    model = model_of("float[2,512] x", "y = MatMul(x, w)", w=(512, 32))
    result = agreeing(model, {"x": np.full((2, 512), 255, f32)}, verify=True)
    assert stayed(result) == {"MatMul": "overflow"}
    assert result.report.float16.float16_weights == 512 * 32
    assert onnxfold.simplify(result.model, float16=True).model == result.model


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
