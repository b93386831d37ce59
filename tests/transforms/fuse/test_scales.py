import numpy as np
from cases import hit, miss
from helpers import floats, graph

from onnxfold._graph import MAX_WALK

CONSTANT_FACTORS = "(float[N,2] x) => (float[N,2] y) { m = %s   y = %s }"


def scaled_after(steps):
    return f"(float[N,2] x) => (float[A,B] y) <int64[1] first = {{0}}> {{ {steps}  y = Mul(r, k) }}"


def scaled_input(step, shape):
    source = "h" if "h =" in step else "s"
    return f"(float[{shape}] x) => (float[1,2,4] y) {{ s = {step}   y = Conv({source}, w) }}"


SIGNAL = "float[2,2,6] x"
SCALAR = {"s": np.float32(0.5)}
CONV = {"w": (2, 2, 3)}

DISTANT_SCALE = """(float[B,T,4] x) => (float[B,2,T,2] y)
    <int64[4] s = {0, 0, 2, 2}, float k = {0.3}> {
    p = MatMul(x, w)   q = Add(p, b)   a = %s(q)   r = Reshape(a, s)
    t = Transpose<perm = [0, 2, 1, 3]>(r)   y = Mul(t, k) }"""

OPERAND_SCALES = """(float[N,4] q, float[4,M] k) => (float[N,M] y) {
    a = Mul(q, s)   b = Mul(k, t)   y = MatMul(a, b) }"""

INPUT_SCALE = """(float[N,4,6] x) => (float[N,6,L] y) {
    m = Div(x, k)   a = Sub(m, k)   y = Conv<group = 2, pads = [0, %d]>(a, w) }"""


SPLIT = """(float[N,4] x) => (float[A,B] y, float[A,B] k%s) {
    p = MatMul(x, w)   q, k = Split<axis = %d>(p)   y = %s }"""


def batched(text):
    """With a third axis, so that the product and its bias stay apart."""
    return text.replace("N,4", "N,2,4").replace("A,B", "A,B,C").replace("axis = 1", "axis = 2"), 17


BIASED_SPLIT = (
    (SPLIT % ("", 1, "Div(t, half)"))
    .replace("y = ", "t = Transpose(q)   y = ")
    .replace("p = MatMul(x, w)", "m = MatMul(x, w)   p = Add(m, b)")
)


# fmt: off
CASES = [
    hit("fuse-distant-scale", "through a second MatMul",
        graph("float[2,3,4] x, float[4,4] v", "p = MatMul(x, w) q = MatMul(p, v) y = Div(q, 4.0)"),
        weights={"w": (4, 4)}),
    hit("fuse-distant-scale", "through a bias and two views",
        DISTANT_SCALE % "Identity", weights={"w": (4, 4), "b": (4,)},
        left="MatMul Add Reshape Transpose"),
    miss("fuse-distant-scale", "the result is rounded",
        graph("float[2,4] x", "p = MatMul(x, w) t = Transpose(p) d = Div(t, 0.3) y = Round(d)"),
        weights={"w": (4, 4)}),
    miss("fuse-distant-scale", "the data comes from a shape",
        scaled_after("""n = Shape(x) f = Cast<to = 1>(n) p = MatMul(f, w)
                r = Unsqueeze(p, first)"""), weights={"w": (2, 2), "b": (2,)} | floats(k=0.3)),
    miss("fuse-distant-scale", "a product reads the value twice",
        scaled_after("p = MatMul(x, w)  q = Transpose(p)  r = MatMul(q, q)"),
        weights={"w": (2, 2), "b": (2,)} | floats(k=0.3)),
    miss("fuse-distant-scale", "a Gemm with a bias is in between",
        scaled_after("p = MatMul(x, w)  r = Gemm(p, x, b)"),
        weights={"w": (2, 2), "b": (2,)} | floats(k=0.3)),
    miss("fuse-distant-scale", "the weights are too many nodes away",
        scaled_after("p0 = MatMul(x, w) "
            + " ".join(f"t{n} = Transpose(p{n}) p{n + 1} = MatMul(t{n}, x)"
                for n in range(MAX_WALK))
            + f" r = Transpose(p{MAX_WALK})"),
        runs=False, weights={"w": (2, 2), "b": (2,)} | floats(k=0.3)),
    miss("fuse-distant-scale", "a Tanh is in between",
        DISTANT_SCALE % "Tanh", weights={"w": (4, 4), "b": (4,)}),

    hit("merge-constant-factors", "a Div and a Mul",
        CONSTANT_FACTORS % ("Div(x, k)", "Mul(c, m)"),
        weights=floats(k=3, c=[0.3, 2], tiny=1e-30), left="Mul"),
    hit("merge-constant-factors", "a Mul and a Div",
        CONSTANT_FACTORS % ("Mul(x, c)", "Div(m, k)"),
        weights=floats(k=3, c=[0.3, 2], tiny=1e-30), left="Mul"),
    hit("merge-constant-factors", "a vector of factors",
        graph("float[2] x", "a = Div(x, 4.0) y = Mul(a, [2.0,3.0])")),
    miss("merge-constant-factors", "the result is rounded",
        graph("float[N] x", "m = Mul(x, 0.7) d = Div(m, 0.3) y = Round(d)")),
    miss("merge-constant-factors", "the data is the divisor",
        CONSTANT_FACTORS % ("Div(k, x)", "Mul(c, m)"),
        weights=floats(k=3, c=[0.3, 2], tiny=1e-30)),
    miss("merge-constant-factors", "the product would underflow",
        CONSTANT_FACTORS % ("Mul(x, tiny)", "Mul(m, tiny)"),
        weights=floats(k=3, c=[0.3, 2], tiny=1e-30)),
    miss("merge-constant-factors", "a size must be rounded as it was",
        graph("float[N,M] x",
            """s = Shape(x) f = Cast<to = 1>(s) a = Div(f, 7.0) b = Mul(a, [21.0,49.0])
                y = Floor(b)""")),
    miss("merge-constant-factors", "float16 would round the product",
        graph("float16[2] x", "a = Mul(x, k) y = Mul(a, c)"),
        weights={"k": np.float16(0.3), "c": np.float16([0.7, 3])}),

    hit("merge-operand-scales", "both operands are scaled",
        OPERAND_SCALES, weights=floats(s=0.3, t=0.7), left="Mul MatMul"),
    miss("merge-operand-scales", "the result is rounded",
        graph("float[3,3] x", "a = Mul(x, 0.7) c = Mul(x, 0.3) p = MatMul(a, c) y = Round(p)")),
    miss("merge-operand-scales", "the product would underflow",
        OPERAND_SCALES, weights=floats(s=1e-25, t=1e-25)),

    hit("fuse-input-scale", "a Div and a Sub for each channel",
        INPUT_SCALE % 0, weights={"w": (6, 2, 3), "k": (4, 1)}, left="Conv"),
    miss("fuse-input-scale", "the result is rounded",
        graph("float[1,2,4] x", "m = Mul(x, 0.3) c = Conv(m, w) y = Round(c)"),
        weights={"w": (2, 2, 1)}),
    miss("fuse-input-scale", "the data are a quantiser's levels",
        graph("float[1,2,4] x", "r = Round(x) q = Max(r, 0.0) m = Mul(q, 0.3) y = Conv(m, w)"),
        weights={"w": (2, 2, 1)}),
    miss("fuse-input-scale", "a tiny factor",
        scaled_input("Mul(x, k)", "1,2,4"), weights={"w": (2, 2, 1)} | floats(k=1e-6)),
    miss("fuse-input-scale", "a huge factor",
        scaled_input("Mul(x, k)", "1,2,4"), weights={"w": (2, 2, 1)} | floats(k=1e6)),
    miss("fuse-input-scale", "a large shift",
        scaled_input("Add(x, k)", "1,2,4"), weights={"w": (2, 2, 1)} | floats(k=100)),
    miss("fuse-input-scale", "the factor broadcasts the data",
        scaled_input("Mul(x, k)", "1,1,4"), weights={"w": (2, 2, 1)} | floats(k=[[2], [3]])),
    miss("fuse-input-scale", "the half may end a Gelu",
        scaled_input("Mul(x, x)  h = Mul(s, k)", "1,2,4"),
        weights={"w": (2, 2, 1)} | floats(k=0.5)),
    miss("fuse-input-scale", "float16 inputs keep their scale",
        "(float16[1,2,4] x) => (float16[1,2,4] y) { s = Mul(x, k)   y = Conv(s, w) }",
        weights={"w": np.ones((2, 2, 1), np.float16), "k": np.float16(3)}),
    miss("fuse-input-scale", "the weights do not fit the channels",
        graph("float[2,3,6] x", "m = Mul(x, k) y = Conv(m, w)"), weights=CONV | {"k": (3, 1)},
        runs=False),
    miss("fuse-input-scale", "no groups",
        graph(SIGNAL, "m = Mul(x, s) y = Conv<group = 0>(m, w)"), weights=SCALAR | CONV,
        runs=False),
    miss("fuse-input-scale", "the groups do not divide the filters",
        graph(SIGNAL, "m = Mul(x, s) y = Conv<group = 2>(m, w)"),
        weights=SCALAR | {"w": (3, 1, 3)}, runs=False),
    miss("fuse-input-scale", "no filters",
        graph("float[N,2,6] x", "m = Add(x, s) y = Conv(m, w)"),
        weights=SCALAR | {"w": (0, 2, 3)},
        runs=False),
    miss("fuse-input-scale", "the padding would be shifted",
        INPUT_SCALE % 1, weights={"w": (6, 2, 3), "k": (4, 1)}),
    miss("fuse-input-scale", "the factor is along another axis",
        INPUT_SCALE % 0, weights={"w": (6, 2, 3), "k": (6,)}),

    hit("fuse-packed-scale", "one part of a Split is scaled",
        SPLIT % ("", 1, "Mul(q, half)"), weights={"w": (4, 6)} | floats(half=0.5),
        left="MatMul Split"),
    hit("fuse-packed-scale", "behind a bias and a Transpose",
        *batched(BIASED_SPLIT), {"b": (6,)} | floats(half=0.5) | {"w": (4, 6)}, left={"Div": 0}),
    miss("fuse-packed-scale", "the Split is of the rows",
        SPLIT % ("", 0, "Mul(q, half)"), weights={"w": (4, 6)} | floats(half=0.5)),
    miss("fuse-packed-scale", "the part is the divisor",
        SPLIT % ("", 1, "Div(half, q)"), weights={"w": (4, 6)} | floats(half=0.5)),
    miss("fuse-packed-scale", "the part has another reader",
        SPLIT % (", float[A,B] q", 1, "Mul(q, half)"), weights={"w": (4, 6)} | floats(half=0.5)),
    miss("fuse-packed-scale", "the bias broadcasts the product",
        *batched(BIASED_SPLIT), {"b": (6,)} | floats(half=0.5) | {"w": (4, 1)}),
]
# fmt: on
