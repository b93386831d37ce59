from cases import hit, miss
from helpers import floats, graph

WEIGHTS = {"s": (4,), "t": (4,), "rows": (3, 1), "w": (4, 5), "turned": (5, 4), "bias": (5,)}
NORM = "y = BatchNormalization(m, s, t, t, s)"


def stepped(body, inputs="float[N,3,4] x", **weights):
    return graph(inputs, body), 17, WEIGHTS | weights


CASES = [
    hit("merge-constant-steps", "two Adds", *stepped("a = Add(x, s) y = Add(a, t)"), left="Add"),
    hit("merge-constant-steps", "scaling and normalising an image",
        *stepped("a = Div(x, 255.0) b = Sub(a, t) y = Div(b, s)"), left="Mul Add"),
    hit("merge-constant-steps", "two vectors of factors",
        *stepped("a = Mul(s, x) y = Div(a, t)"), left="Mul"),
    miss("merge-constant-steps", "one of each", *stepped("a = Add(x, s) y = Mul(a, t)")),
    miss("merge-constant-steps", "the data is subtracted",
         *stepped("a = Sub(s, x) y = Add(a, t)")),
    miss("merge-constant-steps", "the constants vary along two axes",
         *stepped("a = Add(x, s) y = Add(a, rows)")),
    miss("merge-constant-steps", "large shifts round the data",
         *stepped("a = Add(x, 12582912.0) y = Sub(a, 12582911.0)")),
    miss("merge-constant-steps", "the second is an epsilon",
         *stepped("a = Add(x, 1.0) y = Add(a, e)", **floats(e=1e-9))),
    miss("merge-constant-steps", "the shifts cancel", *stepped("a = Add(x, s) y = Sub(a, s)")),
    miss("merge-constant-steps", "a factor is huge",
         *stepped("a = Mul(x, h) y = Mul(a, t)", **floats(h=[1e30] * 4))),
    miss("merge-constant-steps", "the result is rounded",
         *stepped("a = Add(x, s) b = Add(a, t) y = Floor(b)")),
    miss("merge-constant-steps", "the first is needed too",
         *stepped("z = Add(x, s) y = Add(z, t)")),
    miss("merge-constant-steps", "they work on sizes",
         *stepped("n = Shape(x) f = Cast<to = 1>(n) a = Add(f, 0.3) y = Add(a, 0.7)")),
    miss("merge-constant-steps", "they are float16",
         graph("float16[N] x", "h = Cast<to = 10>(0.3) a = Add(x, h) y = Add(a, h)")),

    hit("fuse-step-into-batch-norm", "a shift", *stepped(f"m = Sub(x, t) {NORM}", "float[N,4] x"),
        left="BatchNormalization"),
    hit("fuse-step-into-batch-norm", "a factor for each channel of an image",
        *stepped(f"m = Mul(x, c) {NORM}", "float[N,4,2,2] x", c=(4, 1, 1)),
        left="BatchNormalization"),
    miss("fuse-step-into-batch-norm", "it varies along another axis",
         *stepped(f"m = Mul(x, s) {NORM}", "float[N,4,4] x")),
    miss("fuse-step-into-batch-norm", "it broadcasts the data",
         *stepped(f"m = Mul(x, s) {NORM}", "float[N,1] x")),
    miss("fuse-step-into-batch-norm", "the factor is 0",
         *stepped(f"m = Mul(x, 0.0) {NORM}", "float[N,4] x")),

    hit("fuse-step-into-product", "a factor before a MatMul",
        *stepped("m = Mul(x, s) y = MatMul(m, w)"), left="MatMul"),
    hit("fuse-step-into-product", "a shift before a MatMul with a bias",
        *stepped("m = Sub(x, s) p = MatMul(m, w) y = Add(p, bias)"), left="MatMul Add"),
    hit("fuse-step-into-product", "both before a Gemm that transposes",
        *stepped("a = Sub(x, s) m = Div(a, t) y = Gemm<transB = 1>(m, turned, bias)",
                 "float[N,4] x"), left="Gemm"),
    miss("fuse-step-into-product", "a shift has no bias to go to",
         *stepped("m = Sub(x, s) y = MatMul(m, w)")),
    miss("fuse-step-into-product", "it varies along the rows",
         *stepped("m = Mul(x, rows) y = MatMul(m, w)")),
    miss("fuse-step-into-product", "it broadcasts the data",
         *stepped("m = Mul(x, s) y = MatMul(m, w)", "float[N,1] x")),
    miss("fuse-step-into-product", "it is the gain of a normalisation",
         *stepped("r = ReduceL2<axes = [-1]>(x) n = Div(x, r) m = Mul(n, s) y = MatMul(m, w)")),
]  # fmt: skip
