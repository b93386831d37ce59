import math

import numpy as np
import onnx
import pytest
from helpers import checked, ops, parse, simplified
from rule_checks import fires, spares

import onnxfold

NORM = {"g": (4,), "b": (4,), "m": (4,), "v": (4,)}


def floats(**numbers):
    return {name: np.array(number, np.float32) for name, number in numbers.items()}


@pytest.mark.parametrize(
    ("layer", "shape", "weight"),
    [
        ("Conv(x, w)", "N,2,5", (4, 2, 3)),
        ("Conv<group = 2>(x, w, b)", "N,4,5", (4, 2, 3)),
        ("ConvTranspose<group = 2>(x, w, b)", "N,6,5", (6, 2, 3)),
        ("Gemm<transB = 1, alpha = 0.5>(x, w, b)", "N,3", (4, 3)),
        ("Gemm(x, w)", "N,3", (3, 4)),
    ],
)
def test_batch_norm(layer, shape, weight):
    result = "N,4,L" if shape.count(",") == 2 else "N,4"
    text = f"""(float[{shape}] x) => (float[{result}] y) {{
        c = {layer}   y = BatchNormalization<epsilon = 0.1>(c, g, b, m, v) }}"""
    assert len(fires("fuse-batch-norm", text, weights=NORM | {"w": weight})) == 1


def test_a_conv_that_is_read_twice_keeps_its_weights():
    text = """(float[N,2,5] x) => (float[N,4,3] y) {
        c = Conv(x, w)   n = BatchNormalization(c, g, b, m, v)   y = Add(n, c) }"""
    spares("fuse-batch-norm", text, weights=NORM | {"w": (4, 2, 3)})


def test_convs_that_share_weights_get_their_own():
    text = """(float[1,2,5] x, float[1,2,4] u) => (float[1,4,3] y, float[1,4,2] z) {
        c = Conv(x, w, b)   y = BatchNormalization(c, g, b, m, v)
        d = Conv(u, w, b)   z = BatchNormalization(d, v, m, b, g) }"""
    assert fires("fuse-batch-norm", text, weights=NORM | {"w": (4, 2, 3)}) == ["Conv", "Conv"]


def test_quantised_weights_are_left_to_the_runtime():
    text = """(float[1,2,5] x) => (float[1,4,3] y) <float s = {0.05}, int8 z = {0}> {
        q = QuantizeLinear(w, s, z)   d = DequantizeLinear(q, s, z)
        c = Conv(x, d)   y = BatchNormalization(c, g, b, m, v) }"""
    model = simplified(text, weights=NORM | {"w": (4, 2, 3)})
    assert ops(model) == ["QuantizeLinear", "DequantizeLinear", "Conv", "BatchNormalization"]


def test_scale_and_shift():
    text = "(float[N,2,6] x) => (float[N,4,4] y) { c = Conv(x, w) d = Div(c, k) y = Sub(d, k) }"
    assert fires("fuse-scale-and-shift", text, weights={"w": (4, 2, 3), "k": (4, 1)}) == ["Conv"]
    spares("fuse-scale-and-shift", text, weights={"w": (4, 2, 3), "k": (4,)})


def test_weights_that_would_overflow_stay():
    text = "(float16[N,2] x) => (float16[N,2] y) { c = MatMul(x, w) y = Mul(c, k) }"
    weights = {"w": np.full((2, 2), 300, np.float16), "k": np.array(300, np.float16)}
    spares(
        "fuse-scale-and-shift",
        text,
        weights=weights,
        feeds=[{"x": np.full((1, 2), 1e-3, np.float16)}],
    )


def test_distant_scale():
    text = """(float[B,T,4] x) => (float[B,2,T,2] y) <int64[4] s = {0, 0, 2, 2}, float k = {0.3}> {
        p = MatMul(x, w)   q = Add(p, b)   a = %s(q)   r = Reshape(a, s)
        t = Transpose<perm = [0, 2, 1, 3]>(r)   y = Mul(t, k) }"""
    weights = {"w": (4, 4), "b": (4,)}
    left = fires("fuse-distant-scale", text % "Identity", weights=weights)
    assert left == ["MatMul", "Add", "Reshape", "Transpose"]
    spares("fuse-distant-scale", text % "Tanh", weights=weights)


def test_operand_scales():
    text = """(float[N,4] q, float[4,M] k) => (float[N,M] y) {
        a = Mul(q, s)   b = Mul(k, t)   y = MatMul(a, b) }"""
    assert fires("merge-operand-scales", text, weights=floats(s=0.3, t=0.7)) == ["Mul", "MatMul"]
    spares("merge-operand-scales", text, weights=floats(s=1e-25, t=1e-25))


def test_gemm():
    text = "(float[N,4] x) => (float[A,3] y) { p = MatMul(x, w) y = Add(b, p) }"
    assert fires("fuse-gemm", text, weights={"w": (4, 3), "b": (3,)}) == ["Gemm"]
    spares("fuse-gemm", text, weights={"w": (4, 3), "b": (7, 3)})


def test_gemm_transpose():
    text = """(float[3,3] x, float[3,3] w) => (float[3,3] y%s) {
        t = Transpose(w) y = Gemm<transB = 1>(x, t) }"""
    assert fires("fuse-gemm-transpose", text % "") == ["Gemm"]
    spares("fuse-gemm-transpose", text % ", float[3,3] t")


def test_unflatten_gemm():
    text = """(float[2,3,4] x) => (float[A,B,5] y) <int64[2] rows = {-1, 4}> {
        f = Reshape(x, rows)   g = Gemm(f, w, b)   y = Reshape(g, s) }"""
    weights = {"w": (4, 5), "b": (5,)}
    assert fires("unflatten-gemm", text, weights=weights | {"s": np.array([2, 3, 5])}) == [
        "MatMul",
        "Add",
    ]
    spares("unflatten-gemm", text, weights=weights | {"s": np.array([3, 2, 5])})


def test_flatten_into_gemm():
    text = """(float[%s,4] x) => (float[A,B,2,2] y, float[A,B,2,2] z) <int64[4] s = {0, 0, 2, 2}> {
        p = MatMul(x, w)   q = Add(p, b)   y = Reshape(q, s)
        r = MatMul(x, v)   t = Add(r, b)   z = Reshape(t, s) }"""
    weights = {"w": (4, 4), "v": (4, 4), "b": (4,)}
    left = fires("flatten-into-gemm", text % "N,3", weights=weights)
    assert left == ["Flatten", "Gemm", "Reshape", "Gemm", "Reshape"]
    spares("flatten-into-gemm", text % "N,T", weights=weights)


def padded(window, widths, fill=0, before="Identity", kind="float"):
    text = f"""({kind}[N,2,6] x) => (float[N,2,L] y) {{
        f = Cast<to = 1>(x)   a = {before}(f)   p = Pad(a, widths, fill)   y = {window} }}"""
    return text, 17, {"w": (2, 2, 3), "widths": np.array(widths)} | floats(fill=fill)


def test_pad_into_conv():
    assert fires(
        "fuse-pad-into-conv", *padded("Conv<pads = [1, 0]>(p, w)", [0, 0, 1, 0, 0, 2])
    ) == ["Conv"]
    spares("fuse-pad-into-conv", *padded("Conv(p, w)", [0, 0, 1, 0, 0, 1], fill=1.5))
    spares("fuse-pad-into-conv", *padded("Conv(p, w)", [0, 0, -1, 0, 0, 1]))
    spares("fuse-pad-into-conv", *padded('Conv<auto_pad = "SAME_UPPER">(p, w)', [0, 0, 1, 0, 0, 1]))


def test_pad_into_pool():
    widths, maximum = [0, 0, 1, 0, 0, 1], "MaxPool<kernel_shape = [2]>(p)"
    assert fires("fuse-pad-into-pool", *padded("AveragePool<kernel_shape = [2]>(p)", widths)) == [
        "AveragePool"
    ]
    rectified = padded(maximum, widths, before="Relu", kind="int8")
    assert fires("fuse-pad-into-pool", *rectified) == ["Cast", "Relu", "MaxPool"]
    fires("fuse-pad-into-pool", *padded(maximum, widths, -np.inf, kind="int8"))
    spares("fuse-pad-into-pool", *padded(maximum, widths, kind="int8"))
    spares("fuse-pad-into-pool", *padded(maximum, widths, before="Relu"))
    spares(
        "fuse-pad-into-pool", *padded("AveragePool<kernel_shape = [3], pads = [1, 1]>(p)", widths)
    )


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_ceil_mode(op):
    text = """(float[1,1,%s] x) => (float[1,1,A,B] y) {
        y = %s<kernel_shape = [2, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x) }"""
    assert fires("settle-ceil-mode", text % ("7,6", op)) == [op]
    onnx.checker.check_model(simplified(text % ("7,6", op)), full_check=True)
    spares("settle-ceil-mode", text % ("6,6", op))


ERF_GELU = """(float[N,4] x) => (float[N,4] y) <float one = {1}, float half = {0.5}> {
    d = Div(x, root)   e = Erf(d)   a = Add(e, one)   m = Mul(x, a)   y = Mul(m, half) }"""
TANH_GELU = """(float[N,4] x) => (float[N,4] y)
    <float one = {1}, float half = {0.5}, float three = {3}> {
    h = Mul(x, half)   p = Pow(x, three)   c = Mul(p, cubic)   s = Add(x, c)   u = Mul(s, slope)
    t = Tanh(u)   a = Add(t, one)   y = Mul(h, a) }"""


def test_gelu():
    slope = math.sqrt(2 / math.pi)
    assert fires("fuse-gelu", ERF_GELU, 20, floats(root=math.sqrt(2))) == ["Gelu"]
    assert fires("fuse-gelu", TANH_GELU, 20, floats(cubic=0.044715, slope=slope)) == ["Gelu"]
    spares("fuse-gelu", ERF_GELU, 19, floats(root=math.sqrt(2)))
    spares("fuse-gelu", ERF_GELU, 20, floats(root=1.4142))
    spares("fuse-gelu", TANH_GELU, 20, floats(cubic=0.0447, slope=slope))


HARD_SWISH = """(float[N,4] x) => (float[N,4] y) <float zero = {0}, float six = {6}> {
    a = Add(x, shift)   c = Clip(a, zero, six)   m = Mul(x, c)   y = Div(m, six) }"""


def test_hard_sigmoid():
    assert fires("fuse-hard-sigmoid", HARD_SWISH, 13, floats(shift=3)) == ["HardSigmoid", "Mul"]
    spares("fuse-hard-sigmoid", HARD_SWISH, 13, floats(shift=3.001))


def test_hard_swish():
    assert fires("fuse-hard-swish", HARD_SWISH, 14, floats(shift=3)) == ["HardSwish"]
    spares("fuse-hard-swish", "(float[4] x) => (float[4] y) { h = HardSigmoid(x) y = Mul(x, h) }")


def test_clamps():
    text = "(float[N,8] x) => (float[N,8] y) { c = Clip(x, a, b) y = Clip(c, p, q) }"
    assert fires("merge-clamps", text, weights=floats(a=-2, b=1, p=-1, q=2)) == ["Clip"]
    assert fires("merge-clamps", text, weights=floats(a=-2, b=-1, p=1, q=2)) == ["Clip"]
    unbounded = "(float[2] x) => (float[2] y) <float a = {1}> { r = Relu(x) y = Max(r, a) }"
    spares("merge-clamps", unbounded, feeds=[{"x": np.array([np.inf, 0], np.float32)}])


def test_negated_where():
    text = "(bool[N] c, float[N] a, float[N] b) => (float[N] y%s) { n = Not(c) y = Where(n, a, b) }"
    assert fires("swap-negated-where", text % "") == ["Where"]
    spares("swap-negated-where", text % ", bool[N] n")


def test_divide_by_root():
    text = """(float[N] x, float[%s] z) => (float[N] y) {
        %s   s = Sqrt(a)   r = Reciprocal(s)   y = Mul(x, r) }"""
    assert fires("divide-by-root", text % ("N", "a = Exp(z)")) == ["Exp", "Sqrt", "Div"]
    spares("divide-by-root", text % ("M", "n = Shape(z) a = Cast<to = 1>(n)"))


def normalized(shape, axis=-1, second_axis=None):
    return f"""(float[{shape}] x) => (float[{shape}] y) <float two = {{2}}, float eps = {{1e-3}}> {{
        mean = ReduceMean<axes = [{axis}]>(x)   d = Sub(x, mean)   p = Pow(d, two)
        variance = ReduceMean<axes = [{second_axis or axis}]>(p)   v = Add(variance, eps)
        s = Sqrt(v)   n = Div(d, s)   m = Mul(n, g)   y = Add(m, b) }}"""


def test_layer_normalization():
    weights = {"g": (4,), "b": (4,)}
    assert fires("fuse-normalization", normalized("N,4,4"), weights=weights) == [
        "LayerNormalization"
    ]
    spares("fuse-normalization", normalized("N,4,4"), 16, weights)
    spares("fuse-normalization", normalized("N,4,4", axis=1), weights=weights)
    spares("fuse-normalization", normalized("N,4,4", second_axis=1), weights=weights)


def test_instance_normalization():
    left = fires("fuse-normalization", normalized("N,4,T"), weights={"g": (4, 1), "b": (4, 1)})
    assert left == ["InstanceNormalization", "Mul", "Add"]


def test_norm_parameters():
    left = fires("fuse-norm-parameters", normalized("N,4,4"), weights={"g": (1, 1, 4), "b": (4,)})
    assert left == ["LayerNormalization"]
    spares("fuse-norm-parameters", normalized("N,4,4"), weights={"g": (4, 1), "b": (4,)})


def test_a_fused_layer_keeps_its_name_and_takes_the_output_s():
    text = """(float[N,2,5] x) => (float[N,4,3] y) {
        ["stem"] c = Conv(x, w)   ["norm"] n = BatchNormalization(c, g, b, m, v)   y = Relu(n) }"""
    conv = onnxfold.simplify(parse(text, **NORM, w=(4, 2, 3))).model.graph.node[0]
    assert (conv.name, conv.output) == ("stem", ["n"])


def test_input_scale():
    text = """(float[N,4,6] x) => (float[N,6,L] y) {
        m = Div(x, k)   a = Sub(m, k)   y = Conv<group = 2, pads = [0, %d]>(a, w) }"""
    weights = {"w": (6, 2, 3), "k": (4, 1)}
    assert fires("fuse-input-scale", text % 0, weights=weights) == ["Conv"]
    spares("fuse-input-scale", text % 1, weights=weights)
    spares("fuse-input-scale", text % 0, weights=weights | {"k": (6,)})


def test_training_batch_norm_keeps_its_running_statistics_apart_from_equal_weights():
    ones, zeros = np.ones(3, np.float32), np.zeros(3, np.float32)  # as a layer is initialised
    simplified(
        """(float[4,3] x) => (float[4,3] y) {
        y, m, v = BatchNormalization<training_mode = 1>(x, scale, bias, mean, var) }""",
        weights={"scale": ones, "bias": zeros, "mean": zeros, "var": ones},
    )


def test_small_float16_weights_are_not_scaled_into_subnormals():
    weights = {"w": np.full((2, 2, 1), 9e-4, np.float16), "s": np.full((2, 1), 1e-4, np.float16)}
    text = "(float16[1,2,4] x) => (float16[1,2,4] y) { c = Conv(x, w)  y = Mul(c, s) }"
    checked(parse(text, **weights), [{"x": np.full((1, 2, 4), 1000, np.float16)}])


def test_layer_normalization_respects_the_fold_limit():
    model = simplified(
        """(float[N,64,32,32] x) => (float[N,64,32,32] y) <float e = {1e-5}> {
        m = ReduceMean<axes = [1,2,3]>(x)  d = Sub(x, m)  s = Mul(d, d)
        v = ReduceMean<axes = [1,2,3]>(s)  a = Add(v, e)  r = Sqrt(a)  y = Div(d, r) }""",
        fold_limit=0,
    )
    assert model.ByteSize() < 4096


@pytest.mark.parametrize("layer", ["MatMul(x, w)", "Gemm<beta = 0.5>(x, w, g)"])
def test_batch_norm_after_any_matrix_product(layer):
    text = f"""(float[N,3] x) => (float[N,4] y) {{ p = {layer} y = BatchNormalization(p, g, b,
        m, v) }}"""
    assert fires("fuse-batch-norm", text, weights=NORM | {"w": (3, 4)}) == ["Gemm"]
