import numpy as np
from helpers import parse
from targets.checks import BRANCH_RANKS, BRANCH_SIZES, LimitTests, model_of

SELECTS = "n = NonMaxSuppression(boxes, scores, k, half, half)"


class TestLimits(LimitTests):
    target = "tvm"
    lowered = {
        "if-outputs": parse("""(float[2] x, bool c) => (float[2] y, float[2] z) { y, z = If(c) <
            then_branch = t() => (float[2] a, float[2] b) { a = Sin(x)  b = Cos(x) },
            else_branch = e() => (float[2] p, float[2] q) { p = Abs(x)  q = Neg(x) }> }"""),
        "if-sizes": BRANCH_SIZES,
        "scales-and-sizes": model_of(
            "y = Resize(image, none, none, sizes)", 11, none=np.float32([])
        ),
        "fractional-size": model_of(
            'y = Resize<mode = "linear">(image, , k)', k=np.float32([1, 1, 1.4, 1.4])
        ),
        "box-limit": model_of(f"{SELECTS}  y = Neg(n)", k=np.int64([2**40])),
        "low-scores": model_of("s = Relu(scores)  y = NonMaxSuppression(boxes, s, nine, half)"),
        "box-count": model_of(f"{SELECTS}  y = Neg(n)", k=np.int64([3])),
        "shape-from-data": "s = Add(pair, two)  y = ConstantOfShape(s)",
        "expand-by-data": model_of("n = NonZero(v)  y = Expand(n, k)", k=np.int64([2, 1])),
    }
    reported = {
        "box-thresholds": "y = NonMaxSuppression(boxes, scores, nine)",
        "if-ranks": BRANCH_RANKS,
        "shape-as-tensor": "n = NonZero(v)  s = Shape(n)  y = Add(s, pair)",
    }
    # A few, since each model is compiled.
    failing = (
        "scales-and-sizes",
        "fractional-size",
        "shape-from-data",
        "expand-by-data",
        "low-scores",
    )
