"""Small models for `--float16`. Results run in onnx's evaluator, which truly computes in it."""

import numpy as np
import onnx
from helpers import model_of, parse, random_feed, run
from onnx.reference import ReferenceEvaluator

import onnxfold

RANDOM = np.random.default_rng(0)
A, B = (RANDOM.normal(0, 0.2, (32, 32)).astype(np.float32) for _ in range(2))
X = RANDOM.normal(size=(4, 32)).astype(np.float32)
f32 = np.float32


def between_layers(body, inputs="", opset=17, outputs="", **weights):
    """Builds a model in which `body` makes g of h, between two MatMuls."""
    head = f"(float[N,32] x {inputs}) => (float[?,32] y {outputs})"
    text = f"{head} {{ h = MatMul(x, a) {body} y = MatMul(g, b) }}"
    return parse(text, opset, **{"a": A, "b": B, **weights})


def convert(model, feeds=(), **options):
    """Converts a model, and holds it to the original on feeds that the conversion does not see."""
    result = onnxfold.simplify(model, float16=True, **{"verify": False, **options})
    onnx.checker.check_model(result.model, full_check=True)
    for side in ("input", "output"):
        old, new = (getattr(each.graph, side) for each in (model, result.model))
        assert [(v.name, v.type.tensor_type.elem_type) for v in old] == [
            (v.name, v.type.tensor_type.elem_type) for v in new
        ]
    for feed in feeds or [random_feed(model, (5,), seed=7)]:
        truly = ReferenceEvaluator(result.model).run(None, feed)
        for expected, *actual in zip(
            run(model, **feed), truly, run(result.model, **feed), strict=True
        ):
            for each in actual:
                np.testing.assert_allclose(each, expected, atol=0.01 * abs(expected).max())
    return result


def stayed(result):
    return {op: group.cause for group in result.report.float16.stayed for op in group.ops}


NORM = "q = Mul(h, h) m = ReduceMean<axes=[-1]>(q) r = Sqrt(m) g = Div(h, r)"
CANCELLING = "p = Abs(h) s = Add(p, c) t = Abs(s) g = Sub(t, c)"
BRANCHES = """g = If(c) <
    then_branch = t () => (float[N,32] u) { u = MatMul(h, b) },
    else_branch = e () => (float[N,32] v) { w = Neg(h) v = Relu(w) }>"""
LOOP = """g = Loop(n, , h) <body = step (int64 i, bool go, float[N,32] s) =>
    (bool on, float[N,32] t) { on = Identity(go) p = MatMul(s, w) q = Tanh(p) t = %s }>"""
IMAGE = (1, 3, 4, 4)
PIXELS = {
    "white": np.full(IMAGE, 255),
    "negative": np.full(IMAGE, -255),
    "noise": np.random.default_rng(1).uniform(0, 255, IMAGE),
    "red": np.broadcast_to(np.reshape([255, 0, 0], (3, 1, 1)), IMAGE),
}


def agreeing(model, *feeds, **options):
    """Does as `convert` with a wider tolerance, for extreme feeds."""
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


def causes(model, **feed):
    """Gives the ops that stay for a hazard, when this feed is the test data."""
    feed["x"] = X
    result = onnxfold.simplify(model, float16=True, verify=False, test_data=feed)
    (expected,), (actual,) = run(model, **feed), run(result.model, **feed)
    np.testing.assert_allclose(actual, expected, atol=0.02 * abs(expected).max())
    return {op: cause for op, cause in stayed(result).items() if cause != "fewer-casts"}


def looped(step, after, **weights):
    body = f"""u, v = Loop(n, , h, x) <body = step (int64 i, bool go, float[N,32] s, float[N,32] r)
        => (bool on, float[N,32] t, float[N,32] q) {{ on = Identity(go) q = Tanh(r) {step} }}>"""
    return causes(between_layers(body + after, ", int64 n", **weights), n=np.array(2))
