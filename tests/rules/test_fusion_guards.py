"""Near misses of the fusions, each for one guard."""

import math

import numpy as np
import pytest
from rule_checks import fires, spares

NORM = {"g": (4,), "b": (4,), "m": (4,), "v": (4,)}


def floats(**numbers):
    return {name: np.array(number, np.float32) for name, number in numbers.items()}


@pytest.mark.parametrize("mode", ["reflect", "edge"])
def test_only_a_constant_pad_goes_into_a_window(mode):
    text = f"""(float[N,2,6] x) => (float[N,2,L] y) <int64[6] widths = {{0, 0, 1, 0, 0, 1}}> {{
        p = Pad<mode = "{mode}">(x, widths)   y = %s }}"""
    spares("fuse-pad-into-conv", text % "Conv(p, w)", weights={"w": (2, 2, 3)})
    spares("fuse-pad-into-pool", text % "AveragePool<kernel_shape = [2]>(p)")


def padded(window, widths=(0, 0, 1, 0, 0, 1), more="", channels=2):
    text = f"""(uint8[N,2,6] x) => (float[N,C,L] y{more}) {{
        r = Cast<to = 1>(x)   p = Pad(r, widths)   {window} }}"""
    return text, 19, {"w": (2, channels, 3), "widths": np.array(widths)}


def test_padded_channels_stay():
    spares("fuse-pad-into-conv", *padded("y = Conv(p, w)", (0, 1, 1, 0, 0, 1), channels=3))


@pytest.mark.parametrize(
    "attributes", ["[1]", "[2], dilations = [2]", "[3], strides = [2], ceil_mode = 1"]
)
def test_pools_that_would_pad_otherwise(attributes):
    spares("fuse-pad-into-pool", *padded(f"y = MaxPool<kernel_shape = {attributes}>(p)"))


def test_a_pool_s_indices_count_the_padding():
    pool = "y, i = MaxPool<kernel_shape = [2]>(p)"
    spares("fuse-pad-into-pool", *padded(pool, more=", int64[N,C,L] i"))


def normalized(power="Pow(d, two)", centre="x", keepdims=1, shape="4,4", axis=-1):
    return f"""(float[{shape}] x, float[{shape}] z) => (float[{shape}] y)
        <float two = {{2}}, float four = {{4}}, float eps = {{1e-3}}> {{
        mean = ReduceMean<axes = [{axis}], keepdims = {keepdims}>({centre})   d = Sub(x, mean)
        p = {power}   variance = ReduceMean<axes = [{axis}]>(p)   v = Add(variance, eps)
        s = Sqrt(v)   y = Div(d, s) }}"""


@pytest.mark.parametrize(
    "changes",
    [
        {"power": "Pow(d, four)"},
        {"power": "Pow(x, two)"},
        {"centre": "z"},
        {"keepdims": 0},
        {"shape": "4,W"},
        {"shape": "N,C,W"},
    ],
)
def test_near_normalizations(changes):
    fires("fuse-normalization", normalized())
    spares("fuse-normalization", normalized(**changes))


def test_float64_is_not_normalized_in_float32():
    spares("fuse-normalization", normalized().replace("float", "double"))


@pytest.mark.parametrize(
    ("layer", "op", "operand"),
    [
        ("n = LayerNormalization(x, g)", "Mul", (4,)),
        ("n = LayerNormalization(x, ones, g)", "Mul", (4,)),
        ("n = LayerNormalization(x, ones, g)", "Add", (4,)),
        ("n = LayerNormalization(x, ones)", "Mul", (1, 1, 4)),
        ("n, mean = LayerNormalization(x, ones)", "Mul", (4,)),
    ],
)
def test_norms_that_take_no_more_parameters(layer, op, operand):
    result = ",".join("ABC"[: max(len(operand), 2)])
    more = ", float[N,1] mean" * ("mean" in layer)
    text = f"(float[N,4] x) => (float[{result}] y{more}) {{ {layer}   y = {op}(n, k) }}"
    spares("fuse-norm-parameters", text, weights={"g": (4,), "k": operand} | floats(ones=[1] * 4))


def test_batch_norm_scales_axis_1_and_a_matmul_its_last():
    text = """(float[N,4,3] x) => (float[N,4,4] y) {
        p = MatMul(x, w)   y = BatchNormalization(p, g, b, m, v) }"""
    zeros = floats(b=[0] * 4, m=[0] * 4)
    spares("fuse-batch-norm", text, weights=NORM | zeros | {"w": (3, 4)})


TRAINING = "n, mean, var = BatchNormalization<training_mode = 1>(%s, g, b, m, v)"


def test_a_batch_norm_in_training_is_no_constant_scale():
    text = "(float[3,4] x) => (float[3,4] y) { %s }"
    after = f"p = MatMul(x, w)   {TRAINING % 'p'}   y = Relu(n)"
    spares("fuse-batch-norm", text % after, weights=NORM | {"w": (4, 4)})
    spares(
        "fuse-scale-and-shift", text % f"{TRAINING % 'x'}   y = Mul(n, k)", 17, NORM | {"k": (4,)}
    )


@pytest.mark.parametrize(
    ("step", "weight", "operand", "result"),
    [
        ("Div(k, p)", (3, 4), (4,), "N,2,4"),
        ("Sub(p, k)", (3, 4), (4,), "N,2,4"),
        ("Mul(p, k)", (3, 4), (1, 1, 1, 4), "1,N,2,4"),
        ("Mul(p, k)", (1, 3, 4), (4,), "N,2,4"),
    ],
)
def test_scales_that_a_matmul_cannot_take(step, weight, operand, result):
    text = f"(float[N,2,3] x) => (float[{result}] y) {{ p = MatMul(x, w)   y = {step} }}"
    spares("fuse-scale-and-shift", text, weights={"w": weight, "k": operand})


def flattened(gemm, rows=(-1, 4), bias=(5,), weight=(4, 5)):
    text = f"""(float[2,2,4] x) => (float[2,2,5] y) <int64[3] s = {{2, 2, 5}}> {{
        f = Reshape(x, rows)   g = {gemm}(f, w, b)   y = Reshape(g, s) }}"""
    return text, 17, {"w": weight, "b": bias, "rows": np.array(rows)}


@pytest.mark.parametrize("attribute", ["alpha = 0.5", "beta = 0.5", "transA = 1"])
def test_a_gemm_that_does_more_than_a_matmul(attribute):
    spares("unflatten-gemm", *flattened(f"Gemm<{attribute}>"))


def test_other_gemms_between_reshapes():
    fires("unflatten-gemm", *flattened("Gemm<transB = 1>", weight=(5, 4)))
    spares("unflatten-gemm", *flattened("Gemm", bias=(4, 5)))
    spares("unflatten-gemm", *flattened("Gemm", rows=(2, 8), weight=(8, 10), bias=(10,)))


def test_products_that_are_no_gemm():
    text = "(%s x, %s w) => (%s y) { p = MatMul(x, w)   y = Add(p, %s) }"
    spares("fuse-gemm", text % ("float[2,2,2]", "float[2,2]", "float[2,2,2]", "w"))
    spares("fuse-gemm", text % ("int64[2,2]", "int64[2,2]", "int64[2,2]", "w"))
    spares("fuse-gemm", text % ("float[2,2]", "float[2,2]", "float[2,2]", "p"))


def test_a_transpose_of_the_first_operand():
    text = "(float[3,2] x, float[3,4] w) => (float[2,4] y) { t = Transpose(x) y = Gemm(t, w) }"
    assert fires("fuse-gemm-transpose", text) == ["Gemm"]


def test_the_gate_must_read_what_it_multiplies():
    text = "(float[N] x, float[N] z) => (float[N] y) { %s }"
    gate = f"h = HardSigmoid<alpha = {1 / 6}>(%s)   y = Mul(x, h)"
    fires("fuse-hard-swish", text % (gate % "x"))
    spares("fuse-hard-swish", text % (gate % "z"))
    gelu = "d = Div(z, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half)"
    spares("fuse-gelu", text % gelu, 20, floats(root=math.sqrt(2), one=1, half=0.5))


def test_other_clips_are_no_hard_sigmoid():
    text = """(T[N] x) => (T[N] y) <T zero = {0}, T three = {3}, T six = {6}> {
        a = Add(x, three)   c = Clip(a, zero, %s)   y = Div(c, six) }"""
    assert fires("fuse-hard-sigmoid", text.replace("T", "float") % "six") == ["HardSigmoid"]
    spares("fuse-hard-sigmoid", text.replace("T", "float") % "three")
    spares("fuse-hard-sigmoid", text.replace("T", "double") % "six")


def linear(first, second, middle=8, kind="float", **biases):
    text = f"({kind}[2,3] i) => ({kind}[2,2] y) {{ x = Tanh(i)   {first}   y = {second} }}"
    weights = {"a": (3, middle), "b": (middle, 2), "c": (middle,), "d": (2,)} | biases
    if kind == "float16":
        weights = {name: np.ones(shape, np.float16) for name, shape in weights.items()}
    return text, 17, weights


def test_linear_layers():
    plain = "h = MatMul(x, a)", "MatMul(h, b)"
    assert fires("merge-linear-layers", *linear(*plain)) == ["Tanh", "MatMul"]
    spares("merge-linear-layers", *linear("h = MatMul(i, a)", "MatMul(h, b)"))
    both = linear("h = Gemm<transB = 1>(x, a, c)", "Gemm<beta = 0.5>(h, b, d)", a=(8, 3))
    assert fires("merge-linear-layers", *both) == ["Tanh", "Gemm"]
    spares("merge-linear-layers", *linear(*plain, middle=1))
    spares("merge-linear-layers", *linear(*plain, kind="float16"))
    spares("merge-linear-layers", *linear("h = Gemm(x, a, c)", "MatMul(h, b)", c=(2, 1)))
    spares("merge-linear-layers", *linear("h = Gemm<alpha = 2.0>(x, a)", "MatMul(h, b)"))
    spares("merge-linear-layers", *linear("h = MatMul(x, a)", "Gemm<alpha = 2.0>(h, b)"))


def test_linear_layers_on_a_batch_of_rows():
    text = """(float[N,2,3] i) => (float[N,2,2] y) {
        x = Tanh(i)   p = MatMul(x, a)   h = Add(p, c)   y = MatMul(h, b) }"""
    weights = {"a": (3, 8), "b": (8, 2), "c": (8,)}
    assert fires("merge-linear-layers", text, weights=weights) == ["Tanh", "MatMul", "Add"]
    spares("merge-linear-layers", text, weights=weights | {"b": (1, 8, 2)})


SPLIT = """(float[N,4] x) => (float[A,B] y, float[A,B] k%s) {
    p = MatMul(x, w)   q, k = Split<axis = %d>(p)   y = %s }"""


def test_packed_scale():
    weights = {"w": (4, 6)} | floats(half=0.5)
    left = fires("fuse-packed-scale", SPLIT % ("", 1, "Mul(q, half)"), weights=weights)
    assert left == ["MatMul", "Split"]
    spares("fuse-packed-scale", SPLIT % ("", 0, "Mul(q, half)"), weights=weights)
    spares("fuse-packed-scale", SPLIT % ("", 1, "Div(half, q)"), weights=weights)
    spares("fuse-packed-scale", SPLIT % (", float[A,B] q", 1, "Mul(q, half)"), weights=weights)


def test_packed_scale_behind_a_bias_and_a_transpose():
    text = (SPLIT % ("", 1, "Div(t, half)")).replace("y = ", "t = Transpose(q)   y = ")
    text = text.replace("p = MatMul(x, w)", "m = MatMul(x, w)   p = Add(m, b)")
    weights = {"b": (6,)} | floats(half=0.5)
    assert "Div" not in fires("fuse-packed-scale", *batched(text), weights | {"w": (4, 6)})
    spares("fuse-packed-scale", *batched(text), weights | {"w": (4, 1)})


def batched(text):
    """With a third axis, so that the product and its bias stay apart."""
    return text.replace("N,4", "N,2,4").replace("A,B", "A,B,C").replace("axis = 1", "axis = 2"), 17


def test_constant_factors():
    text = "(float[N,2] x) => (float[N,2] y) { m = %s   y = %s }"
    weights = floats(k=3, c=[0.3, 2], tiny=1e-30)
    assert fires("merge-constant-factors", text % ("Div(x, k)", "Mul(c, m)"), 17, weights) == [
        "Mul"
    ]
    assert fires("merge-constant-factors", text % ("Mul(x, c)", "Div(m, k)"), 17, weights) == [
        "Mul"
    ]
    spares("merge-constant-factors", text % ("Div(k, x)", "Mul(c, m)"), 17, weights)
    spares("merge-constant-factors", text % ("Mul(x, tiny)", "Mul(m, tiny)"), 17, weights)


def softmax(peak="[1]", total="[1]"):
    return f"""(float[N,3,3] x) => (float[N,3,3] y) {{
        m = ReduceMax<axes = {peak}>(x)   d = Sub(x, m)   e = Exp(d)
        s = ReduceSum<axes = {total}>(e)   y = Div(e, s) }}"""


def test_softmax():
    assert fires("fuse-softmax", softmax("[2]", "[2]"), 11) == ["Softmax"]
    spares("fuse-softmax", softmax(), 11)
    spares("fuse-softmax", softmax("[1]", "[2]"), 11)
    text = softmax("%s", "0").replace("ReduceSum<axes = 0>(e)", "ReduceSum(e, axes)")
    assert fires("fuse-softmax", text % "[1]", 13, {"axes": np.array([1])}) == ["Softmax"]
    spares("fuse-softmax", text % "[1, 2]", 13, {"axes": np.array([1, 2])})


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("float", "Clip(x, given, two)", "Clip(c, one, two)"),
        ("float", "Clip(x, one, two)", "Clip(c, one, given)"),
        ("float", "Clip(x, two, one)", "Clip(c, one, two)"),
        ("int64", "Max(x, one)", "Min(c, two)"),
    ],
)
def test_clamps_that_stay_apart(kind, first, second):
    text = f"""({kind}[N] x, {kind} given) => ({kind}[N] y)
        <{kind} one = {{1}}, {kind} two = {{2}}> {{ c = {first}   y = {second} }}"""
    spares("merge-clamps", text)


def test_a_batch_norm_for_each_position():
    text = """(float[2,2,3] x) => (float[2,4,3] y) {
        c = Conv(x, w)   y = BatchNormalization<spatial = 0>(c, g, b, m, v) }"""
    spares("fuse-batch-norm", text, 8, dict.fromkeys(NORM, (4, 3)) | {"w": (4, 2, 1)})


SCALED = "(%s[2,3] x) => (%s[2,4] y%s) { p = %s   y = Mul(p, k)  %s }"


def test_weights_that_cannot_take_a_scale():
    whole = {"w": np.ones((3, 4), np.int64), "k": np.array(3)}
    text = SCALED % ("int64", "int64", "", "MatMul(x, w)", "")
    spares("fuse-scale-and-shift", text.replace("= Mul(p", "= Div(p"), weights=whole)
    weights = {"w": (3, 4), "k": (4,), "b": (2, 4)}
    spares(
        "fuse-scale-and-shift", SCALED % ("float", "float", "", "Gemm(x, w, b)", ""), 17, weights
    )
    shared = SCALED % (
        "float",
        "float",
        ", float[2,4] z",
        "MatMul(x, w)",
        "n = Neg(x) z = Gemm(n, w)",
    )
    spares("fuse-scale-and-shift", shared, 17, weights, fold_limit=0)
    huge = floats(w=np.full((3, 4), 1e30), k=1e30)
    small = [{"x": np.full((2, 3), 1e-30, np.float32)}]
    plain = SCALED % ("float", "float", "", "MatMul(x, w)", "")
    spares("fuse-scale-and-shift", plain, 17, huge, feeds=small)


DEQUANTIZED = "w = DequantizeLinear(q, s)"
QUANTIZED = {"q": np.ones((4, 5), np.int8), "s": np.float32(0.5)}


def test_quantised_products_keep_their_form():
    text = f"(float[2,4] x) => (float[2,5] y) {{ {DEQUANTIZED}  p = MatMul(x, w)  y = Add(p, b) }}"
    spares("fuse-gemm", text, weights=QUANTIZED | {"b": (5,)})
    text, _, weights = flattened(DEQUANTIZED.replace("w =", "Identity(f)  w =") + "  h = Gemm")
    text = text.replace("Reshape(g, s)", "Reshape(h, s)").replace("(q, s)", "(q, scale)")
    del weights["w"]
    spares("unflatten-gemm", text, 17, weights | {"q": QUANTIZED["q"], "scale": QUANTIZED["s"]})


def test_products_that_are_not_unflattened():
    text = (
        "(float[%s] x) => (float[%s] y) { f = Reshape(x, a)  g = MatMul(f, w)  y = Reshape(g, b) }"
    )
    vector = {"a": np.array([1, 4]), "b": np.array([5]), "w": (4, 5)}
    spares("unflatten-gemm", text % ("4", "5"), weights=vector)
    batched = {"a": np.array([4, 4]), "b": np.array([2, 2, 4]), "w": (1, 4, 4)}
    spares("unflatten-gemm", text % ("2,2,4", "2,2,4"), weights=batched)
    text, _, weights = flattened("Gemm<transB = 1>", weight=(5, 4))
    text = text.replace("] y)", "] y, float[5,4] z)").replace("y = ", "z = Mul(w, u)  y = ")
    spares("unflatten-gemm", text.replace("] x)", "] x, float u)"), 17, weights, fold_limit=0)


def projections(shape="2,3,4", bias=(4,), other="r = MatMul(x, v) t = Add(r, b) z = Reshape(t, s)"):
    text = f"""(float[{shape}] x, float[4,4] u) => (float[A,2] y, float[B,C] z)
        <int64[2] s = {{-1, 2}}> {{
        p = MatMul(x, w)   q = Add(p, b)   y = Reshape(q, s)   {other} }}"""
    return text, 17, {"w": (4, 4), "v": (4, 4), "b": bias}


@pytest.mark.parametrize(
    "changes",
    [
        {"bias": (3, 4)},
        {"other": "z = Reshape(x, s)"},
        {"other": "r = MatMul(x, u) t = Add(r, b) z = Reshape(t, s)"},
        {"other": "r = MatMul(x, v) t = Add(r, b) n = Relu(t) z = Reshape(n, s)"},
    ],
)
def test_projections_that_do_not_pay_for_flattening(changes):
    fires("flatten-into-gemm", *projections())
    spares("flatten-into-gemm", *projections(**changes))


@pytest.mark.parametrize("shared", ["a", "b"])
def test_shared_weights_are_not_merged(shared):
    text, opset, weights = linear(f"h = MatMul(x, a)  z = Mul({shared}, u)", "MatMul(h, b)")
    text = text.replace("] i)", "] i, float u)").replace("] y)", "] y, float[A,B] z)")
    spares("merge-linear-layers", text, opset, weights, fold_limit=0)


@pytest.mark.parametrize(
    "steps",
    [
        "n = Shape(x)  f = Cast<to = 1>(n)  p = MatMul(f, w)  r = Unsqueeze(p, first)",
        "p = MatMul(x, w)  q = Transpose(p)  r = MatMul(q, q)",
        "p = MatMul(x, w)  r = Gemm(p, x, b)",
        "p0 = MatMul(x, w) "
        + " ".join(f"t{n} = Transpose(p{n}) p{n + 1} = MatMul(t{n}, x)" for n in range(4))
        + " r = Transpose(p4)",
    ],
)
def test_scales_that_do_not_reach_the_weights(steps):
    text = f"(float[N,2] x) => (float[A,B] y) <int64[1] first = {{0}}> {{ {steps}  y = Mul(r, k) }}"
    spares("fuse-distant-scale", text, weights={"w": (2, 2), "b": (2,)} | floats(k=0.3))


@pytest.mark.parametrize(
    ("step", "number", "shape"),
    [
        ("Mul(x, k)", 1e-6, "1,2,4"),
        ("Mul(x, k)", 1e6, "1,2,4"),
        ("Add(x, k)", 100, "1,2,4"),
        ("Mul(x, k)", [[2], [3]], "1,1,4"),
        ("Mul(x, x)  h = Mul(s, k)", 0.5, "1,2,4"),
    ],
)
def test_input_scales_that_stay(step, number, shape):
    source = "h" if "h =" in step else "s"
    text = f"(float[{shape}] x) => (float[1,2,4] y) {{ s = {step}   y = Conv({source}, w) }}"
    spares("fuse-input-scale", text, weights={"w": (2, 2, 1)} | floats(k=number))


def test_float16_inputs_keep_their_scale():
    text = "(float16[1,2,4] x) => (float16[1,2,4] y) { s = Mul(x, k)   y = Conv(s, w) }"
    spares(
        "fuse-input-scale", text, weights={"w": np.ones((2, 2, 1), np.float16), "k": np.float16(3)}
    )


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_pools_that_cannot_pad_for_themselves(op):
    text = f"""(uint8[1,2,%s] x) => (float[1,2,L] y) {{
        r = Cast<to = 1>(x)   p = Pad(r, widths, fill)   y = {op}<kernel_shape = [2]>(p) }}"""
    widths = {"widths": np.array([0, 0, 1, 0, 0, 1])}
    spares("fuse-pad-into-pool", text % 4, weights=widths | floats(fill=1))
    spares("fuse-pad-into-pool", text % "W", weights=widths | floats(fill=0))
    wide = {"widths": np.array([0, 0, 2, 0, 0, 0])}
    spares("fuse-pad-into-pool", text % 4, weights=wide | floats(fill=0))


@pytest.mark.parametrize(
    "pool",
    [
        'MaxPool<kernel_shape = [2, 3], auto_pad = "SAME_UPPER"',
        "MaxPool<kernel_shape = [2, 2], pads = [1, 1, 1, 1], dilations = [1, 2]",
        "AveragePool<kernel_shape = [2, 3], pads = [1, 1, 1, 1], count_include_pad = 1",
    ],
)
def test_ceil_modes_that_stay(pool):
    text = f"""(float[1,1,7,6] x) => (float[1,1,A,B] y) {{
        y = {pool}, strides = [2, 2], ceil_mode = 1>(x) }}"""
    spares("settle-ceil-mode", text)
