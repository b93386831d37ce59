import numpy as np
from cases import hit, miss
from helpers import floats, graph, simplified


def bare_normalization(power="Pow(d, two)", centre="x", keepdims=1, shape="4,4", axis=-1):
    return f"""(float[{shape}] x, float[{shape}] z) => (float[{shape}] y)
        <float two = {{2}}, float four = {{4}}, float eps = {{1e-3}}> {{
        mean = ReduceMean<axes = [{axis}], keepdims = {keepdims}>({centre})   d = Sub(x, mean)
        p = {power}   variance = ReduceMean<axes = [{axis}]>(p)   v = Add(variance, eps)
        s = Sqrt(v)   y = Div(d, s) }}"""


def norm_and_step(layer, op, operand):
    result = ",".join("ABC"[: max(len(operand), 2)])
    more = ", float[N,1] mean" * ("mean" in layer)
    return f"(float[N,4] x) => (float[{result}] y{more}) {{ {layer}   y = {op}(n, k) }}"


def standardized(axes):
    return f"""m = ReduceMean{axes}(x) d = Sub(x, m) p = Mul(d, d) v = ReduceMean{axes}(p)
        a = Add(v, 0.1) s = Sqrt(a) y = Div(d, s)"""


def normalized(shape, axis=-1, second_axis=None):
    return f"""(float[{shape}] x) => (float[{shape}] y) <float two = {{2}}, float eps = {{1e-3}}> {{
        mean = ReduceMean<axes = [{axis}]>(x)   d = Sub(x, mean)   p = Pow(d, two)
        variance = ReduceMean<axes = [{second_axis or axis}]>(p)   v = Add(variance, eps)
        s = Sqrt(v)   n = Div(d, s)   m = Mul(n, g)   y = Add(m, b) }}"""


DIVIDE_BY_ROOT = """(float[N] x, float[%s] z) => (float[N] y) {
    %s   s = Sqrt(a)   r = Reciprocal(s)   y = Mul(x, r) }"""


def halves(**numbers):
    return {name: np.array(number, np.float16) for name, number in numbers.items()}


RMS = """(float[N,3,4] x) => (float[N,3,4] y) <float two = {2}, float eps = {0.01}> {
    p = Pow(x, two)   m = ReduceMean(p, axes)   a = Add(m, eps)   r = Sqrt(a)   n = Div(x, r)
    y = Mul(g, n) }"""

WIDENED = """(%s[N,4] x) => (float16[N,4] y) {
    w = Cast<to = 1>(x)   n = LayerNormalization(w, g)   y = Cast<to = 10>(n) }"""


def flax(mean_square="ReduceMean<axes = [2]>(p)", floor=0, kind="float"):
    text = f"""({kind}[N,4,4] x) => ({kind}[N,4,4] y) {{
        m = ReduceMean<axes = [2]>(x)   p = Mul(x, x)   q = {mean_square}   mm = Mul(m, m)
        v = Sub(q, mm)   w = Max(floor, v)   a = Add(w, eps)   r = Sqrt(a)   i = Div(one, r)
        f = Mul(i, g)   d = Sub(x, m)   n = Mul(d, f)   y = Add(n, g) }}"""
    numbers = {"floor": floor, "eps": 0.1, "one": 1, "g": [0.3, 1, 2, 3]}
    dtype = np.float16 if kind == "float16" else np.float32
    return text, 17, {name: np.array(number, dtype) for name, number in numbers.items()}


TRANSPOSED_NORM = """(float[N,3,3] x) => (float[N,3,3] y) {
    n = LayerNormalization<axis = %d>(x, g)   t = Transpose<perm = [0, 2, 1]>(n)
    y = Add(t, b) }"""


# fmt: off
CASES = [
    hit("divide-by-root", "times the Reciprocal of a Sqrt",
        DIVIDE_BY_ROOT % ("N", "a = Exp(z)"), left="Exp Sqrt Div"),
    miss("divide-by-root", "the root comes from a shape",
        DIVIDE_BY_ROOT % ("M", "n = Shape(z) a = Cast<to = 1>(n)")),

    hit("fuse-normalization", "a normalization without parameters", bare_normalization()),
    hit("fuse-normalization", "a dynamic length gives an InstanceNormalization",
        graph("float[N,3,W] x", standardized("<axes = [2]>"))),
    hit("fuse-normalization", "over the last axis",
        normalized("N,4,4"), weights={"g": (4,), "b": (4,)}, left="LayerNormalization"),
    hit("fuse-normalization", "over a dynamic length, with parameters",
        normalized("N,4,T"), weights={"g": (4, 1), "b": (4, 1)},
        left="InstanceNormalization Add"),
    hit("fuse-normalization", "as Flax writes it", *flax(), left="LayerNormalization"),
    hit("fuse-normalization", "as Flax writes it in float16",
        *flax(kind="float16"), left="LayerNormalization"),
    miss("fuse-normalization", "a fourth power", bare_normalization(power="Pow(d, four)")),
    miss("fuse-normalization", "the variance is not centred",
        bare_normalization(power="Pow(x, two)")),
    miss("fuse-normalization", "the mean is of another value", bare_normalization(centre="z")),
    miss("fuse-normalization", "keepdims = 0", bare_normalization(keepdims=0)),
    miss("fuse-normalization", "a dynamic width and two axes", bare_normalization(shape="4,W")),
    miss("fuse-normalization", "dynamic channels and width", bare_normalization(shape="N,C,W")),
    miss("fuse-normalization", "float64 is not normalized in float32",
        bare_normalization().replace("float", "double")),
    miss("fuse-normalization", "a dynamic width and four axes",
        graph("float[N,3,4,W] x", standardized("<axes = [3]>"))),
    miss("fuse-normalization", "a scalar",
        graph("float x", standardized("")), skip=["drop-unit-reduction"]),
    miss("fuse-normalization", "an empty axis",
        graph("float[N,3,1] w", "x = Slice(w, [0], [0], [2]) " + standardized("<axes = [1,2]>")),
        runs=False),
    miss("fuse-normalization", "the opset has no LayerNormalization",
        normalized("N,4,4"), 16, {"g": (4,), "b": (4,)}),
    miss("fuse-normalization", "over an inner axis",
        normalized("N,4,4", axis=1), weights={"g": (4,), "b": (4,)}),
    miss("fuse-normalization", "the mean and the variance differ in axis",
        normalized("N,4,4", second_axis=1), weights={"g": (4,), "b": (4,)}),
    miss("fuse-normalization", "the variance has a floor above 0", *flax(floor=1)),
    miss("fuse-normalization", "the mean of squares is over other axes",
        *flax("ReduceMean<axes = [1, 2]>(p)")),

    hit("fuse-norm-parameters", "a scale and a bias",
        normalized("N,4,4"), weights={"g": (1, 1, 4), "b": (4,)}, left="LayerNormalization"),
    hit("fuse-norm-parameters", "behind a Transpose",
        TRANSPOSED_NORM % 2, weights={"g": (3,), "b": (3, 1)}),
    miss("fuse-norm-parameters", "it has a scale already",
        norm_and_step("n = LayerNormalization(x, g)", "Mul", (4,)),
        weights={"g": (4,), "k": (4,)} | floats(ones=[1] * 4)),
    miss("fuse-norm-parameters", "a scale would come after its bias",
        norm_and_step("n = LayerNormalization(x, ones, g)", "Mul", (4,)),
        weights={"g": (4,), "k": (4,)} | floats(ones=[1] * 4)),
    miss("fuse-norm-parameters", "it has a bias already",
        norm_and_step("n = LayerNormalization(x, ones, g)", "Add", (4,)),
        weights={"g": (4,), "k": (4,)} | floats(ones=[1] * 4)),
    miss("fuse-norm-parameters", "the operand adds an axis",
        norm_and_step("n = LayerNormalization(x, ones)", "Mul", (1, 1, 4)),
        weights={"g": (4,), "k": (1, 1, 4)} | floats(ones=[1] * 4)),
    miss("fuse-norm-parameters", "the mean is an output",
        norm_and_step("n, mean = LayerNormalization(x, ones)", "Mul", (4,)),
        weights={"g": (4,), "k": (4,)} | floats(ones=[1] * 4)),
    miss("fuse-norm-parameters", "an RMSNormalization with a scale of ones has no bias",
        graph("float[N,2] x", "n = RMSNormalization(x, [1.0,1.0]) y = Add(n, [2.0,3.0])"), 23),
    miss("fuse-norm-parameters", "the scale is along another axis",
        normalized("N,4,4"), weights={"g": (4, 1), "b": (4,)}),
    miss("fuse-norm-parameters", "rms normalization has no bias",
        "(float[N,4] x) => (float[N,4] y) { n = RMSNormalization(x, g)  y = Add(n, g) }", 23,
        {"g": (4,)}),
    miss("fuse-norm-parameters", "the Transpose moves the bias to another axis",
        TRANSPOSED_NORM % 2, weights={"g": (3,), "b": (3,)}),
    miss("fuse-norm-parameters", "a matrix would have to be transposed",
        TRANSPOSED_NORM % 1, weights={"g": (3, 3), "b": (3, 3)}),

    hit("fuse-norm-casts", "the scale is exact in float16",
        WIDENED % "float16", weights={"g": np.array([1, 2, 0.5, 3], np.float32)},
        left="LayerNormalization"),
    miss("fuse-norm-casts", "float16 would round the scale",
        WIDENED % "float16", weights={"g": (4,)}),
    miss("fuse-norm-casts", "the input is no float16",
        WIDENED % "int32", weights={"g": np.array([1, 2, 0.5, 3], np.float32)}),
    miss("fuse-norm-casts", "the mean is an output",
        WIDENED.replace("n = ", "n, m = ").replace("] y", "] y, float[N,1] m") % "float16",
        weights={"g": np.array([1, 2, 0.5, 3], np.float32)}),

    hit("fuse-rms-normalization", "over the last axis",
        RMS, 23, {"g": (4,), "axes": np.array([-1])}, left="RMSNormalization"),
    hit("fuse-rms-normalization", "rms normalization of float16",
        """(float16[N,4] x) => (float16[N,4] y)
            <float eps = {1e-6}, int64[1] axes = {-1}> { w = Cast<to = 1>(x) p = Mul(w, w)
            m = ReduceMean(p, axes) a = Add(m, eps) r = Sqrt(a) i = Reciprocal(r)
            n = Mul(w, i) c = Cast<to = 10>(n) y = Mul(g, c) }""", 23, halves(g=[0.3, 1, 2, 3]),
        left="RMSNormalization"),
    hit("fuse-rms-normalization", "its own scale needs no room",
        RMS, 23, {"axes": np.array([-1]), "g": (4,)}, fold_limit=0),
    miss("fuse-rms-normalization", "the opset has no RMSNormalization",
        RMS, 22, {"g": (4,), "axes": np.array([-1])}),
    miss("fuse-rms-normalization", "over an inner axis",
        RMS, 23, {"g": (4,), "axes": np.array([1])}),
    miss("fuse-rms-normalization", "a fourth power",
        RMS.replace("{2}", "{4}"), 23, {"g": (4,), "axes": np.array([-1])}),
    miss("fuse-rms-normalization", "a dynamic width",
        RMS.replace("3,4", "3,W"), 23, {"g": (1,), "axes": np.array([-1])}),
    miss("fuse-rms-normalization", "float64",
        RMS.replace("float", "double"), 23, {"g": np.arange(4.0), "axes": np.array([-1])}),
    miss("fuse-rms-normalization", "a scale of ones would pass the fold limit",
        RMS, 23, {"axes": np.array([-1]), "g": (3, 1)}, fold_limit=0),
    miss("fuse-rms-normalization", "the mean is over no axes",
        RMS.replace("ReduceMean", "ReduceMean<noop_with_empty_axes = 1>"), 23,
        {"g": (4,), "axes": np.zeros(0, np.int64)}),
]
# fmt: on


def test_layer_normalization_respects_the_fold_limit():
    model = simplified(
        """(float[N,64,32,32] x) => (float[N,64,32,32] y) <float e = {1e-5}> {
        m = ReduceMean<axes = [1,2,3]>(x)  d = Sub(x, m)  s = Mul(d, d)
        v = ReduceMean<axes = [1,2,3]>(s)  a = Add(v, e)  r = Sqrt(a)  y = Div(d, r) }""",
        fold_limit=0,
    )
    assert model.ByteSize() < 4096
