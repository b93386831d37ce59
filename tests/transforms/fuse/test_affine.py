import numpy as np
from cases import hit, miss
from helpers import checked, floats, graph, ops, parse, simplified

import onnxfold

SIGNATURE = "(float16[1,1,N] x) => (float16[1,1,N] y)"


def case(centre, **numbers):
    weights = {name: np.float16([number]) for name, number in numbers.items()}
    feed = {"x": np.float16(centre + np.array([[[-0.5, 0, 0.25, 0.75]]]))}
    return {"weights": weights | {"w": np.ones((1, 1, 1), np.float16)}, "feeds": [feed]}


HALF_NORM = SIGNATURE + "{ c = Conv(x, w)  y = BatchNormalization(c, gain, bias, mean, variance) }"
NORM = {"g": (4,), "b": (4,), "m": (4,), "v": (4,)}
TRAINING = "n, mean, var = BatchNormalization<training_mode = 1>(%s, g, b, m, v)"
SCALED = "(%s[2,3] x) => (%s[2,4] y%s) { p = %s   y = Mul(p, k)  %s }"


def matmul_and_step(step, result):
    return f"(float[N,2,3] x) => (float[{result}] y) {{ p = MatMul(x, w)   y = {step} }}"


SIGNAL = "float[2,2,6] x"
SCALAR = {"s": np.float32(0.5)}
CONV = {"w": (2, 2, 3)}
BATCH_NORM = "y = BatchNormalization(c, g, g, m, g)"


def norm_after(layer, shape):
    result = "N,4,L" if shape.count(",") == 2 else "N,4"
    return f"""(float[{shape}] x) => (float[{result}] y) {{
        c = {layer}   y = BatchNormalization<epsilon = 0.1>(c, g, b, m, v) }}"""


SCALE_AND_SHIFT = """(float[N,2,6] x) => (float[N,4,4] y) { c = Conv(x, w) d = Div(c, k)
    y = Sub(d, k) }"""


def norm_after_product(layer):
    return f"""(float[N,3] x) => (float[N,4] y) {{ p = {layer} y = BatchNormalization(p, g, b,
        m, v) }}"""


MATRIX = "(float[3,4] x) => (float[3,4] y) { %s }"


# fmt: off

def projected(body, inputs="float[N,3,4] x"):
    shapes = {"w": (4, 6), "c": (6,), "s": (6,), "rows": (3, 1), "pair": (2,), "column": (6, 1)}
    return graph(inputs, f"p = MatMul(x, w) {body}"), 17, shapes


CASES = [
    hit("fuse-batch-norm", "a small mean in float16",
        HALF_NORM, **case(2, gain=1, bias=0, mean=2, variance=0.7)),
    hit("fuse-batch-norm", "the parameters share one constant",
        graph(SIGNAL, f"c = Conv(x, w) {BATCH_NORM}"),
        weights=CONV | {"g": (2,), "m": np.float32([90, 99])}),
    hit("fuse-batch-norm", "after a Conv",
        norm_after("Conv(x, w)", "N,2,5"), weights=NORM | {"w": (4, 2, 3)}, left="Conv"),
    hit("fuse-batch-norm", "after a grouped Conv",
        norm_after("Conv<group = 2>(x, w, b)", "N,4,5"), weights=NORM | {"w": (4, 2, 3)},
        left="Conv"),
    hit("fuse-batch-norm", "after a grouped ConvTranspose",
        norm_after("ConvTranspose<group = 2>(x, w, b)", "N,6,5"), weights=NORM | {"w": (6, 2, 3)},
        left="ConvTranspose"),
    hit("fuse-batch-norm", "after a Gemm with attributes",
        norm_after("Gemm<transB = 1, alpha = 0.5>(x, w, b)", "N,3"), weights=NORM | {"w": (4, 3)},
        left="Gemm"),
    hit("fuse-batch-norm", "after a Gemm without a bias",
        norm_after("Gemm(x, w)", "N,3"), weights=NORM | {"w": (3, 4)}, left="Gemm"),
    hit("fuse-batch-norm", "convs that share weights get their own",
        """(float[1,2,5] x, float[1,2,4] u) => (float[1,4,3] y, float[1,4,2] z) {
            c = Conv(x, w, b) y = BatchNormalization(c, g, b, m, v) d = Conv(u, w, b)
            z = BatchNormalization(d, v, m, b, g) }""", weights=NORM | {"w": (4, 2, 3)},
        left="Conv Conv"),
    hit("fuse-batch-norm", "after a MatMul",
        norm_after_product("MatMul(x, w)"), weights=NORM | {"w": (3, 4)}, left="Gemm"),
    hit("fuse-batch-norm", "after a Gemm with a beta",
        norm_after_product("Gemm<beta = 0.5>(x, w, g)"), weights=NORM | {"w": (3, 4)},
        left="Gemm"),
    miss("fuse-batch-norm", "a large mean would round the float16 bias",
        HALF_NORM, **case(200, gain=1, bias=0, mean=200, variance=0.7)),
    miss("fuse-batch-norm", "batch norm scales axis 1 and a matmul its last",
        """(float[N,4,3] x) => (float[N,4,4] y) { p = MatMul(x, w)
            y = BatchNormalization(p, g, b, m, v) }""",
        weights=NORM | floats(b=[0] * 4, m=[0] * 4) | {"w": (3, 4)}),
    miss("fuse-batch-norm", "training mode",
        MATRIX
        % f"p = MatMul(x, w)   {TRAINING % 'p'}   y = Relu(n)", weights=NORM | {"w": (4, 4)}),
    miss("fuse-batch-norm", "a batch norm for each position",
        """(float[2,2,3] x) => (float[2,4,3] y) { c = Conv(x, w)
            y = BatchNormalization<spatial = 0>(c, g, b, m, v) }""", 8,
        dict.fromkeys(NORM, (4, 3)) | {"w": (4, 2, 1)}),
    miss("fuse-batch-norm", "the mean has another length",
        graph(SIGNAL, f"c = Conv(x, w) {BATCH_NORM}"), weights=CONV | {"g": (2,), "m": (1,)},
        runs=False),
    miss("fuse-batch-norm", "a conv that is read twice keeps its weights",
        """(float[N,2,5] x) => (float[N,4,3] y) { c = Conv(x, w)
            n = BatchNormalization(c, g, b, m, v) y = Add(n, c) }""",
        weights=NORM | {"w": (4, 2, 3)}),

    hit("fuse-scale-and-shift", "a Mul after a small float16 bias",
        SIGNATURE + "{ c = Conv(x, w, b)  y = Mul(c, k) }", **case(2, b=-2, k=1.195)),
    hit("fuse-scale-and-shift", "an Add after a small float16 bias",
        SIGNATURE + "{ c = Conv(x, w, b)  y = Add(c, k) }", **case(2, b=-2, k=1.195)),
    hit("fuse-scale-and-shift", "a Div and a Sub for each channel",
        SCALE_AND_SHIFT, weights={"w": (4, 2, 3), "k": (4, 1)}, left="Conv"),
    miss("fuse-scale-and-shift", "the result is rounded",
        graph("float[1,2,4] x", "c = Conv(x, w) d = Div(c, 0.3) y = Round(d)"),
        weights={"w": (2, 2, 1)}),
    miss("fuse-scale-and-shift", "a Mul would round a large float16 bias",
        SIGNATURE + "{ c = Conv(x, w, b)  y = Mul(c, k) }", **case(200, b=-200, k=1.195)),
    miss("fuse-scale-and-shift", "an Add would round a large float16 bias",
        SIGNATURE + "{ c = Conv(x, w, b)  y = Add(c, k) }", **case(200, b=-200, k=1.195)),
    miss("fuse-scale-and-shift", "a vector has no channels to scale",
        "(float[N] x) => (float[N] y) { b = BatchNormalization(x, k, k, k, k)  y = Mul(b, k) }",
        weights={"k": (1,)}),
    miss("fuse-scale-and-shift", "the BatchNormalization is in training mode",
        MATRIX % f"{TRAINING % 'x'}   y = Mul(n, k)",
        weights=NORM | {"k": (4,)}),
    miss("fuse-scale-and-shift", "the product is the divisor",
        matmul_and_step("Div(k, p)", "N,2,4"), weights={"w": (3, 4), "k": (4,)}),
    miss("fuse-scale-and-shift", "a MatMul has no bias",
        matmul_and_step("Sub(p, k)", "N,2,4"), weights={"w": (3, 4), "k": (4,)}),
    miss("fuse-scale-and-shift", "the factor adds an axis to a MatMul",
        matmul_and_step("Mul(p, k)", "1,N,2,4"), weights={"w": (3, 4), "k": (1, 1, 1, 4)}),
    miss("fuse-scale-and-shift", "the weights are a batch of matrices",
        matmul_and_step("Mul(p, k)", "N,2,4"), weights={"w": (1, 3, 4), "k": (4,)}),
    miss("fuse-scale-and-shift", "integers",
        (SCALED % ("int64", "int64", "", "MatMul(x, w)", "")).replace("= Mul(p", "= Div(p"),
        weights={"w": np.ones((3, 4), np.int64), "k": np.array(3)}),
    miss("fuse-scale-and-shift", "the bias has rows",
        SCALED % ("float", "float", "", "Gemm(x, w, b)", ""),
        weights={"w": (3, 4), "k": (4,), "b": (2, 4)}),
    miss("fuse-scale-and-shift", "a copy of the weight would pass the fold limit",
        SCALED % ("float", "float", ", float[2,4] z", "MatMul(x, w)", "n = Neg(x) z = Gemm(n, w)"),
        weights={"w": (3, 4), "k": (4,), "b": (2, 4)}, fold_limit=0),
    miss("fuse-scale-and-shift", "the weights would overflow float32",
        SCALED % ("float", "float", "", "MatMul(x, w)", ""),
        weights=floats(w=np.full((3, 4), 1e30), k=1e30),
        feeds=[{"x": np.full((2, 3), 1e-30, np.float32)}]),
    miss("fuse-scale-and-shift", "the factor adds an axis to a Conv",
        graph(SIGNAL, "c = Conv(x, w) y = Mul(c, k)"), weights=CONV | {"k": (1, 2, 1, 1)}),
    miss("fuse-scale-and-shift", "the weight is quantised",
        graph(SIGNAL, "w = DequantizeLinear(q, s) c = Conv(x, w) y = Add(c, k)"),
        weights=SCALAR | {"q": np.ones((2, 2, 3), np.int8), "k": (2, 1)}),
    miss("fuse-scale-and-shift", "the factor does not fit the channels",
        graph(SIGNAL, "c = Conv(x, w) y = Mul(c, k)"), weights=CONV | {"k": (3, 1)}, runs=False),
    miss("fuse-scale-and-shift", "the groups do not divide the channels",
        graph("float[2,3,6] x", "c = ConvTranspose<group = 2>(x, w) y = Mul(c, s)"),
        weights=SCALAR | {"w": (3, 2, 3)}, runs=False),
    miss("fuse-scale-and-shift", "no groups",
        graph(SIGNAL, "c = ConvTranspose<group = 0>(x, w) y = Mul(c, s)"), weights=SCALAR | CONV,
        runs=False),
    miss("fuse-scale-and-shift", "the factor is along another axis",
        SCALE_AND_SHIFT, weights={"w": (4, 2, 3), "k": (4,)}),
    miss("fuse-scale-and-shift", "weights that would overflow stay",
        "(float16[N,2] x) => (float16[N,2] y) { c = MatMul(x, w) y = Mul(c, k) }",
        weights={"w": np.full((2, 2), 300, np.float16), "k": np.array(300, np.float16)},
        feeds=[{"x": np.full((1, 2), 0.001, np.float16)}]),
    miss("fuse-scale-and-shift", "a negative number of groups",
        graph("float[2,2,6] x", "c = ConvTranspose<group = -1>(x, w) y = Mul(c, s)"),
        weights=SCALAR | CONV, runs=False),
    miss("fuse-scale-and-shift", "the BatchNormalization has parameters for each position",
        graph("float[2,3,3] x",
            "n = BatchNormalization<spatial = 0>(x, g, b, m, v) y = Mul(n, k)"), 8,
        dict.fromkeys(NORM, (3, 3)) | {"k": (3, 1)}),
    hit("fuse-distant-affine", "a LayerScale after a bias",
        *projected("a = Add(p, c) y = Mul(a, s)"), left="MatMul Add"),
    hit("fuse-distant-affine", "a BatchNormalization of flattened tokens",
        *projected("""f = Flatten<axis = 2>(p) n = BatchNormalization(f, s, c, c, s)
                   y = Reshape(n, [1,3,6])""", "float[1,3,4] x"), left="MatMul Add"),
    hit("fuse-distant-affine", "a BatchNormalization behind a Transpose",
        *projected("""a = Add(p, c) t = Transpose<perm = [0,2,1]>(a)
                   y = BatchNormalization(t, s, c, c, s)"""), left="MatMul Add Transpose"),
    hit("fuse-distant-affine", "a Conv with its channels moved last",
        graph("float[N,2,3,3] x", """p = Conv(x, w) f = Reshape(p, [0,4,9])
              t = Transpose<perm = [0,2,1]>(f) y = Sub(t, s)"""),
        17, {"w": (4, 2, 1, 1), "s": (4,)}, left="Conv Reshape Transpose"),
    miss("fuse-distant-affine", "the result is rounded",
        graph("float[2,3,4] x", "p = MatMul(x, w) a = Add(p, c) m = Mul(a, s) y = Floor(m)"),
        weights={"w": (4, 4), "c": (4,), "s": (4,)}),
    miss("fuse-distant-affine", "it varies along the rows",
         *projected("a = Add(p, c) y = Mul(a, rows)")),
    miss("fuse-distant-affine", "the channels are split",
         *projected("r = Reshape(p, [0,3,3,2]) y = Mul(r, pair)")),
    miss("fuse-distant-affine", "another axis has as many elements",
         *projected("r = Reshape(p, [0,6,3]) y = Mul(r, column)")),
    miss("fuse-distant-affine", "a shift has no bias to go to",
         *projected("t = Transpose<perm = [0,2,1]>(p) y = Add(t, column)")),
    miss("fuse-distant-affine", "the sum is needed too", *projected("z = Add(p, c) y = Mul(z, s)")),
    miss("fuse-distant-affine", "a BatchNormalization of the rows",
         *projected("y = BatchNormalization(p, s, c, c, s)", "float[N,6,4] x")),
    hit("fuse-scale-and-shift", "an InstanceNormalization",
        graph("float[N,2,5] x", "n = InstanceNormalization(x, s, s) m = Mul(n, c) y = Add(m, c)"),
        17, {"s": (2,), "c": (2, 1)}, left="InstanceNormalization"),
    miss("fuse-scale-and-shift", "an InstanceNormalization may be of one element",
         graph("float[1,2,N] x", "n = InstanceNormalization(x, s, s) y = Add(n, c)"),
         17, {"s": (2,), "c": (2, 1)}),
]
# fmt: on


def test_quantised_weights_are_left_to_the_runtime():
    text = """(float[1,2,5] x) => (float[1,4,3] y) <float s = {0.05}, int8 z = {0}> {
        q = QuantizeLinear(w, s, z)   d = DequantizeLinear(q, s, z)
        c = Conv(x, d)   y = BatchNormalization(c, g, b, m, v) }"""
    model = simplified(text, weights=NORM | {"w": (4, 2, 3)})
    assert ops(model) == ["QuantizeLinear", "DequantizeLinear", "Conv", "BatchNormalization"]


def test_a_fused_layer_keeps_its_name_and_takes_the_output_s():
    text = """(float[N,2,5] x) => (float[N,4,3] y) {
        ["stem"] c = Conv(x, w)   ["norm"] n = BatchNormalization(c, g, b, m, v)   y = Relu(n) }"""
    conv = onnxfold.simplify(parse(text, **NORM, w=(4, 2, 3))).model.graph.node[0]
    assert (conv.name, conv.output) == ("stem", ["n"])


def test_small_float16_weights_are_not_scaled_into_subnormals():
    weights = {"w": np.full((2, 2, 1), 9e-4, np.float16), "s": np.full((2, 1), 1e-4, np.float16)}
    text = "(float16[1,2,4] x) => (float16[1,2,4] y) { c = Conv(x, w)  y = Mul(c, s) }"
    checked(parse(text, **weights), [{"x": np.full((1, 2, 4), 1000, np.float16)}])
