"""The lowerings of standard ops, on ordinary numbers and on the awkward ones."""

from unittest import mock

import numpy as np
import onnx
import pytest
from helpers import assert_close, ops, parse, run
from onnx.reference import ReferenceEvaluator
from rule_checks import Refusing, keeps, lowers, planned

import onnxfold
from onnxfold._transforms.lower import LOWERINGS

EDGES = np.array([np.nan, np.inf, -np.inf, 0, 0.5, 1.5, -0.5, -2.5, 0.49999997, 1], np.float32)
INTEGERS = {"a": np.array([7, -7, 7, -7, 6, 0]), "b": np.array([3, 3, -3, -3, -3, 5])}


def unary(call, shape="n,4", dtype="float", result=None):
    rank = ",".join("?" * len(shape.split(",")))
    return f"({dtype}[{shape}] x) => ({result or dtype}[{rank}] y) {{ y = {call} }}"


def binary(call, dtype, result=None):
    return f"({dtype}[n] a, {dtype}[n] b) => ({result or dtype}[n] y) {{ y = {call}(a, b) }}"


def having(attribute):
    return lambda node: node.attribute(attribute)


def test_activations():
    lowers("expand-gelu", unary("Gelu(x)"), 20)
    lowers("expand-gelu", unary('Gelu<approximate = "tanh">(x)'), 20)
    assert lowers("expand-hard-swish", unary("HardSwish(x)")) == ["HardSigmoid", "Mul"]
    lowers("expand-hard-sigmoid", unary("HardSigmoid(x)"), 9)
    lowers("expand-hard-sigmoid", unary("HardSigmoid<alpha = 0.7, beta = 0.1>(x)"))
    lowers("expand-mish", unary("Mish(x)"), 18)
    lowers("expand-softplus", unary("Softplus(x)", "n"), feeds=[{"x": np.float32([200, -200, 1])}])
    lowers("expand-softsign", unary("Softsign(x)"))
    for call in ("Elu<alpha = 2.0>(x)", "Selu(x)", "Celu<alpha = 3.0>(x)"):
        lowers("expand-exponential-unit", unary(call))
    lowers("expand-leaky-relu", unary("LeakyRelu<alpha = 3.0>(x)"))
    lowers("expand-leaky-relu", unary("PRelu(x, slope)"), weights={"slope": (4,)})
    lowers("relu-as-maximum", unary("Relu(x)"))
    lowers("expand-thresholded-relu", unary("ThresholdedRelu(x)", "n"), feeds=[{"x": EDGES}])
    lowers("expand-shrink", unary("Shrink<bias = 1.0>(x)", "n"), feeds=[{"x": EDGES}])
    keeps("expand-shrink", unary("Shrink<bias = 0.5>(x)", dtype="int32"))


@pytest.mark.skipif(not onnx.defs.has("Swish"), reason="onnx is too old")
def test_swish():
    lowers("expand-swish", unary("Swish<alpha = 1.7>(x)"), 24)


@pytest.mark.parametrize("opset", [11, 13])
def test_log_softmax_keeps_the_axes_of_its_opset(opset):
    lowers("expand-log-softmax", unary("LogSoftmax<axis = 1>(x)", "n,3,4"), opset)


def test_normalizations():
    weights, per_channel = {"s": (3, 4), "b": (3, 4)}, {"s": (6,), "b": (6,)}
    text = """(float[n,3,4] x) => (float[n,3,4] y, float[n,1,1] m, float[n,1,1] r) {
        y, m, r = LayerNormalization<axis = 1, epsilon = 0.1>(x, s, b) }"""
    lowers("expand-layer-normalization", text, weights=weights)
    lowers("expand-rms-normalization", unary("RMSNormalization(x, s)"), 23, {"s": (4,)})
    image = "n,6,h,w"
    text = unary("InstanceNormalization(x, s, b)", image)
    lowers("expand-instance-normalization", text, weights=per_channel, sizes=[(2, 3, 5)])
    text = unary("GroupNormalization<num_groups = 2>(x, s, b)", image)
    lowers("expand-group-normalization", text, 21, per_channel)
    text = unary("BatchNormalization(x, s, b, b, s)", image)
    assert lowers("expand-batch-normalization", text, weights=per_channel) == ["Mul", "Add"]
    text = text.replace("y = BatchNormalization", "y, m, v = BatchNormalization<training_mode = 1>")
    keeps(
        "expand-batch-normalization",
        text.replace("b, s)", "m0, v0)"),
        weights=per_channel | {"m0": (6,), "v0": (6,)},
    )
    rows = [{"x": np.float32([[0, 0, 0, 0], [1, -2, 3, 4]])}]
    lowers("expand-lp-normalization", unary("LpNormalization(x)"), feeds=rows)
    lowers("expand-lp-normalization", unary("LpNormalization<p = 1, axis = 0>(x)"), feeds=rows)


def test_statistics_too_large_for_float16_stay_in_float32():
    text = """(float16[3,2] x, float[2] v) => (float16[3,2] y) {
        y = BatchNormalization(x, s, s, s, v) }"""
    model, statistics = parse(text, s=(2,)), {"v": np.float32([9e4, 2e5])}
    with planned(tables=(Refusing(["BatchNormalization"]),), cures=LOWERINGS):
        result = onnxfold.simplify(model, verify=False).model
    feed = {"x": np.full((3, 2), 900, np.float16)} | statistics
    # onnxruntime drops a Cast to float16 that it would have to undo, and so hides the overflow.
    assert_close(run(model, **feed), ReferenceEvaluator(result).run(None, feed))


def test_squares_of_float16_do_not_overflow():
    model = parse(unary("LayerNormalization(x, s)", dtype="float16"), s=np.ones(4, np.float16))
    feed = {"x": np.float16([[900, -700, 300, 0]])}
    with planned(tables=(Refusing(["LayerNormalization"]),), cures=LOWERINGS):
        result = onnxfold.simplify(model, verify=False).model
    assert "LayerNormalization" not in ops(result)
    assert_close(run(model, **feed), ReferenceEvaluator(result).run(None, feed))


@pytest.mark.parametrize("op", ["GreaterOrEqual", "LessOrEqual"])
def test_comparisons(op):
    floats = [{"a": EDGES, "b": other} for other in (EDGES, EDGES[::-1].copy())]
    lowers("negate-integer-comparison", binary(op, "int64", "bool"))
    keeps("negate-integer-comparison", binary(op, "float", "bool"))
    lowers("split-comparison", binary(op, "float", "bool"), feeds=floats)
    lowers("equal-by-order", binary("Equal", "float", "bool"), feeds=floats)


def test_nan_infinity_and_rounding():
    edges = [{"x": EDGES}]
    lowers("nan-by-equality", unary("IsNaN(x)", "n", result="bool"), feeds=edges)
    lowers("nan-by-order", unary("IsNaN(x)", "n", result="bool"), feeds=edges)
    keeps("equal-by-order", unary("Equal(x, x)", result="bool"))
    for sides in ("", "<detect_positive = 0>", "<detect_negative = 0>"):
        lowers("infinity-by-order", unary(f"IsInf{sides}(x)", "n", result="bool"), feeds=edges)
    lowers("expand-sign", unary("Sign(x)", "n"), feeds=edges)
    lowers("expand-round", unary("Round(x)", "n"), feeds=edges)


def test_logic_and_arithmetic():
    lowers("expand-xor", binary("Xor", "bool"))
    for fmod in (0, 1):
        lowers("expand-integer-mod", binary(f"Mod<fmod = {fmod}>", "int64"), feeds=[INTEGERS])
    keeps("expand-integer-mod", binary("Mod<fmod = 1>", "float"))
    lowers("sum-as-additions", binary("Mean", "float"))
    lowers("clip-as-extremes", unary("Clip<min = -1.0, max = 0.5>(x)"), 10)
    for op in ("Max", "Min"):
        lowers("integer-extreme-as-where", binary(op, "int64"), feeds=[INTEGERS])
    keeps("integer-extreme-as-where", binary("Max", "float"))


def test_a_where_of_booleans():
    text = "(bool[n] c, bool[n] a, bool[n] b) => (bool[n] y) { y = Where(c, a, b) }"
    with mock.patch("helpers.session", ReferenceEvaluator):  # onnxruntime has no kernel for it
        lowers("where-as-logic", text, sizes=[(40,)])
    keeps("where-as-logic", text.replace("bool[n]", "float[n]").replace("float", "bool", 1))


def test_reductions():
    for op in ("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum"):
        lowers("expand-reduction", unary(f"{op}<axes = [-1]>(x)"))
    for op in ("ReduceMax", "ReduceMin"):
        lowers("reduce-booleans-as-floats", unary(f"{op}(x, k)", "n,2", "bool"), 20, {"k": [1]})
    keeps("reduce-booleans-as-floats", unary("ReduceMax(x)"))


@pytest.mark.parametrize("dtype", ["float", "bool"])
def test_trilu(dtype):
    lowers("trilu-as-mask", unary("Trilu(x)", "2,n,m", dtype))
    lowers("trilu-as-mask", unary("Trilu<upper = 0>(x, k)", "3,4", dtype), weights={"k": -1})


def test_shapes():
    text = "(float[n,m,k] x) => (int64[2] y) { y = Shape<start = -2>(x) }"
    lowers("slice-whole-shape", text, illegal=having("start"))
    lowers("size-as-product", "(float[n,m] x) => (int64 y) { y = Size(x) }")


@pytest.mark.parametrize(("data", "target"), [((0, 3), (3, 0)), ((2, 0), (0, 7)), ((2, 3), (3, 2))])
def test_a_reshape_without_allowzero_still_takes_a_zero(data, target):
    text = "(float[n,m] x, int64[2] s) => (float[?,?] y) { y = Reshape<allowzero = 1>(x, s) }"
    feeds = [{"x": np.ones(data, np.float32), "s": np.array(target)}]
    lowers("reshape-without-allowzero", text, illegal=having("allowzero"), feeds=feeds)
    keeps(
        "reshape-without-allowzero",
        text.replace("= 1", "= 0"),
        sizes=[(1, 1)],
        feeds=[{"x": np.ones((2, 3), np.float32), "s": np.array([0, 3])}],
    )


def test_splits():
    text = "(float[n] x) => (float[?] a, float[?] b) { a, b = Split<num_outputs = 2>(x) }"
    lowers("spell-out-split", text, 18, illegal=having("num_outputs"), sizes=[(5,), (4,)])
    keeps("split-as-slices", text, 18)
    text = "(float[5] x) => (float[?] a, float[?] b) { a, b = Split(x, s) }"
    assert lowers("split-as-slices", text, weights={"s": [1, 4]}) == ["Slice", "Slice"]
    keeps("spell-out-split", text, weights={"s": [1, 4]})


def test_pads():
    text, weights = unary("Pad(x, p, v, a)", "n,3,4"), {"p": [1, 2, 3, 0], "a": [-1, 0]}
    weights["v"] = np.float32(7)
    lowers("pad-every-axis", text, 18, weights, lambda node: node.op == "Pad" and node.input(3))
    text = unary('Pad<mode = "wrap">(x, p)')
    lowers("wrap-as-gather", text, 19, {"p": [1, 2, 0, 3]})
    keeps("wrap-as-gather", text, 19, {"p": [1, -1, 0, 3]})
    keeps("wrap-as-gather", unary("Pad(x, p)"), 19, {"p": [1, 2, 0, 3]})


def test_blocks():
    for mode in ("DCR", "CRD"):
        text = unary(f'DepthToSpace<blocksize = 2, mode = "{mode}">(x)', "n,8,h,w")
        lowers("expand-depth-to-space", text)
    lowers("expand-space-to-depth", unary("SpaceToDepth<blocksize = 2>(x)", "n,3,4,6"))


@pytest.mark.parametrize(
    ("equation", "shapes", "rank"),
    [
        ("bhqd,bhkd->bhqk", ["n,2,q,4", "n,2,k,4"], 4),
        ("bqhd,hdo->obq", ["n,q,2,3", "2,3,5"], 3),
        ("...ij,...jk->...ki", ["n,1,2,3", "1,4,3,2"], 4),
        ("i,j->ji", ["n", "m"], 2),
        ("ij,jk,kl->i", ["n,2", "2,3", "3,4"], 1),
        ("ij,ij->i", ["n,1", "n,3"], 1),
        ("ba", ["n,3"], 2),
    ],
)
def test_einsum(equation, shapes, rank):
    names = [f"x{index}" for index in range(len(shapes))]
    inputs = ", ".join(f"float[{shape}] {name}" for name, shape in zip(names, shapes, strict=True))
    call = f'Einsum<equation = "{equation}">({", ".join(names)})'
    text = f"({inputs}) => (float[{','.join('?' * rank)}] y) {{ y = {call} }}"
    assert "Einsum" not in lowers("expand-einsum", text)


@pytest.mark.parametrize(("left", "right", "count"), [("N", "M", 2), ("3", "M", 1), ("3", "3", 0)])
def test_an_einsum_broadcasts_a_dynamic_size_of_one(left, right, count):
    text = f"""(float[2,{left},4] x, float[2,{right}] w) => (float[2,4] y) {{
        y = Einsum<equation = "bnd,bn->bd">(x, w) }}"""
    sizes = [(3, 3), (3, 1), (1, 3)]
    assert lowers("expand-einsum", text, sizes=sizes).count("Expand") == count


def test_a_strided_pool_of_data_that_may_be_too_short_stays():
    text = """(float[1,1,%s] x) => (float[1,1,?] y) {
        y = MaxPool<kernel_shape = [2], dilations = [2], strides = [2]>(x) }"""
    lowers("pool-as-slices", text % 3)
    keeps("pool-as-slices", text % "T")


def test_a_diagonal_stays_an_einsum():
    keeps("expand-einsum", '(float[3,3] x) => (float[3] y) { y = Einsum<equation = "ii->i">(x) }')


@pytest.mark.parametrize("attributes", ["num_heads = 2", "num_heads = 2, interleaved = 1"])
@pytest.mark.parametrize(("shape", "turned"), [("b,2,n,8", 8), ("b,n,16", 4)])
def test_rotary_embedding(attributes, shape, turned):
    call = f"RotaryEmbedding<{attributes}, rotary_embedding_dim = {turned}>(x, c, s, p)"
    text = f"(float[{shape}] x, int64[b,n] p) => (float[{shape}] y) {{ y = {call} }}"
    lowers("expand-rotary-embedding", text, 23, {"c": (20, turned // 2), "s": (20, turned // 2)})


def test_attention():
    text = """(float[b,n,16] q, float[b,n,8] k, float[b,n,8] v,
        float[b,2,p,4] pk, float[b,2,p,4] pv)
        => (float[b,n,16] y, float[b,2,?,4] ck, float[b,2,?,4] cv) {
        y, ck, cv = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>
            (q, k, v, , pk, pv) }"""
    assert "Equal" not in lowers("expand-attention", text, 23)
    text = """(float[b,2,n,4] q, float[b,2,m,4] k, float[b,2,m,3] v, float[n,m] mask)
        => (float[b,2,n,3] y) { y = Attention<scale = 0.3>(q, k, v, mask) }"""
    lowers("expand-attention", text, 23)


def test_a_function_body():
    text = unary("MeanVarianceNormalization(x)", "n,3,4,5")
    assert "ReduceMean" in lowers("expand-function-body", text, 18)
