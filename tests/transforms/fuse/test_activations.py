import math

import numpy as np
from cases import hit, miss
from helpers import floats


def softmax(peak="[1]", total="[1]"):
    return f"""(float[N,3,3] x) => (float[N,3,3] y) {{
        m = ReduceMax<axes = {peak}>(x)   d = Sub(x, m)   e = Exp(d)
        s = ReduceSum<axes = {total}>(e)   y = Div(e, s) }}"""


TWO_INPUTS = "(float[N] x, float[N] z) => (float[N] y) { %s }"
TWO_INPUTS_GATE = "h = HardSigmoid<alpha = 0.16666666666666666>(%s)   y = Mul(x, h)"

CLIPPED = """(T[N] x) => (T[N] y) <T zero = {0}, T three = {3}, T six = {6}> {
    a = Add(x, three)   c = Clip(a, zero, %s)   y = Div(c, six) }"""

SOFTMAX_13 = softmax("%s", "0").replace("ReduceSum<axes = 0>(e)", "ReduceSum(e, axes)")


def two_clamps(kind, first, second):
    return f"""({kind}[N] x, {kind} given) => ({kind}[N] y)
        <{kind} one = {{1}}, {kind} two = {{2}}> {{ c = {first}   y = {second} }}"""


ERF_GELU = """(float[N,4] x) => (float[N,4] y) <float one = {1}, float half = {0.5}> {
    d = Div(x, root)   e = Erf(d)   a = Add(e, one)   m = Mul(x, a)   y = Mul(m, half) }"""

TANH_GELU = """(float[N,4] x) => (float[N,4] y)
    <float one = {1}, float half = {0.5}, float three = {3}> {
    h = Mul(x, half)   p = Pow(x, three)   c = Mul(p, cubic)   s = Add(x, c)   u = Mul(s, slope)
    t = Tanh(u)   a = Add(t, one)   y = Mul(h, a) }"""

HARD_SWISH = """(float[N,4] x) => (float[N,4] y) <float zero = {0}, float six = {6}> {
    a = Add(x, shift)   c = Clip(a, zero, six)   m = Mul(x, c)   y = Div(m, six) }"""

TWO_CLIPS = "(float[N,8] x) => (float[N,8] y) { c = Clip(x, a, b) y = Clip(c, p, q) }"

NEGATED_WHERE = """(bool[N] c, float[N] a, float[N] b) => (float[N] y%s) { n = Not(c)
    y = Where(n, a, b) }"""

GATED = "(float[N] x, float[N] z) => (float[N] y) { s = Sigmoid(%s)  y = Mul(x, s) }"
SLOPED = "(T[N] x) => (T[N] y) <T k = {1.702}> { m = Mul(k, x)  s = Sigmoid(m)  y = Mul(s, x) }"


# fmt: off
CASES = [
    hit("fuse-gelu", "by Erf", ERF_GELU, 20, floats(root=math.sqrt(2)), left="Gelu"),
    hit("fuse-gelu", "by Tanh",
        TANH_GELU, 20, floats(cubic=0.044715, slope=math.sqrt(2 / math.pi)), left="Gelu"),
    miss("fuse-gelu", "the Erf reads another value",
        TWO_INPUTS % """d = Div(z, root) e = Erf(d) a = Add(e, one) m = Mul(x, a)
            y = Mul(m, half)""", 20, floats(root=math.sqrt(2), one=1, half=0.5)),
    miss("fuse-gelu", "the opset has no Gelu", ERF_GELU, 19, floats(root=math.sqrt(2))),
    miss("fuse-gelu", "the root is too rough", ERF_GELU, 20, floats(root=1.4142)),
    miss("fuse-gelu", "the cubic factor is too rough",
        TANH_GELU, 20, floats(cubic=0.0447, slope=math.sqrt(2 / math.pi))),

    hit("fuse-hard-sigmoid", "a shift, a Clip and a Div",
        CLIPPED.replace("T", "float") % "six", left="HardSigmoid"),
    hit("fuse-hard-sigmoid", "within a hard swish",
        HARD_SWISH, 13, floats(shift=3), left="HardSigmoid Mul"),
    miss("fuse-hard-sigmoid", "another upper limit", CLIPPED.replace("T", "float") % "three"),
    miss("fuse-hard-sigmoid", "float64", CLIPPED.replace("T", "double") % "six"),
    miss("fuse-hard-sigmoid", "another shift", HARD_SWISH, 13, floats(shift=3.001)),

    hit("fuse-hard-swish", "a HardSigmoid times its input", TWO_INPUTS % (TWO_INPUTS_GATE % "x")),
    hit("fuse-hard-swish", "spelled out with a Clip",
        HARD_SWISH, 14, floats(shift=3), left="HardSwish"),
    miss("fuse-hard-swish", "the gate reads another value", TWO_INPUTS % (TWO_INPUTS_GATE % "z")),
    miss("fuse-hard-swish", "another alpha",
        "(float[4] x) => (float[4] y) { h = HardSigmoid(x) y = Mul(x, h) }"),

    hit("fuse-softmax", "the last axis before opset 13", softmax("[2]", "[2]"), 11, left="Softmax"),
    hit("fuse-softmax", "an inner axis",
        SOFTMAX_13 % "[1]", 13, {"axes": np.array([1])}, left="Softmax"),
    miss("fuse-softmax", "an inner axis before opset 13", softmax(), 11),
    miss("fuse-softmax", "the maximum and the sum differ in axis", softmax("[1]", "[2]"), 11),
    miss("fuse-softmax", "two axes", SOFTMAX_13 % "[1, 2]", 13, {"axes": np.array([1, 2])}),
    miss("fuse-softmax", "two axes before opset 13", softmax("[1, 2]", "[1, 2]"), 11),

    hit("merge-clamps", "overlapping ranges",
        TWO_CLIPS, weights=floats(a=-2, b=1, p=-1, q=2), left="Clip"),
    hit("merge-clamps", "ranges that do not meet",
        TWO_CLIPS, weights=floats(a=-2, b=-1, p=1, q=2), left="Clip"),
    hit("merge-clamps", "a Max and a Min",
        two_clamps("float", "Max(one, x)", "Min(c, two)"), left="Clip"),
    miss("merge-clamps", "the first has a computed limit",
        two_clamps("float", "Clip(x, given, two)", "Clip(c, one, two)")),
    miss("merge-clamps", "the second has a computed limit",
        two_clamps("float", "Clip(x, one, two)", "Clip(c, one, given)")),
    miss("merge-clamps", "the first has crossed limits",
        two_clamps("float", "Clip(x, two, one)", "Clip(c, one, two)")),
    miss("merge-clamps", "int64", two_clamps("int64", "Max(x, one)", "Min(c, two)")),
    miss("merge-clamps", "no upper limit",
        "(float[2] x) => (float[2] y) <float a = {1}> { r = Relu(x) y = Max(r, a) }",
        feeds=[{"x": np.array([np.inf, 0], np.float32)}]),

    hit("swap-negated-where", "a Not before a Where", NEGATED_WHERE % "", left="Where"),
    miss("swap-negated-where", "the Not has another reader", NEGATED_WHERE % ", bool[N] n"),

    hit("fuse-swish", "a Sigmoid times its input", GATED % "x", 24, left="Swish"),
    hit("fuse-swish", "with a slope", SLOPED.replace("T", "float"), 24, left="Swish"),
    miss("fuse-swish", "the gate reads another value", GATED % "z", 24),
    miss("fuse-swish", "the opset has no Swish", GATED % "x", 23),
    miss("fuse-swish", "the attribute would round a float64 slope",
        SLOPED.replace("T", "double"), 24),
    miss("fuse-swish", "onnxruntime loads it in no later opset", GATED % "x", 25),
]
# fmt: on
