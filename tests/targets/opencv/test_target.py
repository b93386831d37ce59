import numpy as np
from helpers import parse
from targets.checks import ERF, SHORT_LSTM, TRILINEAR, LimitTests, model_of

# OpenCV 4 has these limits too.
SHARED = {
    "gelu-order": f"{ERF}  s = Add(e, one)  h = Mul(half, s)  y = Mul(x, h)",
    "gelu-form": f"{ERF}  s = Add(one, e)  p = Mul(x, s)  y = Mul(p, half)",
    "default-attribute": "a, b = Split(x)  y = Sub(a, b)",
    "false-hard-swish": """t = Tanh(image)  r = Relu(image)
        h = HardSigmoid<alpha = 0.16666667, beta = 0.5>(t)  y = Mul(h, r)""",
    "long-scatter": model_of(
        """r = Concat<axis = 0>(x, x, x)  y = ScatterElements<reduction = "add">(x, places, r)""",
        places=np.arange(72).reshape(6, 3, 4) % 5 % 2,
    ),
}


class TestLimits(LimitTests):
    target = "opencv"
    lowered = SHARED | {
        "sequence-lengths": SHORT_LSTM,
        "resize-rank": TRILINEAR,
        "norm-after-conv": model_of(
            "c = Conv(signal, w)  y = InstanceNormalization(c, scale, scale)", w=(4, 4, 1)
        ),
        "constant-from-body": parse(
            """(float[3,2] x) => (float[3,2] y) <int64 n = {3}> {
            y = Loop(n, true, x) <body = b(int64 i, bool go, s) => (bool on, e)
                <bool yes = {1}> { on = Identity(yes)  e = Tanh(s) }> }""",
            true=np.array(True),
        ),
        "bias-rank": model_of("m = MatMul(x, matrix)  y = Add(m, b)", b=(1, 1, 4)),
        "false-group-norm": model_of(
            """r = Reshape(image, groups)  n = InstanceNormalization(r, unit, nil)
            u = Reshape(n, rows)  m = Mul(u, k)  y = Add(m, k)""",
            groups=np.int64([1, 1, 72]),
            rows=np.int64([1, 2, 36]),
            unit=np.float32([1]),
            nil=np.float32([0]),
            k=(2, 1),
        ),
        "loop-counter": parse("""(float[3,2] x, bool c) => (float[?,1] y) <int64 n = {3}> {
            y = Loop(n, c) <body = b(int64 i, bool go) => (bool on, float[1] e) {
                on = Identity(go)  row = Gather(x, i)  e = ReduceMean<axes = [0]>(row) }> }"""),
    }
    reported = {}
