"""onnxruntime's own ops and the quantised ones, against its kernels for them."""

import numpy as np
import pytest
from rule_checks import keeps, lowers, spares_unrun

RANDOM = np.random.default_rng(0)


def levels(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 120, shape).astype(dtype)


WEIGHTS = {
    "v": (8,), "u": (8,), "w": RANDOM.normal(0, 0.3, (8, 24)).astype(np.float32), "b": (24,),
    "kernel": (4, 3, 3), "table": (9, 8), "cos": (32, 2), "sin": (32, 2), "first": np.int64([3]),
    "s": np.float32(0.047), "t": np.float32(0.113), "wide": np.float32(1.37), "z": np.uint8(117),
    "q": levels(8, 6), "qt": levels(6, 8), "s6": (6,), "z6": levels(6), "c6": levels(6, dtype="i"),
    "packed": levels(6, 2, 8), "s12": (12,), "qk": levels(6, 3, 3), "s3": (3,), "z3": levels(3),
}  # fmt: skip
X = "float[2,3,8] x"
QUANTIZED = "a = QuantizeLinear(x, s, z)"


def graph(inputs, body, outputs="float[?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body.replace('ms.', 'com.microsoft.')} }}"


@pytest.mark.parametrize("opset", [13, 20])
@pytest.mark.parametrize("node", ["Gelu(x)", "BiasGelu(x, v)", "FastGelu(x)", "FastGelu(x, v)"])
def test_gelus(node, opset):
    text = graph(X, f"y = ms.{node}")
    left = lowers("expand-contrib-gelu", text, opset, WEIGHTS, then=["expand-gelu"])
    assert ("Gelu" in left) == (opset == 20)


@pytest.mark.parametrize("node", ["QuickGelu(x)", "QuickGelu<alpha = 1.0>(x)"])
def test_quick_gelu(node):
    lowers("expand-quick-gelu", graph(X, f"y = ms.{node}"))


@pytest.mark.parametrize(
    "attributes",
    [
        'activation = "Relu", pads = [1, 1], strides = [2]',
        "group = 1",
        'activation = "Clip", activation_params = [0.5, 6.0]',
        'activation = "HardSigmoid", activation_params = [0.1, 0.4]',
    ],
)
def test_fused_conv(attributes):
    lowers("expand-fused-conv", graph(X, f"y = ms.FusedConv<{attributes}>(x, kernel)"), 17, WEIGHTS)


def test_fused_gemm():
    body = """y = ms.FusedGemm<activation = "LeakyRelu", activation_alpha = 0.3, alpha = 2.0,
        beta = 1.0, transA = 1, transB = 0>(x, w, b)"""
    lowers("expand-fused-gemm", graph("float[8,2] x", body, "float[?,?] y"), 17, WEIGHTS)


@pytest.mark.parametrize(
    "attributes", ["alpha = 0.5", "transA = 1", "transB = 1", "transBatchA = 1, transA = 1"]
)
def test_fused_matmul(attributes):
    body = f"y = ms.FusedMatMul<{attributes}>(x, r)"
    lowers("expand-fused-matmul", graph("float[3,3,3] x, float[3,3,3] r", body))


def test_fused_matmul_does_not_overflow_before_it_scales():
    text = graph("float16[2,2] x", "y = ms.FusedMatMul<alpha = 0.125>(x, x)", "float16[2,2] y")
    lowers("expand-fused-matmul", text, feeds=[{"x": np.full((2, 2), 300, np.float16)}])


@pytest.mark.parametrize("call", ["(x)", "<upper = 0>(x, k)"])
def test_trilu(call):
    lowers("standardize-trilu", graph(X, f"y = ms.Trilu{call}"), 17, {"k": np.int64(1)})


NORMS = ["expand-layer-normalization", "expand-rms-normalization"]


@pytest.mark.parametrize(
    "node", ["LayerNormalization<epsilon = 0.5>(x, v, u)", "SimplifiedLayerNormalization(x, v)"]
)
def test_normalizations(node):
    lowers("standardize-normalization", graph(X, f"y = {node}"), 14, WEIGHTS, then=NORMS)


@pytest.mark.parametrize(
    "node",
    [
        "SkipLayerNormalization(x, r, v, u, v)",
        "SkipLayerNormalization<epsilon = 0.5>(x, r, v)",
        "SkipSimplifiedLayerNormalization(x, r, v, u)",
    ],
)
def test_skip_normalizations(node):
    body = f'n, "", "", sum = ms.{node}   y = Sub(n, sum)'
    text = graph(f"{X}, float[2,3,8] r", body)
    lowers("expand-skip-normalization", text, 17, WEIGHTS, then=NORMS)


@pytest.mark.parametrize("rest", ['"", table, table, "", v, u', "r, table, table, table, v, u, r"])
def test_embedding(rest):
    body = f"y, m = ms.EmbedLayerNormalization(x, {rest})"
    text = graph("int32[2,3] x, int32[2,3] r", body, "float[2,3,8] y, int32[2] m")
    lowers("expand-embedding", text, 17, WEIGHTS)


MASKS = {
    "flags": np.int32([[1, 1, 0], [1, 0, 1]]),
    "lengths": np.int32([2, 3]),
    "add": (1, 2, 3, 3),
}


@pytest.mark.parametrize(
    "call",
    [
        ">(x, w, b)",
        ", unidirectional = 1, scale = 0.3>(x, w, b, flags)",
        ', qkv_hidden_sizes = [4, 4, 16]>(x, w, b, lengths, "", add)',
    ],
)
def test_projecting_attention(call):
    text = graph(X, f"y = ms.Attention<num_heads = 2{call}")
    lowers("expand-projecting-attention", text, 17, WEIGHTS | MASKS)


@pytest.mark.parametrize(
    "call",
    [
        "y = ms.MultiHeadAttention<num_heads = 2>(x, r, x, b, flags, add)",
        "y = ms.MultiHeadAttention<num_heads = 2>(x, p, p)",
        """o, k, c = ms.MultiHeadAttention<num_heads = 2, unidirectional = 1>
            (x, r, x, "", "", "", p, p)   d = Sub(k, c)   m = ReduceMean<keepdims = 0>(d)
            y = Add(o, m)""",
    ],
)
def test_multi_head_attention(call):
    text = graph(f"{X}, float[2,3,8] r, float[2,2,5,4] p", call)
    lowers("expand-multi-head-attention", text, 17, WEIGHTS | MASKS)


@pytest.mark.parametrize(
    "call", ["(x, first, cos, sin)", "<interleaved = 1, num_heads = 2>(x, places, cos, sin)"]
)
def test_rotary_embedding(call):
    text, then = graph(X, f"y = ms.RotaryEmbedding{call}"), ["expand-rotary-embedding"]
    weights = WEIGHTS | {"places": np.int64([[4, 0, 2], [1, 2, 3]])}
    lowers("standardize-rotary-embedding", text, 17, weights, then=then)


@pytest.mark.parametrize(
    ("attributes", "shape", "last", "total"),
    [
        ("", (1, 3, 5), [7], 8),  # the cache grows
        (", do_rotary = 1", (2, 1, 5), [2, 4], 5),  # a buffer that rows have filled unequally
        (", softcap = 2.0", (2, 3, 0), [2, 2], 3),  # a prompt
        (", local_window_size = 2, do_rotary = 1, rotary_interleaved = 1", (1, 2, 5), [6], 7),
    ],
)
def test_group_query_attention(attributes, shape, last, total):
    batch, new, past = shape
    inputs = f"""float[{batch},{new},64] x, float[{batch},{new},32] k, float[{batch},{new},32] r,
        float[{batch},2,P,16] p"""
    body = f"""y, kc, vc = ms.GroupQueryAttention<num_heads = 4, kv_num_heads = 2{attributes}>
        (x, k, r, p, p, last, total{", cos, sin" * ("rotary" in attributes)})"""
    text = graph(inputs, body, "float[?,?,?] y, float[?,?,?,?] kc, float[?,?,?,?] vc")
    weights = {"last": np.int32(last), "total": np.int32(total), "cos": (32, 8), "sin": (32, 8)}
    then = ["expand-rotary-embedding"]
    lowers("expand-group-query-attention", text, 17, weights, then=then, sizes=[(past,)])


def quantized(node, rank=3):
    body = f"{QUANTIZED}   c = {node}   y = DequantizeLinear(c, t, z)"
    return graph(X, body, f"float[{','.join('?' * rank)}] y")


@pytest.mark.parametrize(
    "node",
    [
        "QLinearSigmoid",
        "QLinearLeakyRelu<alpha = 0.3>",
        "QLinearGlobalAveragePool<channels_last = 0>",
        "QLinearAveragePool<kernel_shape = [3]>",
    ],
)
def test_quantized_unary_ops(node):
    lowers("quantized-unary-in-floats", quantized(f"ms.{node}(a, s, z, t, z)"), 17, WEIGHTS)


@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul"])
def test_quantized_arithmetic(op):
    text = quantized(f"ms.{op}(a, s, z, a, t, z, t, z)")
    lowers("quantized-arithmetic-in-floats", text, 17, WEIGHTS)


def test_quantized_concat():
    text = quantized("ms.QLinearConcat<axis = 1>(t, z, a, s, z, a, t, z)")
    lowers("quantized-concat-in-floats", text, 17, WEIGHTS)


@pytest.mark.parametrize(
    "body",
    [
        "y = ms.QGemm<alpha = 0.5>(a, s, z, q, s6, z6, c6)",
        'c = ms.QGemm<transB = 1>(a, s, z, qt, t, z, "", wide, z)   y = DequantizeLinear(c, t, z)',
    ],
)
def test_quantized_gemm(body):
    text = graph("float[2,8] x", f"{QUANTIZED}   {body}", "float[2,6] y")
    lowers("quantized-gemm-in-floats", text, 17, WEIGHTS)


def test_matmuls_that_give_floats():
    text = graph(X, f"{QUANTIZED}   y = ms.MatMulIntegerToFloat(a, q, s, s6, z, z6, s6)")
    lowers("integer-matmul-in-floats", text, 17, WEIGHTS)
    text = graph(X, "y = ms.DynamicQuantizeMatMul(x, q, s6, z6, s6)")
    lowers("dynamic-matmul-in-floats", text, 17, WEIGHTS)


def packed(rest="", attributes=""):
    node = f"ms.MatMulNBits<K = 24, N = 6, bits = 4, block_size = 16{attributes}>"
    return graph("float[2,3,24] x", f"y = {node}(x, packed, s12{rest})")


@pytest.mark.parametrize("rest", ["", ', z6, "", s6', ", s12"])
def test_packed_weights(rest):
    assert lowers("unpack-matmul-weights", packed(rest), 17, WEIGHTS)[0] == "MatMul"


def test_what_is_not_understood_is_kept():
    keeps("unpack-matmul-weights", packed(attributes=", accuracy_level = 4"), 17, WEIGHTS)
    text = quantized("ms.QLinearGlobalAveragePool<channels_last = 1>(a, s, z, t, z)")
    keeps("quantized-unary-in-floats", text, 17, WEIGHTS)
    text = graph(X, "o, y = ms.Attention<num_heads = 2>(x, w, b)", "float[?,?,?,?,?] y")
    keeps("expand-projecting-attention", text, 17, WEIGHTS)
    text = graph(X, "y = ms.Attention<num_heads = 2, past_present_share_buffer = 2>(x, w, b)")
    keeps("expand-projecting-attention", text, 17, WEIGHTS)
    text = graph("float[2,3,8] x", "y = SimplifiedLayerNormalization(x, h)", "float16[2,3,8] y")
    spares_unrun(
        "standardize-normalization", text, 17, {"h": np.ones(8, np.float16)}, target="tract"
    )


@pytest.mark.parametrize(
    "body",
    [
        f"{QUANTIZED}   y = DequantizeLinear(a, t, z)",
        "a = QuantizeLinear(x, s3)   y = DequantizeLinear<axis = -2>(a, s3, z3)",
        "a, r, o = DynamicQuantizeLinear(x)   y = DequantizeLinear(a, r, o)",
        "d = DequantizeLinear(q, s6, z6)   y = MatMul(x, d)",
        "d = DequantizeLinear<axis = 0>(q, v)   y = MatMul(x, d)",
        "d = DequantizeLinear<axis = 0, block_size = 5>(q, blocks)   y = MatMul(x, d)",
    ],
)
def test_dequantize(body):
    left = lowers("dequantize-in-floats", graph(X, body), 21, WEIGHTS | {"blocks": (2, 6)})
    assert not {"QuantizeLinear", "DequantizeLinear"} & set(left)


def test_quantize():
    lowers(
        "quantize-in-floats", graph(X, "y = QuantizeLinear(x, s, z)", "uint8[2,3,8] y"), 17, WEIGHTS
    )
    keeps("quantize-in-floats", graph(X, f"{QUANTIZED}   y = DequantizeLinear(a, t)"), 17, WEIGHTS)
    text = graph(X, "y, r, o = DynamicQuantizeLinear(x)", "uint8[2,3,8] y, float r, uint8 o")
    feeds = [{"x": np.zeros((2, 3, 8), "f")}, {"x": RANDOM.normal(1, 2, (2, 3, 8)).astype("f")}]
    lowers("expand-dynamic-quantize", text, feeds=feeds)


@pytest.mark.parametrize(
    "node",
    [
        "QLinearMatMul(a, s, z, q, t, z, wide, z)",
        "QLinearConv<pads = [1, 0]>(a, s, z, qk, s6, z6, hundred, z, c6)",
    ],
)
def test_quantized_products(node):
    weights = WEIGHTS | {"hundred": np.float32(13.7), "z6": np.full(6, 60, np.uint8)}
    lowers("quantized-product-in-floats", quantized(node), 17, weights)


def test_integer_conv():
    text = graph(X, f"{QUANTIZED}   y = ConvInteger<pads = [1, 1]>(a, qk, z, z)", "int32[?,?,?] y")
    lowers("integer-conv-in-floats", text, 17, WEIGHTS)
    text = graph("uint8[1,300,1] x", "y = ConvInteger(x, deep)", "int32[?,?,?] y")
    keeps("integer-conv-in-floats", text, 17, {"deep": np.full((1, 300, 1), 255, np.uint8)})


@pytest.mark.parametrize(
    ("rounding", "high", "zero", "casts"),
    [("Round", 252, 3, 0), ("Round", 200, 3, 2), ("Abs", 252, 3, 2), ("Round", 252.5, 2.5, 2)],
)
def test_levels_that_were_cast_are_read_as_floats(rounding, high, zero, casts):
    body = f"""r = {rounding}(x)   c = Clip(r, low, high)   a = Add(c, zero)   q = Cast<to = 2>(a)
        y = DequantizeLinear(q, s)"""
    numbers = {"low": -zero, "high": high, "zero": zero, "s": 0.1}
    weights = {name: np.float32(each) for name, each in numbers.items()}
    assert lowers("dequantize-in-floats", graph(X, body), 17, weights).count("Cast") == casts


def test_rarer_inputs_are_kept():
    caches = "float[2,2,2,5,4] old, float[2,2,5,4] p"
    body = 'y, unread = ms.Attention<num_heads = 2>(x, w, b, "", old)'
    keeps("expand-projecting-attention", graph(f"{X}, {caches}", body), 17, WEIGHTS)
    body = "y = ms.MultiHeadAttention<num_heads = 2>(x, p, p, b)"
    keeps("expand-multi-head-attention", graph(f"{X}, {caches}", body), 17, WEIGHTS)
    blocks = np.arange(32, dtype=np.int32) % 2
    keeps("unpack-matmul-weights", packed(', "", blocks'), 17, WEIGHTS | {"blocks": blocks})
    body = """y = ms.FusedGemm<activation = "ScaledTanh", activation_alpha = 1.0,
        activation_beta = 0.5, alpha = 1.0, beta = 1.0, transA = 0, transB = 0>(x, w, b)"""
    keeps("expand-fused-gemm", graph("float[2,8] x", body, "float[?,?] y"), 17, WEIGHTS)


def test_rotary_embedding_of_split_heads():
    text = graph(
        "float[2,2,3,4] x", "y = ms.RotaryEmbedding(x, first, cos, sin)", "float[2,2,3,4] y"
    )
    lowers("standardize-rotary-embedding", text, 17, WEIGHTS, then=["expand-rotary-embedding"])


@pytest.mark.parametrize(
    "body",
    [
        "a = QuantizeLinear(x, s)   y = DequantizeLinear(a, s)",
        "a = QuantizeLinear(x, s3, z3)   y = DequantizeLinear(a, s3, z3)",
        "c = Sigmoid(x)   m = Mul(c, wide)   a = Cast<to = 2>(m)   y = DequantizeLinear(a, s)",
        "c = Greater(x, s)   a = Cast<to = 2>(c)   y = DequantizeLinear(a, s)",
    ],
)
def test_dequantize_without_a_common_zero_point(body):
    lowers("dequantize-in-floats", graph(X, body), 17, WEIGHTS)


def test_blocks_of_activations_stay_quantized():
    text = graph("uint8[2,3,8] x", "y = DequantizeLinear<axis = 2, block_size = 4>(x, blocks)")
    keeps("dequantize-in-floats", text, 21, {"blocks": (2, 3, 2)})


def test_a_computed_zero_point_is_taken_off_the_weights():
    text = graph("uint8[2,3,8] x, uint8 o", "y = ms.MatMulIntegerToFloat(x, q, s, s, z, o)")
    lowers("integer-matmul-in-floats", text, 17, WEIGHTS)
