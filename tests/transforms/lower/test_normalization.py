import numpy as np
from cases import hit, miss
from helpers import Refusing, assert_close, graph, ops, parse, run, simplify_by
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import unary

from onnxfold._driver.plan import Plan
from onnxfold._transforms.lower import LOWERINGS

X = "float[2,4] x"
UNTYPED = "v = vendor.Op(x) u = Reshape(v, [1,2,4])"
NORMALIZED = unary("BatchNormalization(x, s, b, b, s)", "n,6,h,w")
NORMALIZED_ROWS = [{"x": np.float32([[0, 0, 0, 0], [1, -2, 3, 4]])}]


# fmt: off
CASES = [
    hit("expand-layer-normalization", "with its statistics as outputs",
        """(float[n,3,4] x) => (float[n,3,4] y, float[n,1,1] m, float[n,1,1] r) {
            y, m, r = LayerNormalization<axis = 1, epsilon = 0.1>(x, s, b) }""",
        weights={"s": (3, 4), "b": (3, 4)}),

    hit("expand-rms-normalization", "over the last axis",
        unary("RMSNormalization(x, s)"), 23, {"s": (4,)}),

    hit("expand-instance-normalization", "dynamic sizes",
        unary("InstanceNormalization(x, s, b)", "n,6,h,w"), weights={"s": (6,), "b": (6,)},
        sizes=[(2, 3, 5)]),

    hit("expand-group-normalization", "two groups",
        unary("GroupNormalization<num_groups = 2>(x, s, b)", "n,6,h,w"), 21,
        {"s": (6,), "b": (6,)}),

    hit("expand-batch-normalization", "inference mode",
        NORMALIZED, weights={"s": (6,), "b": (6,)}, left="Mul Add"),
    miss("expand-batch-normalization", "training mode with one output",
        graph(X, "y = BatchNormalization<training_mode = 1>(x, w, w, w, w)"), weights={"w": (4,)},
        runs=False),
    miss("expand-batch-normalization", "five outputs before opset 14",
        graph(X, "y, a, b, c, d = BatchNormalization(x, s, s, s, s)"), 9, {"s": (4,)}),
    miss("expand-batch-normalization", "the type is unknown",
        graph(X, f"{UNTYPED} y = BatchNormalization(u, s, s, s, s)"), 15, {"s": (2,)}, runs=False),
    miss("expand-batch-normalization", "training mode",
        NORMALIZED
        .replace("y = BatchNormalization", "y, m, v = BatchNormalization<training_mode = 1>")
        .replace("b, s)", "m0, v0)"), weights={"s": (6,), "b": (6,), "m0": (6,), "v0": (6,)}),

    hit("expand-training-batch-normalization", "batch normalization in training",
        """(float[n,3,4] x, float[3] u, float[3] w)
            => (float[n,3,4] y, float[3] m, float[3] v) {
            y, m, v = BatchNormalization<training_mode = 1>(x, s, s, u, w) }""",
        weights={"s": (3,)}),
    miss("expand-training-batch-normalization", "inference mode",
        graph(X, "y = BatchNormalization(x, s, s, s, s)"), 15, {"s": (4,)}),

    hit("expand-lp-normalization", "a row of zeros",
        unary("LpNormalization(x)"), feeds=NORMALIZED_ROWS),
    hit("expand-lp-normalization", "p = 1 along the first axis",
        unary("LpNormalization<p = 1, axis = 0>(x)"), feeds=NORMALIZED_ROWS),

    *(
        hit("expand-local-response", f"over {size} channels",
            unary(f"LRN<size = {size}, alpha = 0.5>(x)", "n,c,2,2"))
        for size in [1, 5]
    ),
    miss("expand-local-response", "too many channels", unary("LRN<size = 65>(x)", "n,3,2,2")),
]
# fmt: on


def test_statistics_too_large_for_float16_stay_in_float32():
    text = """(float16[3,2] x, float[2] v) => (float16[3,2] y) {
        y = BatchNormalization(x, s, s, s, v) }"""
    model, statistics = parse(text, s=(2,)), {"v": np.float32([9e4, 2e5])}
    plan = Plan(17, tables=(Refusing(["BatchNormalization"]),), lowerings=LOWERINGS)
    result = simplify_by(plan, model, verify=False).model
    feed = {"x": np.full((3, 2), 900, np.float16)} | statistics
    # onnxruntime drops a Cast to float16 that it would have to undo, and so hides the overflow.
    assert_close(run(model, **feed), ReferenceEvaluator(result).run(None, feed))


def test_squares_of_float16_do_not_overflow():
    model = parse(unary("LayerNormalization(x, s)", dtype="float16"), s=np.ones(4, np.float16))
    feed = {"x": np.float16([[900, -700, 300, 0]])}
    plan = Plan(17, tables=(Refusing(["LayerNormalization"]),), lowerings=LOWERINGS)
    result = simplify_by(plan, model, verify=False).model
    assert "LayerNormalization" not in ops(result)
    assert_close(run(model, **feed), ReferenceEvaluator(result).run(None, feed))
